"""Handing a user's columns to `bda-data`, which does all the reading."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._checks import Floats, as_array, lengths_of
from ._columns import Block, as_column, block, spelt

# The options for reading, besides the columns that arrange the rows.
READING = ("gaps", "time_unit", "wide", "missing", "date_order", "decimal")


def same(first: Any, second: Any) -> bool:
    """Whether two columns have the same values, and lack the same ones."""
    if len(first) != len(second):
        return False
    for rows in (slice(8), slice(None)):
        one, other = block(first[rows]), block(second[rows])
        if one[::2] != other[::2] or not np.array_equal(one[1], other[1], equal_nan=True):
            return False
    return True


def _is_shuffle(index: Any, other: Any) -> bool:
    """Whether two pandas indexes have the same labels in different orders."""
    return not index.equals(other) and index.nlevels == other.nlevels and index.isin(other).all()


class Frame:
    """The columns of a pandas or polars frame, a mapping, a series or an array."""

    def __init__(self, data: Any) -> None:
        """An array's columns are `x`, or `x1`, `x2` and so on."""
        library = type(data).__module__.partition(".")[0]
        if library == "pyarrow":
            data = data.to_pandas()
        elif library == "polars" and hasattr(data, "collect"):
            data = data.collect()
        keys = data if isinstance(data, Mapping) else getattr(data, "columns", None)
        keys = keys if keys is not None else getattr(getattr(data, "dtype", None), "names", None)
        self.is_named = keys is not None
        self._data, self._keys = data, [] if keys is None else list(keys)
        self._columns: dict[int, Any] = {}
        self._rows, self._is_wide = 0, False
        self.lengths: Any = None
        if keys is None:
            array = as_column(data) if getattr(data, "ndim", 1) == 1 else as_array(data)
            if (ndim := getattr(array, "ndim", 1)) not in (1, 2):
                raise ValueError(f"the data must have 1 or 2 dimensions, not {ndim}")
            self._columns = dict(enumerate(array.T if ndim == 2 else [array]))
            self._keys = [f"x{place + 1}" for place in self._columns]
            if len(self._keys) == 1:
                self._keys = [getattr(data, "name", None) or "x"]
        self.names = [str(key) for key in self._keys]
        self.width = len(self.names)
        # The levels of a pandas index follow. One with no name matters only if it may hold times.
        index: Any = getattr(data, "index", None)
        for number, name in enumerate(getattr(index, "names", ())):
            level = index.get_level_values(number)
            if name is not None or level.dtype.kind in "MmO":
                self.append("index" if name is None else str(name), as_column(level))
        self._index = list(range(self.width, len(self.names)))

    def append(self, name: str, column: Any) -> str:
        while name in self.names:
            name += "_"
        self._columns[len(self.names)] = column
        self.names.append(name)
        return name

    def column(self, place: int) -> Any:
        if place not in self._columns:
            values = self._data[self._keys[place]]
            is_repeated = getattr(values, "ndim", 1) == 2 and hasattr(values, "iloc")
            self._columns[place] = as_column(self._data.iloc[:, place] if is_repeated else values)
        if getattr(self._columns[place], "ndim", 1) != 1:
            raise ValueError(f"column {self.names[place]!r} must have one value in each row")
        return self._columns[place]

    def named_for(self, model: _native.Model, responses: bool = True) -> Frame:
        """Gives an array's columns the names of a `model`'s, unless they have those already."""
        if self.is_named:
            return self
        pairs = zip(model.columns(), model.sources(), strict=True)
        used = {name: source for (name, _, is_own), source in pairs if responses or not is_own}
        sources = list(dict.fromkeys(used.values()))
        if not set(sources) <= set(self.names[: self.width]):
            names = list(used) if len(used) == self.width else sources
            if len(names) != self.width:
                raise ValueError(f"the array has {self.width} columns, in place of {list(used)}")
            self.names[: self.width] = names
        return self

    def add(self, name: str, values: Any) -> str | None:
        """The name of a column that is given by its name or by its `values`. If the data have no
        such column it is added, and called `name`."""
        if values is None or isinstance(values, str):
            return values
        column, own = as_column(values), str(getattr(values, "name", None))
        if getattr(column, "ndim", 1) != 1 or len(column) != len(self):
            raise ValueError(f"{name} must have one value for each of the {len(self)} rows")
        labels = [getattr(each, "index", None) for each in (self._data, values)]
        if all(hasattr(each, "isin") for each in labels) and _is_shuffle(*labels):
            raise ValueError(
                f"{name} has the data's index in another order: "
                "reindex it, or pass its .to_numpy() to match by position"
            )
        places = range(0 if self.is_named else self.width, len(self.names))
        for place in sorted(places, key=lambda place: self.names[place] != own):
            is_candidate = name in ("sequence", "time") or self.names[place] == own
            if is_candidate and same(self.column(place), column):
                return self.names[place]
        return self.append(name, column)

    def added(self) -> dict[str, Any]:
        """The columns that were given by their values."""
        places = range(self.width + len(self._index), len(self.names))
        return {self.names[place]: self.column(place) for place in places}

    def has_values_of(self, other: Frame, names: Sequence[str]) -> bool:
        """Whether the two have the same values in the columns with these `names`."""
        return all(
            name in self.names
            and name in other.names
            and same(self.column(self.names.index(name)), other.column(other.names.index(name)))
            for name in names
        )

    def others(self, taken: Sequence[str | None]) -> list[str]:
        """The columns to describe when none is named: a frame's only one, or all of an array's."""
        names = [name for name in self.names[: self.width] if name not in taken]
        if not names or self.is_named and len(names) > 1:
            raise ValueError(f"say which column to use, with column=, among {names[:30]}")
        return names

    def __len__(self) -> int:
        if isinstance(self._data, Mapping):
            return max((np.size(self._data[key]) for key in self._keys), default=0)
        return len(self._data)

    def has_plain_numbers(self, place: int) -> bool:
        """Whether a column holds numbers, and no dates such as 202401."""
        column = self.column(place)
        kind = column.dtype.kind if isinstance(column, np.ndarray) and len(column) else ""
        return kind == "f" or kind in ("i", "u") and column[0] < 100_000

    def block(self, place: int, start: int, stop: int) -> Block:
        column = self.column(place)
        if len(column) != self._rows:
            raise ValueError(f"the columns differ in length: {self.names[place]!r} is short")
        return block(column[start:stop])

    def native(
        self, sequence: Any = None, time: Any = None, lengths: Any = None, **reading: Any
    ) -> _native.Frame:
        """The columns, with the options for reading them."""
        if unknown := set(reading) - set(READING):
            raise TypeError(f"there is no option {unknown.pop()!r}")
        if (missing := reading.get("missing")) is not None:
            reading["missing"] = [spelt(code) for code in np.ravel(np.array(missing, dtype=object))]
        reading.update(sequence=self.add("sequence", sequence), time=self.add("time", time))
        options = json.dumps({key: value for key, value in reading.items() if value is not None})
        self._rows, self._is_wide = len(self), reading.get("wide") is not None
        self.lengths = lengths
        return _native.Frame(
            self, self.names, self._rows, self._index, options, lengths_of(lengths)
        )

    def restored(self, table: Floats, places: Any) -> Floats:
        """A `table` in the user's order, given the `places` of its rows. One left out is NaN."""
        rows = len(table) if self._is_wide else self._rows
        if places is None and len(table) == rows:
            return table
        restored = np.full((rows, *table.shape[1:]), np.nan)
        restored[slice(len(table)) if places is None else places] = table
        return restored
