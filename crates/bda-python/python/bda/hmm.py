"""hmmlearn's classes: write `from bda import hmm` in place of `from hmmlearn import hmm`.

They take its arguments, and have its methods and attributes. `fit` differs in its defaults: it
searches for the best optimum and runs to convergence, with no prior. See `Estimator.fit`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import Floats, whole
from ._estimator import Estimator, Lengths, Parameters, emissions, of_block

__all__ = ["CategoricalHMM", "GMMHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]

# The most plain steps of a fit that was given no `n_iter`.
_MOST_STEPS = 5000


class _Normal(Estimator):
    """States, or components of states, that are normal. Each has a whole covariance matrix here."""

    covariance_type: str
    min_covar: float
    means_: Any

    def _form(self) -> str:
        if self.covariance_type not in ("spherical", "diag", "full", "tied"):
            raise ValueError(
                f"covariance_type is {self.covariance_type!r}, not 'spherical', 'diag', 'full' "
                "or 'tied'"
            )
        return self.covariance_type

    def _matrices(self, covars: Any, leading: tuple[int, ...], width: int) -> Floats:
        """Whole matrices, from hmmlearn's `covars_` for normals that are laid out as `leading`."""
        form, values = self._form(), np.asarray(covars, dtype=float)
        try:
            if form == "spherical":
                values = values.reshape(*leading, -1).mean(axis=-1, keepdims=True)
            elif form == "diag":
                values = values.reshape(*leading, width)
            elif form == "tied":
                values = values.reshape(*leading[:-1], 1, width, width).repeat(leading[-1], axis=-3)
            if form in ("spherical", "diag"):
                return np.asarray(values[..., None] * np.eye(width))
            return values.reshape(*leading, width, width)
        except ValueError:
            raise ValueError(
                f"covars_ has the shape {np.shape(covars)}, which does not suit {form!r} for "
                f"{width} features"
            ) from None

    def _compact(self, matrices: Floats) -> Floats:
        """The inverse of `_matrices`."""
        form, variances = self._form(), matrices.diagonal(axis1=-2, axis2=-1)
        if form in ("spherical", "diag"):
            return np.array(variances if form == "diag" else variances[..., 0])
        return matrices if form == "full" else matrices[..., 0, :, :]

    def _n_covariances(self, normals: int, groups: int, width: int) -> int:
        triangle = width * (width + 1) // 2
        return {
            "spherical": normals,
            "diag": normals * width,
            "full": normals * triangle,
            "tied": groups * triangle,
        }[self._form()]

    def _search(
        self, rows: Floats, lengths: Lengths, width: int, states: int, left_right: bool
    ) -> Parameters:
        # A constant column has no spread to fit, and takes `min_covar`, as in hmmlearn.
        lowest, highest = np.fmin.reduce(rows), np.fmax.reduce(rows)
        varying = np.flatnonzero(lowest != highest)
        if len(varying) in (0, width):
            return super()._search(rows, lengths, width, states, left_right)
        found = super()._search(rows[:, varying], lengths, len(varying), states, left_right)
        leading = found["m"].shape[:-1]
        means, matrices = (
            np.tile(lowest, (*leading, 1)),
            np.tile(self.min_covar * np.eye(width), (*leading, 1, 1)),
        )
        means[..., varying], matrices[..., varying[:, None], varying] = found["m"], found["c"]
        if self._form() == "spherical":
            matrices = matrices.trace(axis1=-2, axis2=-1)[..., None, None] / width * np.eye(width)
        return found | {"m": means, "c": matrices}


