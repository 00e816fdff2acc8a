"""A user's arrays and frames, as the named columns of numbers that the libraries take."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

Floats = NDArray[np.float64]

# A column's name, its symbols (none for numbers; an empty list for those that the data hold), and
# whether the model describes it.
Column = tuple[str, list[str] | None, bool]


def whole(name: str, value: Any, least: int = 0) -> int:
    """`value`, which must be a whole number."""
    if not isinstance(value, int | np.integer) or not least <= int(value) < 2**63:
        raise ValueError(f"{name} is {value!r}, but must be a whole number, {least} or more")
    return int(value)


def lengths_of(lengths: Any) -> list[int] | None:
    if lengths is None:
        return None
    array = np.asarray(lengths)
    if array.ndim != 1 or array.dtype.kind not in "iu" or not array.size or array.min() < 1:
        raise ValueError("lengths must be a list of whole numbers, each 1 or more")
    return list(array.tolist())


def is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA compares as itself.
    is_itself = value == value
    is_blank = isinstance(value, str) and not value.strip()
    return value is None or is_blank or not (is_itself is True or is_itself is np.True_)


def spelt(value: Any) -> str:
    """A value as a file would spell it, so that 2.0 and 2 are one symbol."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value).strip()


def _natural(name: str) -> tuple[float, list[tuple[int, str]]]:
    """Sorts numbers by value and before text, and `a2` before `a10`."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", name)
    runs = [(len(run) if run.isdigit() else 2**31, run) for run in re.findall(r"\d+|\D+", name)]
    return float(name) if is_number else np.inf, runs


def factorised(values: NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Each value's place among the distinct ones in order of appearance, or −1 if it is missing."""
    distinct: Any
    if values.dtype == object:
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)
        distinct = list(seen)
    else:
        distinct, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        distinct, codes = distinct[order], np.argsort(order)[codes]
    names: dict[str, int] = {}
    places = [
        -1 if is_missing(each) else names.setdefault(spelt(each), len(names)) for each in distinct
    ]
    return np.array(places, dtype=np.intp)[codes], list(names)


def symbol_index(name: str, symbol: str, symbols: list[str]) -> int:
    if symbol in symbols:
        return symbols.index(symbol)
    alike = [place for place, known in enumerate(symbols) if known.lower() == symbol.lower()]
    if len(alike) != 1:
        raise ValueError(f"column {name!r} has {symbol!r}, but the model knows {symbols[:30]}")
    return alike[0]


