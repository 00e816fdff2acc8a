"""Models of sequences: fitting them, and their verbs."""

from __future__ import annotations

import errno
import json
import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _native
from ._frame import Arranged, Column, Floats, Frame, is_missing, spelt, symbol_index, whole
from ._results import Distribution, Result, parsed, warn

Names = str | Sequence[str]
Sizes = int | range | tuple[int, int] | str
Start = Literal["hedged", "fitted"]
Gaps = Literal["missing", "skip"] | None


def _per_row(columns: Sequence[Column], table: Floats) -> Result:
    """An array for each column. One of symbols holds their names, and None where there is none."""
    result = Result()
    for (name, symbols, _), values in zip(columns, table.T, strict=True):
        if symbols is not None:
            places = np.where(np.isnan(values), len(symbols), values).astype(np.intp)
            values = np.array([*symbols, None], dtype=object)[places]
        result[name] = values
    return result


def _replace(path: Path, text: str) -> None:
    """Gives a file new content by way of a draft, so that a failure leaves the old."""
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")  # A pipe or a device.
        return
    target = path.resolve()
    if target.exists() and not target.stat().st_mode & 0o222:
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    draft = target.with_name(f"{target.name}.{uuid.uuid4().hex}.part")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _same(column: Any, values: Any) -> bool:
    """Whether two columns have the same values, and lack the same ones."""
    first, second = ([None if is_missing(x) else x for x in each] for each in (column, values))
    return first == second


