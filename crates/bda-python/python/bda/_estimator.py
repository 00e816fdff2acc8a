"""What the classes of `bda.hmm` share: hmmlearn's methods, on parameters that are plain arrays."""

from __future__ import annotations

import json
import sys
from collections import deque
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import Floats, lengths_of, numbers, whole
from ._results import warn

Lengths = list[int] | None

# Parameters by the letter that `params` has for each, in the shapes that the library takes.
Parameters = dict[str, Floats]

Self = TypeVar("Self", bound="Estimator")


class NotFittedError(ValueError, AttributeError):
    """A parameter has been neither fitted nor set."""


class ConvergenceMonitor:
    """How the last fit went. `history` has the log-likelihood before each step."""

    def __init__(self, tol: float, n_iter: int | None, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self.history: deque[float] = deque()
        self.iter, self.converged = 0, False

    def __repr__(self) -> str:
        return f"ConvergenceMonitor(iter={self.iter}, converged={self.converged})"


def of_block(width: int, parameter: str) -> str:
    """The name of a whole `parameter` of joint `emissions` on so many columns."""
    return ",".join(map(str, range(width))) + "." + parameter


@lru_cache(maxsize=64)
def emissions(family: str, width: int, joint: bool, *options: tuple[str, Any]) -> _native.Emissions:
    """`family` on columns that are named from "0": on all together if it is `joint`, or on each."""
    names = [str(column) for column in range(width)]
    blocks = [names] if joint else [[name] for name in names]
    given = {
        key: list(map(str, range(value))) if key == "symbols" else value for key, value in options
    }
    return _native.Emissions(
        json.dumps([{"family": family, "columns": each, **given} for each in blocks])
    )


def seed_of(random_state: Any, default: int | None) -> int:
    """A seed from a number or a NumPy generator; with neither, `default` or NumPy's global
    state."""
    if random_state is None and default is not None:
        return default
    source = np.random if random_state is None else random_state
    if hasattr(source, "bytes"):
        return int.from_bytes(source.bytes(7), "little")
    return whole("random_state", random_state)


class Estimator:
    """A hidden Markov model with hmmlearn's interface. A subclass describes the emissions."""

    # The attribute that holds each parameter of the emissions. The first locates the states.
    _EMITTED: ClassVar[dict[str, str]]
    # Priors that cannot be honoured, with the values at which they have no effect.
    _FLAT: ClassVar[dict[str, tuple[Any, ...]]]

    n_components: int
    algorithm: str
    random_state: Any
    n_iter: int | None
    tol: float
    verbose: bool
    params: str
    init_params: str
    implementation: str
    n_features: Any
    startprob_: Any
    transmat_: Any

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: arguments[name] for name in self._argument_names()})
        self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)

    @classmethod
    def _argument_names(cls) -> tuple[str, ...]:
        code = cls.__init__.__code__
        return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn asks for them."""
        return {name: getattr(self, name) for name in self._argument_names()}

    def set_params(self: Self, **params: Any) -> Self:
        """Changes some of the constructor's arguments."""
        for name, value in params.items():
            if name not in self._argument_names():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        utils = sys.modules["sklearn.utils"]  # Only scikit-learn calls this.
        return utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=False))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_components={self.n_components})"

    # What a subclass provides.

    def _emissions(self, width: int) -> _native.Emissions:
        """The families, for parameters of this width."""
        raise NotImplementedError

    def _packed(self, parameters: Parameters) -> Floats:
        """The values of the emissions, in the library's order."""
        return parameters[next(iter(self._EMITTED))].ravel()

    def _unpacked(self, values: Floats, states: int, width: int) -> Parameters:
        return {next(iter(self._EMITTED)): values.reshape(states, width)}

    def _held(self, letter: str, width: int) -> list[str]:
        """The library's names for a parameter of the emissions."""
        raise NotImplementedError

    def _n_emitted(self, width: int) -> int:
        """The number of the emissions' free parameters, as hmmlearn counts them."""
        raise NotImplementedError

    def _width_of(self, rows: Floats) -> int:
        return int(rows.shape[1])

    # Parameters, between the attributes and the library.

    def _attributes(self) -> dict[str, str]:
        return {"s": "startprob_", "t": "transmat_", **self._EMITTED}

    def _get(self, letter: str, name: str) -> Floats:
        array = np.asarray(getattr(self, name), dtype=float)
        dimensions = 1 if letter == "s" else 2
        if array.ndim != dimensions or len(array) != self.n_components:
            raise ValueError(
                f"{name} has the shape {array.shape}, which does not suit "
                f"n_components={self.n_components}"
            )
        return array

    def _set(self, name: str, value: Floats) -> None:
        setattr(self, name, value)

    def _parameters(self) -> Parameters:
        try:
            return {letter: self._get(letter, name) for letter, name in self._attributes().items()}
        except AttributeError as cause:
            raise NotFittedError(f"call fit, or set every parameter: {cause}") from None

    def _width(self, parameters: Parameters) -> int:
        return int(parameters[next(iter(self._EMITTED))].shape[-1])

    def _model(self, parameters: Parameters | None = None) -> _native.Hmm:
        parameters = parameters or self._parameters()
        families = self._emissions(self._width(parameters))
        return families.hmm(parameters["s"], parameters["t"], self._packed(parameters))

    def _rows(self, X: ArrayLike) -> Floats:
        rows = numbers("X", X)
        if rows.ndim != 2 or not rows.size:
            raise ValueError(
                "X must have a row per sample and a column per feature, not the shape "
                f"{rows.shape}; for one feature, use X.reshape(-1, 1)"
            )
        return rows if rows.flags.forc and rows.flags.aligned else rows.copy()

    # Fitting.

    def _check_arguments(self) -> None:
        whole("n_components", self.n_components, 1)
        if self.n_iter is not None:
            whole("n_iter", self.n_iter)
        if self.implementation not in ("log", "scaling"):
            raise ValueError(f"implementation is {self.implementation!r}, not 'log' or 'scaling'")
        for name, flat in {"startprob_prior": (1,), "transmat_prior": (1,), **self._FLAT}.items():
            value = getattr(self, name)
            if not any(value is each or np.all(np.asarray(value) == each) for each in flat):
                raise ValueError(
                    f"{name}={value!r} cannot be honoured: leave it at {flat[0]}, or give a "
                    "prior to bda.fit_hmm with method='map'"
                )

    def _outcome(self, outcome: Any, width: int) -> Parameters:
        start, moves, values, trace, converged = outcome
        self.monitor_.history.extend(trace)
        self.monitor_.converged = converged
        states = len(start)
        chain = {"s": np.array(start), "t": np.reshape(moves, (states, states))}
        return chain | self._unpacked(np.array(values), states, width)

    def _search(
        self, rows: Floats, lengths: Lengths, width: int, states: int, left_right: bool
    ) -> Parameters:
        seed = seed_of(self.random_state, 0)
        return self._outcome(
            self._emissions(width).search(rows, lengths, states, left_right, self.n_iter, seed),
            width,
        )

    def _refine(self, start: Parameters, rows: Floats, lengths: Lengths) -> Parameters:
        width, chain = self._width(start), {"s": ["initial"], "t": ["transitions"]}
        held = [
            name
            for letter in start
            if letter not in self.params
            for name in chain.get(letter) or self._held(letter, width)
        ]
        outcome = self._model(start).refine(rows, lengths, held, self.n_iter, self.tol)
        fitted = self._outcome(outcome, width)
        if self.n_iter is not None:
            self.monitor_.history.pop()  # It is from after the last step.
        return fitted

    def _needs_refining(self) -> bool:
        """Whether the search fits a wider family than this one."""
        return False

    def _start(self, given: Parameters, rows: Floats, lengths: Lengths, width: int) -> Parameters:
        """`given`, with whatever it lacks."""
        states, letters = self.n_components, self._attributes()
        even = {"s": np.full(states, 1 / states), "t": np.full((states, states), 1 / states)}
        if all(letter in given for letter in self._EMITTED):
            return even | given
        if next(iter(self._EMITTED)) in given:
            # The states of a search would not be these, so each starts with the spread of all
            # the rows.
            pooled = self._search(rows, None, width, 1, False)
            return (
                {letter: pooled[letter].repeat(states, axis=0) for letter in letters} | even | given
            )
        left_right = states > 1 and "t" in given and not np.tril(given["t"], -1).any()
        found = self._search(rows, lengths, width, states, left_right)
        # A zero that the search reached would be kept for ever.
        return found | even | given

    def fit(self: Self, X: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """Fits by maximum likelihood.

        Parameters that are set, and not in `init_params`, are the start, from which `n_iter` steps
        are hmmlearn's. With none set, it searches for the best optimum. It runs to convergence
        unless `n_iter` is given. NaN is a missing value.
        """
        self._check_arguments()
        rows, sizes, names = self._rows(X), lengths_of(lengths), self._attributes()
        is_given = {
            letter: letter not in self.init_params and hasattr(self, names[letter])
            for letter in names
        }
        given = {letter: self._get(letter, names[letter]) for letter in names if is_given[letter]}
        width = self._width(given) if next(iter(self._EMITTED)) in given else self._width_of(rows)
        monitor = self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)
        if given or any(letter not in self.params for letter in names):
            fitted, refines = self._start(given, rows, sizes, width), True
        else:
            fitted, refines = (
                self._search(rows, sizes, width, self.n_components, False),
                self._needs_refining(),
            )
        if refines:
            monitor.history.clear()
            fitted = self._refine(fitted, rows, sizes) if self.n_iter != 0 else fitted
        if self.n_iter is not None:
            # As in hmmlearn, making all the steps that were asked for counts as converging.
            monitor.history, monitor.converged = deque(list(monitor.history)[: self.n_iter]), True
        monitor.iter, self.n_features = len(monitor.history), width
        for letter, name in names.items():
            self._set(name, fitted[letter])
        if self.verbose:
            for step, value in enumerate(monitor.history, 1):
                print(f"{step:>10} {value:>16.8f}", file=sys.stderr)
        warn([] if monitor.converged else ["the fit did not converge"], 2)
        return self

    # Questions.

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The log-likelihood."""
        return self._model().score(self._rows(X), lengths_of(lengths))

    def predict_proba(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Floats:
        """The probability of each state at each row, given its whole sequence."""
        return np.asarray(self._model().posteriors(self._rows(X), lengths_of(lengths)))

    def score_samples(self, X: ArrayLike, lengths: ArrayLike | None = None) -> tuple[float, Floats]:
        """`score` and `predict_proba`."""
        rows = self._rows(X)
        return self.score(rows, lengths), self.predict_proba(rows, lengths)

    def decode(
        self, X: ArrayLike, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, NDArray[np.int64]]:
        """The most probable path after its joint log-density or, with "map", each row's most
        probable state after the sum of their probabilities."""
        algorithm = algorithm or self.algorithm
        if algorithm == "map":
            probabilities = self.predict_proba(X, lengths)
            return float(probabilities.max(axis=1).sum()), probabilities.argmax(axis=1)
        if algorithm != "viterbi":
            raise ValueError(f"algorithm is {algorithm!r}, not 'viterbi' or 'map'")
        ln_joint, states = self._model().viterbi(self._rows(X), lengths_of(lengths))
        return ln_joint, states.astype(np.int64)

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> NDArray[np.int64]:
        """The states of `decode`."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Draws rows and their states, from `currstate` if it is given."""
        parameters = self._parameters()
        if currstate is not None:
            if whole("currstate", currstate) >= self.n_components:
                raise ValueError(
                    f"currstate is {currstate}, but there are {self.n_components} states"
                )
            parameters["s"] = np.eye(self.n_components)[currstate]
        seed = seed_of(self.random_state if random_state is None else random_state, None)
        table = self._model(parameters).simulate(whole("n_samples", n_samples, 1), seed)
        states = table[:, 0].astype(np.int64)
        return self._drawn(table[:, 1:], states, seed), states

    def _drawn(self, rows: Floats, states: NDArray[np.int64], seed: int) -> NDArray[Any]:
        return rows.copy()

    def get_stationary_distribution(self) -> Floats:
        """The long-run share of time in each state."""
        if not hasattr(self, "transmat_"):
            raise NotFittedError("call fit, or set transmat_")
        return np.array(_native.stationary(self._get("t", "transmat_")))

    def _n_parameters(self) -> int:
        return self.n_components**2 - 1 + self._n_emitted(self._width(self._parameters()))

    def aic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Akaike's criterion. Lower is better."""
        return 2 * self._n_parameters() - 2 * self.score(X, lengths)

    def bic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Schwarz's criterion. Lower is better."""
        rows = self._rows(X)
        counted = np.count_nonzero(~np.isnan(rows).all(axis=1))
        return float(self._n_parameters() * np.log(counted) - 2 * self.score(rows, lengths))
