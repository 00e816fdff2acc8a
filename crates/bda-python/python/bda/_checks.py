"""Checks on arguments."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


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


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        is_numeric = values.dtype.kind in "biuf"
        return np.asarray(np.ma.filled(values.astype(float if is_numeric else object), np.nan))
    array = np.asarray(values)
    # NumPy would spell the NaN in a list of text as "nan".
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def numbers(name: str, values: Any) -> Floats:
    """`values` as floats, with NaN for what is missing."""
    array = as_array(values)
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    try:
        if array.dtype == object:
            floats = [np.nan if is_missing(value) else float(value) for value in array.ravel()]
            return np.array(floats).reshape(array.shape)
    except (TypeError, ValueError, OverflowError) as cause:
        raise ValueError(f"{name} must hold real numbers: {cause}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
