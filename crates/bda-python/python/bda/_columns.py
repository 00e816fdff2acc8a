"""The type of a NumPy, pandas or polars column, in the terms of `bda-data`."""

from __future__ import annotations

import datetime
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import as_array, is_missing

# A kind of values, an array of them, and their levels, their tick and zone, or their frequency.
Block = tuple[str, NDArray[Any], Any]

_NO_COUNT = np.iinfo(np.int64).min


def spelt(value: Any) -> str:
    """A value as a file would spell it, so that 2.0 and 2 are one symbol."""
    if type(value) is str:
        return value
    if is_missing(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        clock = datetime.timedelta(seconds=value.seconds, microseconds=value.microseconds)
        return f"{value.days} days {clock}"
    return value.decode() if isinstance(value, bytes) else str(value)


def _coded(kind: str, codes: Any, levels: Any) -> Block:
    """A code below 0 is a missing value."""
    return kind, np.asarray(codes).astype(np.uint32), [spelt(level) for level in levels]


def _nanoseconds(unit: str, count: int = 1) -> int:
    days = {"Y": 365.2425, "M": 365.2425 / 12}.get(unit)
    tick: Any = np.timedelta64(count, unit)  # type: ignore[call-overload]
    return round(days * count * 86_400e9 if days else tick / np.timedelta64(1, "ns"))


def _objects(codes: Any, distinct: Any) -> Block:
    def is_number(each: Any) -> bool:
        return isinstance(each, float | np.floating) or type(each) is int and abs(each) < 2**53

    present = [each for each in distinct if not is_missing(each)]
    if present and all(type(each) is datetime.date for each in present):
        days = [None if is_missing(each) else each for each in distinct]
        return _of_numpy(np.array([*days, None], dtype="M8[D]")[codes])
    if present and all(is_number(each) for each in present):
        numbers = [each if is_number(each) else np.nan for each in distinct]
        return "float64", np.array([*numbers, np.nan], dtype=float)[codes], None
    return _coded("text", codes, distinct)


def _of_numpy(array: NDArray[Any]) -> Block:
    kind = array.dtype.kind
    if kind == "f":
        name = {2: "float16", 4: "float32"}.get(array.itemsize, "float64")
        return name, np.require(array, "f4" if array.itemsize < 8 else "f8", "A"), None
    if kind == "i" or kind == "u" and array.max(initial=0) < 2**63:
        return "integers", np.require(array, "i8", "A"), None
    if kind == "b":
        return _coded("text", array, ["False", "True"])
    if kind in "Mm":
        unit, count = np.datetime_data(array.dtype)
        counts = array.astype(np.int64)
        if kind == "m":
            return "durations", counts, _nanoseconds(unit, count)
        if unit in ("Y", "M"):
            return "periods", array.astype(f"M8[{unit}]").astype(np.int64), unit
        return "instants", counts, (_nanoseconds(unit, count), None)
    if kind == "c":
        raise ValueError(f"a column must hold real numbers, not {array.dtype}")
    seen: dict[Any, int] = {}
    codes = np.array([seen.setdefault(each, len(seen)) for each in array.tolist()], dtype=np.intp)
    return _objects(codes, seen)


def _of_pandas(array: Any) -> Block:
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return _coded("ordered", array.codes, array.categories)
    if isinstance(dtype, pandas.PeriodDtype):
        return "periods", array.asi8, array.freqstr
    if dtype.kind in "Mm":
        times = (pandas.DatetimeIndex if dtype.kind == "M" else pandas.TimedeltaIndex)(array)
        zone = getattr(times, "tz", None)
        if zone is None:
            return _of_numpy(times.to_numpy())
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)
        if name or str(zone) == "UTC":
            return "instants", times.asi8, (_nanoseconds(times.unit), name or "UTC")
    if dtype.kind == "f":
        return _of_numpy(array.to_numpy(getattr(dtype, "numpy_dtype", "f8"), na_value=np.nan))
    if dtype.kind == "i":
        return "integers", array.to_numpy("i8", na_value=_NO_COUNT), None
    return _objects(*pandas.factorize(array))


def _of_polars(series: Any) -> Block:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype in (polars.Enum, polars.Categorical, polars.String):
        is_ordered = dtype == polars.Enum
        levels = dtype.categories if is_ordered else series.cast(str).drop_nulls().unique()
        codes = series.cast(str).cast(polars.Enum(levels)).to_physical().cast(int).fill_null(-1)
        kind = "ordered" if is_ordered else "text" if dtype == polars.String else "symbols"
        return _coded(kind, codes, levels)
    if dtype == polars.Datetime or dtype.is_signed_integer():
        counts = series.to_physical().cast(int).fill_null(_NO_COUNT).to_numpy()
        if dtype == polars.Datetime:
            return "instants", counts, (_nanoseconds(dtype.time_unit), dtype.time_zone)
        return "integers", counts, None
    return _of_numpy(series.to_numpy())


def as_column(values: Any) -> Any:
    """`values` in a form that can be sliced by position, and has a `dtype`."""
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and not isinstance(getattr(values, "dtype", None), np.dtype):
        return getattr(values, "array", values)
    return values if library == "polars" else as_array(values)


def block(column: Any) -> Block:
    """The values of some rows of a column."""
    if isinstance(column, np.ndarray):
        pandas = sys.modules.get("pandas") if column.dtype == object else None
        return _objects(*pandas.factorize(column)) if pandas else _of_numpy(column)
    return _of_polars(column) if hasattr(column, "to_physical") else _of_pandas(column)
