"""Models of sequences: fitting them, and their verbs."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from . import _native
from ._checks import Floats, whole
from ._columns import spelt
from ._frame import READING, Frame
from ._results import Distribution, Result, parsed, warn

Names = str | Sequence[str]
Sizes = int | range | tuple[int, int] | str
Start = Literal["hedged", "fitted"]
Gaps = Literal["missing", "skip"] | None
# A column's name, its symbols if it has any, and whether the model describes it.
Column = tuple[str, list[str] | None, bool]


def _per_row(columns: Sequence[Column], table: Floats) -> Result:
    """An array for each column. One of symbols holds their names, and None where there is none."""
    result = Result()
    for (name, symbols, _), values in zip(columns, table.T, strict=True):
        if symbols is not None:
            places = np.where(np.isnan(values), len(symbols), values).astype(np.intp)
            values = np.array([*symbols, None], dtype=object)[places]
        result[name] = values
    return result


class Model:
    """A fitted model of any kind. Its verbs are those of the `bda` command.

    Each takes a frame with the model's columns, or an array with them in order. `sequence` and
    `time` name a column or give its values; a frame's default is what the model was fitted with,
    and "" is none. `lengths` divides the rows into sequences, as in hmmlearn. `gaps` says what a
    hole in the times is, and defaults to what it was in the fit. `labels` names a column of
    known states or gives them, and defaults to the model's, if it needs one. A start that was
    fitted to few sequences is hedged toward even, unless `initial` is "fitted". `wide`,
    `missing`, `date_order`, `decimal` and `time_unit` are the command's options for reading.
    """

    # The data of its fit, if columns were given beside them by value.
    _fitted: Frame | None = None

    def __init__(self, text: str) -> None:
        """Reads the text of a model file."""
        self._native = _native.Model(text)

    def to_json(self) -> str:
        """The text of its model file."""
        return self._native.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes its model file, whole or not at all. A link is followed, and a file that was
        there keeps its permissions."""
        self._native.save(os.fspath(path))

    @property
    def parameters(self) -> Result:
        """What its model file holds, with arrays for the lists of numbers."""
        result: Result = parsed(self.to_json())
        return result

    @property
    def columns(self) -> list[str]:
        """The columns that its data must have."""
        return [name for name, _, _ in self._native.columns()]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": self.to_json(), "_fitted": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Model(state["_native"]))

    def __repr__(self) -> str:
        return f"<bda: {self._native.title()}>"

    def _applied(self, initial: Start, step_length: float | None = None) -> _native.Model:
        if initial not in ("hedged", "fitted"):
            raise ValueError(f"initial is {initial!r}, not 'hedged' or 'fitted'")
        native = self._native.for_new_data() if initial == "hedged" else self._native
        return native if step_length is None else native.with_step_length(step_length)

    def _read(
        self, data: Any, labels: Any, weights: Any, *index: Any, **reading: Any
    ) -> tuple[Frame, _native.Data]:
        frame = Frame(data).named_for(self._native)
        if self._fitted is not None and frame.has_values_of(self._fitted, self._native.sources()):
            for name, values in self._fitted.added().items():
                if name not in frame.names:
                    frame.append(name, values)
            if index[0] is None and index[2] is None:
                index = (*index[:2], self._fitted.lengths)
        columns = frame.add("labels", labels), frame.add("weights", weights)
        rows = self._native.read(frame.native(*index, **reading), *columns)
        warn(rows.warnings, 3)
        return frame, rows

    def _future(self, future: Any, time: Any, reading: dict[str, Any]) -> _native.Frame | None:
        if future is None:
            return None
        frame = Frame(future).named_for(self._native, responses=False)
        return frame.native(time=time if isinstance(time, str) else None, **reading)

    def score(
        self,
        data: Any,
        *,
        sequence: Any = None,
        time: Any = None,
        lengths: Any = None,
        gaps: Gaps = None,
        labels: Any = None,
        weights: Any = None,
        condition_on: int = 0,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """The `ln_likelihood` and `n_observations`, and each of the `sequences`' own."""
        _, rows = self._read(data, labels, weights, sequence, time, lengths, gaps=gaps, **reading)
        skipped = whole("condition_on", condition_on)
        total, counted, each, cause = self._applied(initial).score(
            rows, skipped, weights is not None
        )
        warn([f"the log-likelihood is -inf: {cause}"] if cause else [], 2)
        return Result(
            ln_likelihood=total,
            n_observations=counted,
            sequences=np.array(each),
            names=rows.sequence_names(),
        )

    def decode(
        self,
        data: Any,
        *,
        sequence: Any = None,
        time: Any = None,
        lengths: Any = None,
        gaps: Gaps = None,
        labels: Any = None,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """Each row's hidden state given its whole sequence: an array for each column of `bda
        decode`."""
        frame, rows = self._read(data, labels, None, sequence, time, lengths, gaps=gaps, **reading)
        columns, table = self._applied(initial).decode(rows)
        return _per_row(columns, frame.restored(table, rows.places()))

    def filter(
        self,
        data: Any,
        *,
        quantiles: Sequence[float] = (),
        sequence: Any = None,
        time: Any = None,
        lengths: Any = None,
        gaps: Gaps = None,
        labels: Any = None,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """Each row's hidden state given only the past, and what is then known of the next row, with
        any `quantiles` of it. For rows as they arrive, see `stream`."""
        frame, rows = self._read(data, labels, None, sequence, time, lengths, gaps=gaps, **reading)
        native = self._applied(initial).filter(list(quantiles))
        table = frame.restored(native.run(rows), rows.places())
        return Result(zip(native.names, table.T, strict=True))

    def stream(self, *, quantiles: Sequence[float] = (), initial: Start = "hedged") -> Filter:
        """A filter that takes one row at a time, in constant memory."""
        return Filter(self._applied(initial), list(quantiles))

    def forecast(
        self,
        data: Any,
        steps: int | None = None,
        *,
        future: Any = None,
        level: float = 0.95,
        step_length: float | None = None,
        seed: int = 0,
        sequence: Any = None,
        time: Any = None,
        lengths: Any = None,
        gaps: Gaps = None,
        labels: Any = None,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """The `steps` after the last sequence: 10, or the rows of `future`.

        Each has the probabilities of the `states`, and for each of its `columns` a `Distribution`,
        or the `probabilities` of the symbols.
        """
        _, rows = self._read(data, labels, None, sequence, time, lengths, gaps=gaps, **reading)
        given = self._future(future, time, reading)
        count = None if steps is None else whole("steps", steps, 1)
        text, report, warnings, distributions = self._applied(initial, step_length).forecast(
            rows, count, given, level, whole("seed", seed)
        )
        warn(warnings, 2)
        result = Result(steps=parsed(text))
        result.report = report
        for step, each in zip(result.steps, distributions, strict=True):
            for name, native in zip(list(step.columns), each, strict=True):
                if native is not None:
                    step.columns[name] = Distribution(native)
        return result

    def simulate(
        self,
        length: int | None = None,
        *,
        sequences: int = 1,
        step_length: float | None = None,
        future: Any = None,
        seed: int = 0,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """Draws `sequences` of at most `length` rows: those of `future`, or else 100, or as many as
        it takes a model with ends to end them."""
        given = self._future(future, None, reading)
        rows = None if length is None else whole("length", length, 1)
        count = whole("sequences", sequences, 1)
        columns, table, lengths, warnings = self._applied(initial, step_length).simulate(
            rows, count, given, whole("seed", seed)
        )
        warn(warnings, 2)
        result = _per_row(columns, table)
        name = "sequence_" if "sequence" in result else "sequence"
        return Result({name: np.repeat(np.arange(1, count + 1), lengths)}, **result)

    def check(
        self,
        data: Any,
        *,
        lags: int = 10,
        level: float = 0.95,
        seed: int = 0,
        sequence: Any = None,
        time: Any = None,
        lengths: Any = None,
        gaps: Gaps = None,
        labels: Any = None,
        initial: Start = "hedged",
        **reading: Any,
    ) -> Result:
        """Summaries of the pseudo-`residuals`, the `dwell_times`, and each row's
        `row_residuals`."""
        frame, rows = self._read(data, labels, None, sequence, time, lengths, gaps=gaps, **reading)
        text, report, table = self._applied(initial).check(
            rows, whole("lags", lags, 1), level, whole("seed", seed)
        )
        result: Result = parsed(text, report)
        table = frame.restored(table, rows.places())
        result["row_residuals"] = Result(zip(result.residuals, table.T, strict=True))
        return result


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model file, which `Model.save` and `bda fit -o` write."""
    with open(path, encoding="utf-8-sig") as file:
        return Model(file.read())


class Filter:
    """Follows one sequence as its rows arrive. `Model.stream` makes one."""

    def __init__(self, model: _native.Model, quantiles: list[float]) -> None:
        self._native, self._columns = model.filter(quantiles), model.columns()
        self._sources, self._labels = model.sources(), model.label_column()
        self._names = self._native.names

    def update(self, row: Any, elapsed: float = 1, label: Any = None) -> Result:
        """Takes in a value, a list in the model's order or a mapping, and gives what is now known.

        `elapsed` is the number of steps since the last row, or the time if that is continuous.
        `label` is the row's state, if it is known; a mapping may have it in the model's own column.
        """
        if not 0 <= elapsed < np.inf:
            raise ValueError(f"elapsed is {elapsed}, but must be 0 or more")
        made = []
        if hasattr(row, "keys"):
            if label is None and self._labels:
                label = row.get(self._labels)
            # A column such as `diff(log(close))` is made from `close`, unless the row has it.
            names = [
                name if name in row else source
                for (name, _, _), source in zip(self._columns, self._sources, strict=True)
            ]
            if absent := [name for name in names if name not in row]:
                raise ValueError(f"the row has no {absent[0]!r}")
            made = [place for place, name in enumerate(names) if name != self._columns[place][0]]
            row = [row[name] for name in names]
        values = np.asarray(row, dtype=object).ravel()
        if len(values) != len(self._columns):
            raise ValueError(f"the model takes {len(self._columns)} values, not {len(values)}")

        cells = [
            value if symbols is None and isinstance(value, float) else spelt(value)
            for (_, symbols, _), value in zip(self._columns, values, strict=True)
        ]
        results = self._native.update(cells, made, elapsed, None if label is None else spelt(label))
        return Result(zip(self._names, results, strict=True))

    def restart(self) -> None:
        """Begins a new sequence."""
        self._native.restart()


class Fit(Model):
    """A model with the figures of its fit. It prints as the report of `bda fit`.

    Each key of `bda fit --json`, such as `bic` or `standard_errors`, is an attribute and an entry
    of `results`. After Gibbs sampling, `draws` has an array for each parameter.
    """

    def __init__(self, native: _native.Model, results: Result) -> None:
        self._native, self.results = native, results

    @property
    def model(self) -> Model:
        """The model alone."""
        return Model(self.to_json())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("results", Result()), name)

    def __str__(self) -> str:
        return str(self.results)


def _sizes(name: str, sizes: Sizes) -> dict[str, int]:
    """A size or a range of them. A pair, and text such as "1..4", include both ends."""
    ends: Sequence[Any]
    if isinstance(sizes, str):
        ends = [int(end) for end in sizes.split("..")]
    else:
        ends = [sizes] if isinstance(sizes, int | np.integer) else sizes
    is_pair = isinstance(sizes, str | tuple) and len(ends) == 2
    if not (
        isinstance(ends, Sequence) and ends and (is_pair or ends[-1] - ends[0] == len(ends) - 1)
    ):
        raise ValueError(
            f"{name} is {sizes!r}, but must be a number or a range such as range(1, 5)"
        )
    return {"start": whole(name, ends[0]), "end": whole(name, ends[-1])}


def _listed(values: Any) -> list[str]:
    return [spelt(each) for each in ([values] if np.ndim(values) == 0 else values)]


def _plain(value: Any) -> Any:
    """A NumPy value as JSON takes it."""
    if not isinstance(value, np.generic | np.ndarray):
        raise ValueError(f"{value!r} is not a value that an option can take")
    return value.tolist()


def _fit(kind: str, arguments: dict[str, Any], **fixed: Any) -> Fit:
    """Fits from the `arguments` of a public function."""
    options = {**arguments.pop("options"), **arguments, **fixed}
    options = {key: value for key, value in options.items() if value is not None}
    data, column, family = (options.pop(key, None) for key in ("data", "column", "family"))
    sequence, time, lengths = (options.pop(key, None) for key in ("sequence", "time", "lengths"))
    init = options.get("init")
    if init is not None:
        init = init if isinstance(init, Model) else load(init)
        options["init"] = json.loads(init.to_json())
    frame = Frame(data).named_for(init._native) if init else Frame(data)
    sequence, time = frame.add("sequence", sequence), frame.add("time", time)
    reading = {key: options.pop(key) for key in READING if key in options}
    weights = frame.add("weights", options.pop("weights", None))
    for key, value in options.items():
        if key in ("states", "order"):
            options[key] = _sizes(key, value)
        elif isinstance(value, Mapping) and key == "fix":
            options[key] = [f"{name}={other}" for name, other in value.items()]
        elif key in ("absorbing", "allow", "exact", "fix", "transition_predictors"):
            options[key] = _listed(value)
        elif key == "labels":
            options[key] = frame.add(key, value)
        elif isinstance(value, Mapping) and key == "prior":
            options[key] = list(value.items())

    if kind == "markov" and isinstance(options.get("prior"), list):
        options["priors"] = options.pop("prior")
    skipped = options.pop("condition_on", None)
    skipped = None if skipped is None else whole("condition_on", skipped)
    seed, level = whole("seed", options.pop("seed", 0)), options.pop("level", 0.95)
    specification = _native.Specification(
        json.dumps({kind: options}, default=_plain), weights, skipped, seed, level
    )
    described = [] if column is None else _listed(column)
    if not described and (init is None or family is not None):
        taken = [sequence, time, *specification.other_columns()]
        described = ["value"] if "wide" in reading else frame.others(taken)
    described = [f'"{each}"' if each in frame.names else each for each in described]
    for each in described if family is None else [",".join(described) + ":" + family]:
        specification.describe(each)

    columns = frame.native(sequence, time, lengths, **reading)
    start = init._native if init else None
    native, text, report, warnings, draws = specification.fit(columns, start)
    warn(warnings, 3)
    results: Result = parsed(text, report)
    if draws is not None:
        results["draws"] = Result(zip(draws[0], draws[1].T, strict=True))
    fit = Fit(native, results)
    if lengths is not None or {sequence, time} & set(frame.added()):
        fit._fitted = frame
    return fit


def fit_hmm(
    data: Any,
    column: Names | None = None,
    *,
    family: str | None = None,
    states: Sizes | None = None,
    sequence: Any = None,
    time: Any = None,
    lengths: Any = None,
    labels: Any = None,
    method: Literal["ml", "map", "vb", "gibbs"] = "ml",
    prior: Mapping[str, str] | None = None,
    init: Model | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Fit:
    """Fits a hidden Markov model, as `bda fit hmm` does.

    `column` is written as for `--column`, as in "count:poisson", or `family` is given apart. Each
    other option of the command is an argument, with underscores for hyphens.
    """
    return _fit("hmm", dict(locals()))


def fit_mixture(
    data: Any,
    column: Names | None = None,
    *,
    family: str | None = None,
    components: Sizes | None = None,
    weights: Any = None,
    method: Literal["ml", "map", "vb", "gibbs"] = "ml",
    prior: Mapping[str, str] | None = None,
    **options: Any,
) -> Fit:
    """Fits a mixture, as `bda fit mixture` does. The arguments are as for `fit_hmm`."""
    arguments = dict(locals())
    states = arguments.pop("components")
    if clashes := {"states", "topology"} & set(options):
        raise ValueError(f"a mixture has components, and no {clashes.pop()}")
    return _fit("hmm", arguments, states=states, topology="independent")


def fit_markov(
    data: Any,
    column: str | None = None,
    *,
    order: Sizes = 1,
    prior: str | Mapping[str, str] | None = None,
    absorbing: Any = None,
    sequence: Any = None,
    time: Any = None,
    lengths: Any = None,
    **options: Any,
) -> Fit:
    """Fits a Markov chain, as `bda fit markov` does. The arguments are as for `fit_hmm`."""
    return _fit("markov", dict(locals()))


def fit_state_space(
    data: Any,
    column: Names | None = None,
    *,
    structure: str | None = None,
    dimensions: int | None = None,
    sequence: Any = None,
    time: Any = None,
    lengths: Any = None,
    **options: Any,
) -> Fit:
    """Fits a state-space model, as `bda fit state-space` does. The arguments are as for
    `fit_hmm`."""
    return _fit("state-space", dict(locals()))