class GaussianHMM(_Normal):
    """Normal states, with `means_` and `covars_`."""

    _EMITTED = {"m": "means_", "c": "covars_"}
    _FLAT = {"means_weight": (0,), "covars_prior": (0,), "covars_weight": (1, 0)}

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 0,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._keep(locals())

    @property
    def covars_(self) -> Floats:
        """Each state's whole matrix. It is set in the form of `covariance_type`."""
        values, states = self._covars_, self.n_components
        width = (
            np.shape(self.means_)[-1]
            if self._form() == "spherical" and hasattr(self, "means_")
            else values.shape[-1]
        )
        return self._matrices(values, (states,), width)

    @covars_.setter
    def covars_(self, covars: ArrayLike) -> None:
        values = np.array(covars, dtype=float)
        dimensions = {"diag": 2, "tied": 2, "full": 3}.get(self._form(), max(values.ndim, 1))
        if values.ndim != dimensions:
            raise ValueError(
                f"{self._form()!r} covars_ must have {dimensions} dimensions, not {values.ndim}"
            )
        is_matrix = self._form() in ("tied", "full")
        if not np.all((np.linalg.eigvalsh(values) if is_matrix else values) > 0):
            raise ValueError("covars_ must be positive definite")
        self._covars_: Floats = values

    def _get(self, letter: str, name: str) -> Floats:
        return self.covars_ if letter == "c" else super()._get(letter, name)

    def _set(self, name: str, value: Floats) -> None:
        if name == "covars_":
            name, value = "_covars_", self._compact(value)
        super()._set(name, value)

    def _emissions(self, width: int) -> _native.Emissions:
        form = self._form()
        if width == 1:
            return emissions("normal", 1, True, ("shared", "sd" if form == "tied" else None))
        option = {"diag": ("covariance", "diagonal"), "tied": ("shared", "covariance")}.get(
            form, ("covariance", form)
        )
        return emissions("multivariate-normal", width, True, option)

    def _packed(self, parameters: Parameters) -> Floats:
        means, spreads = parameters["m"], parameters["c"].reshape(len(parameters["c"]), -1)
        return np.concatenate(
            (means, np.sqrt(spreads) if means.shape[1] == 1 else spreads), axis=1
        ).ravel()

    def _unpacked(self, values: Floats, states: int, width: int) -> Parameters:
        means, spreads = np.split(values.reshape(states, -1), [width], axis=1)
        return {
            "m": means.copy(),
            "c": (spreads**2 if width == 1 else spreads).reshape(states, width, width),
        }

    def _held(self, letter: str, width: int) -> list[str]:
        return [of_block(width, "mean" if letter == "m" else "sd" if width == 1 else "covariance")]

    def _n_emitted(self, width: int) -> int:
        return self.n_components * width + self._n_covariances(self.n_components, 1, width)


class GMMHMM(_Normal):
    """States that are mixtures of `n_mix` normals, with `weights_`, `means_` and `covars_`."""

    _EMITTED = {"m": "means_", "c": "covars_", "w": "weights_"}
    _FLAT = {
        "weights_prior": (1,),
        "means_weight": (0,),
        "covars_prior": (None,),
        "covars_weight": (None,),
    }

    n_mix: int
    covars_: Any
    weights_: Any

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._keep(locals())

    def _get(self, letter: str, name: str) -> Floats:
        leading = (self.n_components, whole("n_mix", self.n_mix, 1))
        if letter in "st":
            return super()._get(letter, name)
        values = np.asarray(getattr(self, name), dtype=float)
        if letter == "c":
            width = np.shape(self.means_)[-1] if hasattr(self, "means_") else values.shape[-1]
            return self._matrices(values, leading, width)
        if values.shape[:2] != leading or values.ndim != (3 if letter == "m" else 2):
            raise ValueError(
                f"{name} has the shape {values.shape}, which does not suit n_components and "
                f"n_mix of {leading}"
            )
        return values

    def _set(self, name: str, value: Floats) -> None:
        super()._set(name, self._compact(value) if name == "covars_" else value)

    def _emissions(self, width: int) -> _native.Emissions:
        form = "full" if self._form() in ("full", "tied") else "diagonal"
        return emissions(
            "multivariate-normal",
            width,
            True,
            ("covariance", form),
            ("components", whole("n_mix", self.n_mix, 1)),
        )

    def _packed(self, parameters: Parameters) -> Floats:
        weights, means = parameters["w"], parameters["m"]
        normals = np.concatenate((means, parameters["c"].reshape(*weights.shape, -1)), axis=2)
        return np.concatenate((weights, normals.reshape(len(weights), -1)), axis=1).ravel()

    def _unpacked(self, values: Floats, states: int, width: int) -> Parameters:
        weights, normals = np.split(values.reshape(states, -1), [self.n_mix], axis=1)
        means, spreads = np.split(normals.reshape(states, self.n_mix, -1), [width], axis=2)
        return {"w": weights.copy(), "m": means.copy(), "c": spreads.reshape(*means.shape, width)}

    def _held(self, letter: str, width: int) -> list[str]:
        return [of_block(width, {"m": "mean", "c": "covariance", "w": "weights"}[letter])]

    def _n_emitted(self, width: int) -> int:
        normals = self.n_components * self.n_mix
        return (
            normals * width
            + self._n_covariances(normals, self.n_components, width)
            + self.n_mix
            - 1
        )

    def _needs_refining(self) -> bool:
        return self._form() in ("spherical", "tied")

    def _in_form(self, matrices: Floats, weights: Floats) -> Floats:
        """The matrices of `covariance_type` that are nearest in likelihood to these."""
        if self._form() == "tied":
            return np.asarray(
                np.einsum("sm,smij->sij", weights, matrices)[:, None].repeat(self.n_mix, axis=1)
            )
        return (
            matrices
            if self._form() == "full"
            else self._matrices(
                matrices.diagonal(axis1=2, axis2=3), weights.shape, matrices.shape[-1]
            )
        )

    def _search(
        self, rows: Floats, lengths: Lengths, width: int, states: int, left_right: bool
    ) -> Parameters:
        found = super()._search(rows, lengths, width, states, left_right)
        return found | {"c": self._in_form(found["c"], found["w"])}

    def _refine(self, start: Parameters, rows: Floats, lengths: Lengths) -> Parameters:
        if self.n_iter is None and not self._needs_refining():
            return super()._refine(start, rows, lengths)
        # hmmlearn's step takes each covariance about the mean from before the step, so the steps
        # are made one at a time and restated.
        history, tolerance = (
            self.monitor_.history,
            1e-6 * len(rows) if self.n_iter is None else self.tol,
        )
        for _ in range(self.n_iter or _MOST_STEPS):
            step = self._outcome(
                self._model(start).refine(rows, lengths, [], 1, 0), self._width(start)
            )
            history.pop()  # The next step begins with the same value.
            shifts = step["m"] - start["m"]
            step["c"] = self._in_form(
                step["c"] + shifts[..., None] * shifts[..., None, :], step["w"]
            )
            start = {letter: (step if letter in self.params else start)[letter] for letter in start}
            self.monitor_.converged = len(history) > 1 and history[-1] - history[-2] < tolerance
            if self.monitor_.converged:
                break
        return start


