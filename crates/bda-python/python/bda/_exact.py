"""Exact inference and change points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._checks import whole
from ._columns import spelt
from ._frame import READING, Frame
from ._results import Distribution, Result, parsed, warn

Names = str | Sequence[str]


def _listed(names: Names | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _read(
    family: str,
    frame: Frame,
    column: Names | None,
    *index: Any,
    group: Any = None,
    prior: str | None = None,
    predictors: Names | None = None,
    known_sd: float | None = None,
    zeros: bool = False,
    **options: Any,
) -> tuple[_native.Family, _native.Frame]:
    """The family with its columns, and the frame with its options for reading."""
    keys = (*READING, "sequence", "time", "lengths")
    reading = {key: options.pop(key) for key in keys if key in options}
    if unknown := set(options) - {"trials", "exposure", "counts", "se"}:
        raise ValueError(f"there is no option {unknown.pop()!r}")
    sizes = {key: frame.add(key, value) for key, value in options.items() if value is not None}
    group, terms = frame.add("group", group), None if predictors is None else _listed(predictors)
    columns = frame.native(*index, **reading)
    names = _listed(column)
    if not names and not frame.is_named and "wide" not in reading:
        names = frame.others([group, *sizes.values(), *(terms or ())])
    given = [*sizes, *(["predictors"] if terms is not None else [])]
    roles = names, next(iter(sizes.values()), None), terms, group
    return _native.Family(family, prior, known_sd, zeros, given, roles), columns


def _shown(text: str, report: str, warnings: list[str]) -> Result:
    warn(warnings, 3)
    result: Result = parsed(text, report)
    return result


def posterior(
    family: str,
    data: Any,
    column: Names | None = None,
    *,
    prior: str | None = None,
    trials: Any = None,
    exposure: Any = None,
    above: float | None = None,
    parameter: str | None = None,
    predict: float | None = None,
    at: Sequence[Any] | None = None,
    level: float = 0.95,
    **options: Any,
) -> Result:
    """Updates a prior with data, as `bda posterior` does.

    `trials`, `exposure` and `counts` name a column or give its values. The result has each key of
    the command's JSON, but its `parameters` and its `predictive` are `Distribution`s. Where several
    things are predicted, `predictive` has one for each.
    """
    native, columns = _read(
        family, Frame(data), column, prior=prior, trials=trials, exposure=exposure, **options
    )
    request = predict, None if at is None else [spelt(value) for value in at], above, parameter
    text, report, warnings, (parameters, predicted) = native.posterior(columns, request, level)
    result = _shown(text, report, warnings)
    result["parameters"] = Result((name, Distribution(each)) for name, each in parameters)
    each = Result((name, Distribution(each)) for name, each in predicted)
    if family == "categorical":
        result.predictive.update({"counts": each} if each else {})
    else:
        result["predictive"] = (
            each if family == "multivariate-normal" else next(iter(each.values()))
        )
    return result


def _long(
    family: str, groups: Mapping[Any, Any], group: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """Columns from each group's own values, or from its pair of counts and sizes."""
    size = {"binomial": "trials", "poisson": "exposure", "negative-binomial": "exposure"}.get(
        family
    )
    has_sizes = size is not None and all(
        isinstance(own, tuple) and len(own) == 2 for own in groups.values()
    )
    parts = [
        np.broadcast_arrays(*map(np.atleast_1d, own if has_sizes else (own,)))
        for own in groups.values()
    ]
    columns = dict(
        zip(("x", str(size)), map(np.concatenate, zip(*parts, strict=True)), strict=False)
    )
    columns[group] = np.repeat([spelt(name) for name in groups], [len(own[0]) for own in parts])
    return columns, {size: size} if size and has_sizes else {}


def compare(
    family: str,
    data: Any,
    column: Names | None = None,
    *,
    group: Any = None,
    control: Any = None,
    parameter: str | None = None,
    prior: str | None = None,
    level: float = 0.95,
    **options: Any,
) -> Result:
    """Compares groups, as `bda compare` does. Each of the result's `groups` has a `distribution`.

    `group` names a column or gives its values. Without it, `data` maps each group's name to its
    values, or to a tuple of its counts and their trials or exposure: {"A": (300, 10000), ...}.
    """
    if group is None:
        if not isinstance(data, Mapping) or not data:
            raise ValueError("give group, or a mapping from each group's name to its data")
        group = "group"
        data, sizes = _long(family, data, group)
        options |= sizes
    native, columns = _read(family, Frame(data), column, group=group, prior=prior, **options)
    text, report, warnings, distributions = native.compare(
        columns, parameter, None if control is None else spelt(control), level
    )
    result = _shown(text, report, warnings)
    for own, distribution in zip(result.groups, distributions, strict=True):
        own["distribution"] = Distribution(distribution)
    return result


def shrink(
    family: str,
    data: Any,
    column: str | None = None,
    *,
    group: Any = None,
    trials: Any = None,
    exposure: Any = None,
    se: Any = None,
    prior: str | None = None,
    level: float = 0.95,
    **reading: Any,
) -> Result:
    """Estimates many groups at once, as `bda shrink` does. Each of the result's `groups` has a
    `distribution`. Without `group` each row is one, and is named by its place from 0."""
    options = {"trials": trials, "exposure": exposure, "se": se, **reading}
    native, columns = _read(family, Frame(data), column, group=group, prior=prior, **options)
    text, report, warnings, groups = native.shrink(columns, level)
    result = _shown(text, report, warnings)
    for index, own in enumerate(result.groups):
        own["distribution"] = Distribution(partial(groups.group, index))
    return result


def changepoints(
    family: str,
    data: Any,
    column: Names | None = None,
    *,
    expected_length: float = 100,
    min_length: int = 1,
    prior: str | None = None,
    sequence: Any = None,
    time: Any = None,
    gaps: str | None = None,
    lengths: Any = None,
    level: float = 0.95,
    **options: Any,
) -> Result:
    """Finds where a series changes, as `bda changepoints` does, but with rows counted from 0.

    The result also has the `probabilities` of a change at each row.
    """
    if options.get("counts") is not None:
        raise ValueError("a series has one symbol to a row, so counts does not apply")
    frame = Frame(data)
    native, columns = _read(
        family, frame, column, sequence, time, lengths, prior=prior, gaps=gaps, **options
    )
    text, report, warnings, (probabilities, places) = native.changepoints(
        columns, expected_length, whole("min_length", min_length, 1), level
    )
    result = _shown(text, report, warnings)
    result["probabilities"] = frame.restored(np.array(probabilities), places)
    return result