def _array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        is_numeric = values.dtype.kind in "biuf"
        return np.asarray(np.ma.filled(values.astype(float if is_numeric else object), np.nan))
    array = np.asarray(values)
    # NumPy would spell the NaN in a list of text as "nan".
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def numbers(name: str, values: Any) -> Floats:
    """`values` as floats, with NaN for what is missing."""
    array = _array(values)
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    try:
        if array.dtype == object:
            floats = [np.nan if is_missing(value) else float(value) for value in array.ravel()]
            return np.array(floats).reshape(array.shape)
    except (TypeError, ValueError, OverflowError) as cause:
        raise ValueError(f"{name} must hold real numbers: {cause}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


class Frame:
    """The columns of a pandas or polars frame, a mapping, a series or an array."""

    def __init__(self, data: Any, names: Sequence[str] = ()) -> None:
        """An array's columns take the `names`, or else are `x`, or `x1`, `x2` and so on."""
        self.columns: dict[str, Any]
        keys = data if isinstance(data, Mapping) else getattr(data, "columns", None)
        keys = keys if keys is not None else getattr(getattr(data, "dtype", None), "names", None)
        self.is_named = keys is not None
        if keys is not None:
            self.columns = {str(key): data[key] for key in keys}
            if len(self.columns) < len(keys):
                raise ValueError("two columns of the data have the same name")
        else:
            array = _array(data)
            if array.ndim not in (1, 2):
                raise ValueError(f"the data must have 1 or 2 dimensions, not {array.ndim}")
            columns = array.T if array.ndim == 2 else array[None]
            if names and len(names) != len(columns):
                raise ValueError(f"the array has {len(columns)} columns, in place of {list(names)}")
            numbered = [f"x{place + 1}" for place in range(len(columns))]
            alone = [str(getattr(data, "name", None) or "x")]
            names = names or (alone if len(columns) == 1 else numbered)
            self.columns = dict(zip(names, columns, strict=True))
        # A pandas index, such as one of dates, can be named as a column is.
        index = getattr(data, "index", None)
        self._levels = {
            str(level): index.get_level_values(level)
            for level in getattr(index, "names", ())
            if level is not None and index is not None
        }

    def __contains__(self, name: str) -> bool:
        return name in self.columns or name in self._levels

    def source(self, name: str) -> str | None:
        """The column that one such as `diff(log(close))` is to be made from."""
        return None if name in self else _native.source_of(name)

    def __getitem__(self, name: str) -> NDArray[Any]:
        name = self.source(name) or name
        if name not in self:
            raise ValueError(f"the data have no column {name!r}, only {list(self.columns)[:30]}")
        array = _array(self.columns[name] if name in self.columns else self._levels[name])
        if array.ndim != 1:
            raise ValueError(f"column {name!r} must have one value in each row")
        return array

    def add(self, name: str, column: Any) -> str | None:
        """The name of a `column` that is given by name, or by its values and then called `name`."""
        if column is None or isinstance(column, str):
            return column
        while name in self:
            name += "_"
        self.columns[name] = column
        return name

    def is_text(self, name: str) -> bool:
        array = self[name]
        if array.dtype != object:
            return array.dtype.kind not in "iuf"
        try:
            numbers(name, array)
        except ValueError:
            return True
        return any(isinstance(value, bool) for value in array)

    def others(self, taken: Sequence[str | None]) -> list[str]:
        """The columns to describe when none is named: a frame's only one, or all of an array's."""
        names = [name for name in self.columns if name not in taken]
        if not names or self.is_named and len(names) > 1:
            raise ValueError(f"say which column to use, with column=, among {names[:30]}")
        return names

    def read(self, column: Column, sort: bool = True) -> tuple[Column, Floats]:
        """A column's values, in which a symbol is its index, and the column with its symbols."""
        name, symbols, is_response = column
        if symbols is None:
            return column, numbers(f"column {name!r}", self[name])
        codes, seen = factorised(self[name])
        symbols = symbols or (sorted(seen, key=_natural) if sort else seen)
        exact = {symbol: place for place, symbol in enumerate(symbols)}
        places = [
            exact[each] if each in exact else symbol_index(name, each, symbols) for each in seen
        ]
        return (name, symbols, is_response), np.array([*places, np.nan])[codes]

    def times(self, name: str) -> NDArray[Any]:
        """A column of times, as numbers or as NumPy's dates."""
        times = self[name]
        if times.dtype.kind in "OS":
            if not self.is_text(name):
                times = numbers(f"column {name!r}", times)
            else:
                try:
                    times = np.array([_universal(time) for time in times], dtype="datetime64[us]")
                except (TypeError, ValueError) as cause:
                    raise ValueError(
                        f"column {name!r} must hold numbers, dates, or text such as 2024-01-31: "
                        f"{cause}"
                    ) from None
        missing = np.flatnonzero(times != times)
        if missing.size:
            raise ValueError(f"row {missing[0]} of column {name!r} has no time")
        return times


def _universal(time: Any) -> Any:
    """`time` without a zone, which NumPy cannot keep."""
    if is_missing(time):
        return None
    return (time - time.utcoffset()).replace(tzinfo=None) if getattr(time, "tzinfo", None) else time


def _intervals(times: NDArray[Any]) -> tuple[Floats, NDArray[np.uint8] | None]:
    """The time before each row. For dates that is in seconds, and each has its day of the week."""
    if times.dtype.kind not in "Mm":
        if not np.isfinite(times).all():
            raise ValueError("the times must be finite")
        return np.diff(times, prepend=times[:1]).astype(float), None
    if np.datetime_data(times.dtype)[0] in ("Y", "M"):
        times = times.astype(f"{times.dtype.kind}8[D]")
    days = times.astype(f"{times.dtype.kind}8[D]").astype(np.int64)
    weekdays = ((days + 3) % 7).astype(np.uint8)  # Day 0 was a Thursday.
    return np.diff(times, prepend=times[:1]) / np.timedelta64(1, "s"), weekdays


class Arranged:
    """Some columns of a frame, with each sequence's rows together and in order of time."""

    def __init__(
        self,
        frame: Frame,
        columns: list[Column],
        sequence: str | None = None,
        time: str | None = None,
        lengths: Any = None,
        clock: _native.Clock | None = None,
    ) -> None:
        read = [frame.read(column) for column in columns]
        self.columns = [column for column, _ in read]
        self.lengths = lengths_of(lengths)
        self.sequence_names: list[str] | None = None
        keys = [] if time is None else [frame.times(time)]
        if sequence is not None:
            if lengths is not None:
                raise ValueError("give sequence or lengths, not both")
            codes, self.sequence_names = factorised(frame[sequence])
            if codes.min(initial=0) < 0:
                raise ValueError(f"row {codes.argmin()} of column {sequence!r} has no sequence")
            self.lengths = np.bincount(codes).tolist()
            keys.append(codes)
        elif self.lengths is not None and keys and sum(self.lengths) == len(keys[0]):
            keys.append(np.repeat(np.arange(len(self.lengths)), self.lengths))
        sizes = {len(each) for each in [*keys, *(values for _, values in read)]}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError(
                "the columns differ in length" if max(sizes) else "the data have no rows"
            )
        self.order = np.lexsort(keys).astype(np.uintp) if keys else None
        values = np.array(
            [values if self.order is None else values[self.order] for _, values in read]
        )
        made = [place for place, (name, _, _) in enumerate(columns) if frame.source(name)]
        times = None if time is None or clock is None else _intervals(keys[0][self.order])
        self.native = _native.Data(
            self.columns, values.T, self.lengths, self.order, made, clock, times
        )

    def restored(self, table: Floats) -> Floats:
        """A table with a row for each of these, in the user's order."""
        return table if self.order is None else table[np.argsort(self.order)]