class _Outcomes(Estimator):
    """States that have a probability for each outcome."""

    _EMITTED = {"e": "emissionprob_"}

    emissionprob_: Any

    def _n_emitted(self, width: int) -> int:
        return self.n_components * (width - 1)


class CategoricalHMM(_Outcomes):
    """States that emit one of `n_features` symbols, numbered from 0, with `emissionprob_`."""

    _FLAT = {"emissionprob_prior": (1,)}
    _MOST_SYMBOLS = 1_000_000

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep(locals())

    def _held(self, letter: str, width: int) -> list[str]:
        return ["0.probabilities"]

    def _emissions(self, width: int) -> _native.Emissions:
        if self.n_features is not None and self.n_features != width:
            raise ValueError(
                f"emissionprob_ has {width} columns, but n_features is {self.n_features}"
            )
        return emissions("categorical", 1, True, ("symbols", width))

    def _width_of(self, rows: Floats) -> int:
        width = self.n_features or np.fmax.reduce(rows, axis=None, initial=0) + 1
        if not width <= self._MOST_SYMBOLS:
            raise ValueError(f"there are {width} symbols, above the limit of {self._MOST_SYMBOLS}")
        return int(width)

    def _drawn(self, rows: Floats, states: NDArray[np.int64], seed: int) -> NDArray[Any]:
        return rows.astype(np.int64)


class MultinomialHMM(_Outcomes):
    """States that emit a count of each outcome, with `emissionprob_`."""

    _FLAT = {}

    n_trials: Any

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep(locals())

    def _held(self, letter: str, width: int) -> list[str]:
        return [of_block(width, "probabilities")]

    def _emissions(self, width: int) -> _native.Emissions:
        return emissions("multinomial", width, True)

    def _rows(self, X: ArrayLike) -> Floats:
        rows = super()._rows(X)
        if self.n_trials is not None and np.any(abs(rows.sum(axis=1) - self.n_trials) > 0):
            raise ValueError("each row of X must add up to n_trials")
        return rows

    def _drawn(self, rows: Floats, states: NDArray[np.int64], seed: int) -> NDArray[Any]:
        trials, probabilities = (
            whole("for sampling, n_trials", self.n_trials),
            self._get("e", "emissionprob_"),
        )
        return np.random.default_rng(seed).multinomial(trials, probabilities[states])


class PoissonHMM(Estimator):
    """States that emit a Poisson count in each column, with `lambdas_`."""

    _EMITTED = {"l": "lambdas_"}
    _FLAT = {"lambdas_prior": (0,), "lambdas_weight": (0,)}

    lambdas_: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int | None = None,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        self._keep(locals())

    def _emissions(self, width: int) -> _native.Emissions:
        return emissions("poisson", width, False)

    def _packed(self, parameters: Parameters) -> Floats:
        return parameters["l"].T.ravel()

    def _unpacked(self, values: Floats, states: int, width: int) -> Parameters:
        return {"l": values.reshape(width, states).T.copy()}

    def _held(self, letter: str, width: int) -> list[str]:
        return [f"{column}.rate" for column in range(width)]

    def _n_emitted(self, width: int) -> int:
        return self.n_components * width

    def _drawn(self, rows: Floats, states: NDArray[np.int64], seed: int) -> NDArray[Any]:
        return rows.astype(np.int64)
