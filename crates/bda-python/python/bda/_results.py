"""What comes back: results with named parts, distributions and warnings."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import whole


class BdaWarning(UserWarning):
    """Something that may change how a result is read."""


def warn(messages: Iterable[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, BdaWarning, stacklevel=stacklevel + 1)


class Result(dict[str, Any]):
    """A dictionary whose entries are also attributes. It prints as its report, if it has one."""

    report: str | None = None

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the result has no {name!r}, only {list(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __str__(self) -> str:
        return self.report or super().__repr__()


def parsed(text: str, report: str | None = None) -> Any:
    """JSON as results, in which each list or matrix of numbers is an array, with NaN for null."""

    def is_numeric(value: Any) -> bool:
        if isinstance(value, list):
            return bool(value) and all(map(is_numeric, value))
        return value is None or type(value) in (int, float)

    def converted(value: Any) -> Any:
        if isinstance(value, dict):
            return Result((key, converted(entry)) for key, entry in value.items())
        if not isinstance(value, list):
            return value
        if is_numeric(value):
            try:
                array = np.array(value)
                return array.astype(float) if array.dtype == object else array
            except ValueError:
                pass  # Its rows differ in length.
        return [converted(entry) for entry in value]

    result = converted(json.loads(text))
    if report is not None:
        result.report = report
    return result


# One of many is not made until it is used.
Source = _native.Distribution | Callable[[], _native.Distribution]


class Distribution:
    """A distribution over single numbers. Its functions take a number or an array."""

    def __init__(self, native: Source) -> None:
        self._source = native

    @cached_property
    def _native(self) -> _native.Distribution:
        return self._source() if callable(self._source) else self._source

    def _at(self, function: str, points: ArrayLike) -> Any:
        array = np.asarray(points, dtype=float)
        return self._native.at(function, array.ravel()).reshape(array.shape)[()]

    def ln_pdf(self, x: ArrayLike) -> Any:
        """The log of the density, or of the probability of a count."""
        return self._at("ln_pdf", x)

    def pdf(self, x: ArrayLike) -> Any:
        """The density, or the probability of a count."""
        return np.exp(self.ln_pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """P(X ≤ x)."""
        return self._at("cdf", x)

    def sf(self, x: ArrayLike) -> Any:
        """P(X > x)."""
        return self._at("sf", x)

    def quantile(self, p: ArrayLike) -> Any:
        """The least x with P(X ≤ x) ≥ p."""
        if not np.all(np.greater_equal(p, 0) & np.less_equal(p, 1)):
            raise ValueError(f"a quantile needs a probability from 0 to 1, not {p!r}")
        return self._at("quantile", p)

    def central(self, level: float = 0.95) -> NDArray[np.float64]:
        """The interval that leaves as much in each tail."""
        return np.array(self._native.central(level))

    def hdi(self, level: float = 0.95) -> NDArray[np.float64]:
        """The shortest set that holds `level`, with a row for each of its intervals."""
        return np.array(self._native.hdi(level))

    def sample(self, size: int = 1, seed: int = 0) -> NDArray[np.float64]:
        """Random draws."""
        return self._native.sample(whole("size", size), whole("seed", seed))

    @property
    def mean(self) -> float | None:
        """The mean, if it is finite."""
        return self._native.moments()[0]

    @property
    def sd(self) -> float | None:
        """The standard deviation, if it is finite."""
        return self._native.moments()[1]

    @property
    def median(self) -> float:
        """The quantile at one half."""
        return float(self.quantile(0.5))

    def __repr__(self) -> str:
        low, high = self.central()
        return f"<Distribution: median {self.median:.4g}, 95% in [{low:.4g}, {high:.4g}]>"