class Model:
    """A fitted model of any kind. Its verbs are those of the `bda` command.

    Each takes a frame with the model's columns, or an array with them in order. `sequence` and
    `time` name a column or give its values; a frame's default is what the model was fitted with,
    and "" is none. `lengths` divides the rows into sequences, as in hmmlearn. `gaps` says what a
    hole in the times is, and defaults to what it was in the fit. `labels` names a column of
    known states or gives them, and defaults to the model's, if it needs one. A start that was
    fitted to few sequences is hedged toward even, unless `initial` is "fitted".
    """

    def __init__(self, text: str) -> None:
        """Reads the text of a model file."""
        self._native = _native.Model(text)

    def to_json(self) -> str:
        """The text of its model file."""
        return self._native.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes its model file, whole or not at all. A link is followed, and a file that was
        there keeps its permissions."""
        _replace(Path(path), self.to_json() + "\n")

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
        return {**self.__dict__, "_native": self.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Model(state["_native"]))

    def __repr__(self) -> str:
        return f"<bda: {self._native.title()}>"

    def _applied(self, initial: Start, step_length: float | None = None) -> _native.Model:
        if initial not in ("hedged", "fitted"):
            raise ValueError(f"initial is {initial!r}, not 'hedged' or 'fitted'")
        native = self._native.for_new_data() if initial == "hedged" else self._native
        return native if step_length is None else native.with_step_length(step_length)

    def _index(self, frame: Frame, sequence: Any, time: Any, lengths: Any) -> list[str | None]:
        """The names of the sequence and time columns, which default to those remembered."""
        known = [name if name and name in frame else None for name in self._native.index()]
        if sequence is None and lengths is None:
            sequence = known[0]
        time = known[1] if time is None else time
        return [frame.add("sequence", sequence) or None, frame.add("time", time) or None]

    def _read(
        self,
        data: Any,
        sequence: Any,
        time: Any,
        lengths: Any,
        gaps: Gaps,
        labels: Any,
        weights: Any = None,
    ) -> Arranged:
        frame, columns = Frame(data, self.columns), self._native.columns()
        if name := frame.add("weights", weights):
            columns.append((name, None, False))
        if labels is None and (remembered := self._native.label_column()):
            labels = remembered[0] if remembered[0] in frame else None
            warn([] if labels else [remembered[1]], 3)
        if labels := frame.add("labels", labels):
            columns.append(self._native.labels_in(labels))
        sequence, time = self._index(frame, sequence, time, lengths)
        clock = self._native.clock(time, gaps, None)
        rows = Arranged(frame, columns, sequence, time, lengths, clock)
        if labels:
            rows.native = rows.native.labelled()
        warn(rows.native.warnings(), 3)
        return rows

    def _future(self, future: Any) -> tuple[_native.Data | None, int | None]:
        """The model's columns with its responses missing, and their number of rows."""
        columns = self._native.columns()
        given = [name for name, _, is_response in columns if not is_response]
        if (future is None) == bool(given):
            needs = f"needs the future values of {given}" if given else "takes no future values"
            raise ValueError(f"the model {needs}")
        if future is None:
            return None, None
        frame = Frame(future, given)
        rows = len(frame[given[0]])
        frame.columns.update(
            {name: np.full(rows, np.nan) for name in self.columns if name not in given}
        )
        return Arranged(frame, columns).native, rows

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
    ) -> Result:
        """The `ln_likelihood` and `n_observations`, and each of the `sequences`' own."""
        rows = self._read(data, sequence, time, lengths, gaps, labels, weights)
        skipped = whole("condition_on", condition_on)
        total, counted, each, cause = self._applied(initial).score(
            rows.native, skipped, weights is not None
        )
        warn([f"the log-likelihood is -inf: {cause}"] if cause else [], 2)
        return Result(
            ln_likelihood=total,
            n_observations=counted,
            sequences=np.array(each),
            names=rows.sequence_names,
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
    ) -> Result:
        """Each row's hidden state given its whole sequence: an array for each column of `bda
        decode`."""
        rows = self._read(data, sequence, time, lengths, gaps, labels)
        columns, table = self._applied(initial).decode(rows.native)
        return _per_row(columns, rows.restored(table))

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
    ) -> Result:
        """Each row's hidden state given only the past, and what is then known of the next row, with
        any `quantiles` of it. For rows as they arrive, see `stream`."""
        rows = self._read(data, sequence, time, lengths, gaps, labels)
        native = self._applied(initial).filter(list(quantiles))
        return Result(zip(native.names, rows.restored(native.run(rows.native)).T, strict=True))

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
    ) -> Result:
        """The `steps` after the last sequence: 10, or the rows of `future`.

        Each has the probabilities of the `states`, and for each of its `columns` a `Distribution`,
        or the `probabilities` of the symbols.
        """
        rows = self._read(data, sequence, time, lengths, gaps, labels)
        given, count = self._future(future)
        count = (count or 10) if steps is None else whole("steps", steps, 1)
        text, report, distributions = self._applied(initial, step_length).forecast(
            rows.native, count, given, level, whole("seed", seed)
        )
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
    ) -> Result:
        """Draws `sequences` of at most `length` rows: those of `future`, or else 100, or as many as
        it takes a model with ends to end them."""
        given, rows = self._future(future)
        rows = rows or self._native.usual_length()
        rows = rows if length is None else whole("length", length, 1)
        count = whole("sequences", sequences, 1)
        columns, table, lengths = self._applied(initial, step_length).simulate(
            rows, count, given, whole("seed", seed)
        )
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
    ) -> Result:
        """Summaries of the pseudo-`residuals`, the `dwell_times`, and each row's
        `row_residuals`."""
        rows = self._read(data, sequence, time, lengths, gaps, labels)
        text, report, table = self._applied(initial).check(
            rows.native, whole("lags", lags, 1), level, whole("seed", seed)
        )
        result: Result = parsed(text, report)
        result["row_residuals"] = Result(zip(result.residuals, rows.restored(table).T, strict=True))
        return result


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model file, which `Model.save` and `bda fit -o` write."""
    with open(path, encoding="utf-8-sig") as file:
        return Model(file.read())


class Filter:
    """Follows one sequence as its rows arrive. `Model.stream` makes one."""

    def __init__(self, model: _native.Model, quantiles: list[float]) -> None:
        self._native, self._columns = model.filter(quantiles), model.columns()
        self._model, self._names = model, self._native.names

    def update(self, row: Any, elapsed: float = 1, label: Any = None) -> Result:
        """Takes in a value, a list in the model's order or a mapping, and gives what is now known.

        `elapsed` is the number of steps since the last row, or the time if that is continuous.
        `label` is the row's state, if it is known; a mapping may have it in the model's own column.
        """
        if not 0 <= elapsed < np.inf:
            raise ValueError(f"elapsed is {elapsed}, but must be 0 or more")
        made = []
        if hasattr(row, "keys"):
            if label is None and (remembered := self._model.label_column()):
                label = row.get(remembered[0])
            # A column such as `diff(log(close))` is made from `close`, unless the row has it.
            names = [
                name if name in row else _native.source_of(name) or name
                for name, _, _ in self._columns
            ]
            if absent := [name for name in names if name not in row]:
                raise ValueError(f"the row has no {absent[0]!r}")
            made = [place for place, name in enumerate(names) if name != self._columns[place][0]]
            row = [row[name] for name in names]
        values = np.asarray(row, dtype=object).ravel()
        if len(values) != len(self._columns):
            raise ValueError(f"the model takes {len(self._columns)} values, not {len(values)}")

        def number(column: Column, value: Any) -> float:
            if is_missing(value):
                return np.nan
            name, symbols, _ = column
            return float(value) if symbols is None else symbol_index(name, spelt(value), symbols)

        state = None if is_missing(label) else int(number(self._model.labels_in("label"), label))
        results = self._native.update(
            list(map(number, self._columns, values)), made, elapsed, state
        )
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
    frame = Frame(data, init.columns if init else ())
    if init:
        sequence, time = init._index(frame, sequence, time, lengths)
    sequence, time = frame.add("sequence", sequence) or None, frame.add("time", time) or None
    gaps, unit = options.pop("gaps", None), options.pop("time_unit", None)
    weights = frame.add("weights", options.pop("weights", None))
    for key, value in options.items():
        if key in ("states", "order"):
            options[key] = _sizes(key, value)
        elif key in ("absorbing", "allow", "exact", "fix", "transition_predictors"):
            options[key] = _listed(value)
        elif key == "labels":
            # The model remembers this name, so a series keeps its own.
            name = getattr(value, "name", None)
            if isinstance(name, str) and name in frame and _same(frame[name], value):
                value = name
            options[key] = frame.add(key, value)
        elif isinstance(value, Mapping) and key == "prior":
            options[key] = list(value.items())

    skipped = options.pop("condition_on", None)
    skipped = None if skipped is None else whole("condition_on", skipped)
    seed, level = whole("seed", options.pop("seed", 0)), options.pop("level", 0.95)
    specification = _native.Specification(
        json.dumps({kind: options}, default=_plain), weights, skipped, seed, level
    )
    described = [] if column is None else _listed(column)
    if not described and (init is None or family is not None):
        described = frame.others([sequence, time, *specification.other_columns()])
    described = [f'"{each}"' if each in frame else each for each in described]
    for each in described if family is None else [",".join(described) + ":" + family]:
        specification.describe(each)

    clock = specification.clock(gaps, unit, init._native if init else None)
    rows = Arranged(frame, specification.columns(frame.is_text), sequence, time, lengths, clock)
    native, text, report, warnings, draws = specification.fit(rows.native, sequence, time)
    warn(warnings, 3)
    results: Result = parsed(text, report)
    if draws is not None:
        results["draws"] = Result(zip(draws[0], draws[1].T, strict=True))
    return Fit(native, results)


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
    prior: str | None = None,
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
