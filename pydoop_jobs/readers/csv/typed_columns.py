"""Converts a CSV column to its type. A column has one notation, such as day before month."""

import functools
from collections.abc import Collection, Iterable
from typing import Any

from pydoop_jobs.formats.lazy import arrays, np, pa, pc
from pydoop_jobs.readers.csv.cells import CellType

REMEMBERED_CELLS = 1 << 16


class Undecided(ValueError):
    """An error for an ambiguous cell, such as `01/02/2020`, that nothing in its file settles."""


def _matches(cells: "pa.Array", pattern: str) -> "pa.Array":
    """Return whether each cell matches a pattern, which must match no line end."""
    # Usually all do, and one match of the whole column takes half the time of one for each cell.
    column = pa.ListArray.from_arrays(arrays.to_arrow(np.array([0, len(cells)], np.int32)), cells)
    lines = pc.binary_join(column, arrays.from_values(["\n"], pa.string()))
    do_all = pc.match_substring_regex(lines, f"^(?:{pattern})(?:\n(?:{pattern}))*$").true_count
    if do_all and b"\n" not in arrays.joined(cells).to_pybytes():
        return cells.is_valid()
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


class _Cells:
    """One block's cells of a column: the plain ones that Arrow reads, and the others."""

    def __init__(self, cells: "pa.Array", kind: CellType, plain: str | None) -> None:
        self.cells, self.plain = cells, plain
        self.is_plain = _matches(cells, plain) if plain else None
        self.others = cells.filter(pc.invert(self.is_plain)) if plain else cells
        simplified, self.additions = self.others, None
        if len(self.others):
            simplified, self.additions = kind.simplified(self.others)
        encoded = simplified.dictionary_encode()
        self.distinct: list[str] = encoded.dictionary.to_pylist()  # Of the simplified others.
        self.codes = encoded.indices  # The place of each of the others in `distinct`.

    def serves_for(self, plain: str | None) -> bool:
        """Return whether dividing the cells by another pattern would give the same others."""
        return plain == self.plain or (plain is None and len(self.others) == len(self.cells))

    def places_of_others(self) -> "np.ndarray":
        """Return the index in `cells` of each cell that is not plain."""
        if self.is_plain is None:
            return np.arange(len(self.cells))
        return arrays.to_numpy(pc.indices_nonzero(pc.invert(self.is_plain)))


class TypedColumn:
    """Learns a column's notation, such as a decimal comma, and reads the column's cells."""

    def __init__(self, kind: CellType, allowed: Iterable[str]) -> None:
        """Start with the notations in `allowed`, which the job's arguments leave open."""
        self.kind, self.allowed = kind, set(allowed)
        self.possible = set(allowed)  # The notations that no cell has ruled out.
        # The first cell of each sort, in the file's order. Others of its sort prove no more.
        self.evidence: dict[object, str] = {}
        self.readings = functools.lru_cache(REMEMBERED_CELLS)(kind.readings)
        self.sort_of = functools.lru_cache(REMEMBERED_CELLS)(self._sort_of)
        self.value = functools.lru_cache(REMEMBERED_CELLS)(self._value)
        self._latest: _Cells | None = None

    def _sort_of(self, cell: str) -> object:
        """Return what a cell shows about the column's notation, or None if it cannot be read."""
        if not self.can_read(cell):
            return None
        readings = self._readings_in(self.allowed, cell)
        values = list(readings.values())
        return tuple(readings), tuple(map(values.index, values)), "." in cell, "," in cell

    def observe(self, cells: Iterable[str]) -> None:
        """Rule out the notations that these cells do not fit. A cell that fits none is ignored."""
        for cell in cells:
            self._note(self.sort_of(cell), cell)

    def _note(self, sort: object, cell: str) -> None:
        if sort and sort not in self.evidence:
            self.evidence[sort] = cell
            self._narrow(self._readings_in(self.allowed, cell))

    def observe_array(self, cells: "pa.Array") -> None:
        """Rule out notations as `observe` does, for an Arrow array, looking at few of its cells."""
        if len(self.possible) == 1 or not len(cells):
            return
        block = self._divided(cells, self.kind.plain)
        firsts: dict[int, object] = {}  # The sort of some cells, by their places.
        for pattern in self.kind.telling:
            tells = block.is_plain
            if pattern:
                tells = pc.and_(tells, pc.match_substring_regex(cells, pattern))
            for place in pc.indices_nonzero(tells)[:1].to_pylist():
                firsts[place] = self.sort_of(cells[place].as_py())
        sorts = list(map(self.sort_of, block.distinct))
        for sort in set(sorts) - self.evidence.keys():
            first_other = np.argmax(arrays.to_numpy(block.codes) == sorts.index(sort))
            firsts[int(block.places_of_others()[first_other])] = sort
        for place in sorted(firsts):
            self._note(firsts[place], cells[place].as_py())

    def _narrow(self, notations: Collection[str]) -> None:
        self.possible = self.possible.intersection(notations) or self.possible
        self.value.cache_clear()

    def doubtful(self) -> list[str]:
        """Return examples of cells that could still be read in two ways, such as `01/02/2020`."""
        return [cell for cell in self.evidence.values() if len(self._values(cell)) > 1]

    def presume(self, separator: str, others: set[str]) -> None:
        """Choose a notation for a column that the whole file leaves ambiguous, if one is safe."""
        if (cells := self.doubtful()) and (
            notation := self.kind.presumed(cells, separator, others)
        ):
            self._narrow(self.kind.named(notation))

    def _readings_in(self, notations: set[str], cell: str) -> dict[str, Any]:
        return {name: value for name, value in self.readings(cell).items() if name in notations}

    def _values(self, cell: str) -> set[Any]:
        return set(self._readings_in(self.possible, cell).values())

    def _value(self, cell: str) -> Any:
        """Return a cell's value, or raise ValueError with the cause."""
        values = self._values(cell)
        if len(values) > 1:
            raise Undecided(self.kind.doubt(cell))
        if not values and self._readings_in(self.allowed, cell):
            raise Undecided(self.kind.conflict(cell, self.possible))
        if not values:
            raise ValueError(self.kind.misfit(cell, min(self.allowed)))
        (value,) = values
        return None if value is None else self.kind.checked(value, cell)

    def convert(self, cells: "pa.Array") -> tuple["pa.Array", dict[int, ValueError]]:
        """Convert an array of cells. Return the values, and by index the error of each bad cell."""
        block = self._divided(cells, None if self.doubtful() else self.kind.plain_in(self.possible))
        if block.is_plain is None:
            return self._convert_others(block)
        if not len(block.others):
            return self.kind.cast(cells, self.possible), {}
        plain = pc.if_else(block.is_plain, cells, pa.nulls(len(cells), cells.type))
        values = self.kind.cast(plain, self.possible)
        others, causes = self._convert_others(block)
        return pc.replace_with_mask(values, pc.invert(block.is_plain), others), causes

    def _divided(self, cells: "pa.Array", plain: str | None) -> _Cells:
        """Divide an array by a pattern. This is done once, where observing it has done so."""
        latest = self._latest
        if not (latest and latest.cells is cells and latest.serves_for(plain)):
            latest = self._latest = _Cells(cells, self.kind, plain)
        return latest

    def _value_or_cause(self, cell: str) -> Any:
        try:
            return self.value(cell)
        except (ValueError, ArithmeticError) as cause:
            return cause if isinstance(cause, ValueError) else ValueError(cause)

    def _convert_others(self, block: _Cells) -> tuple["pa.Array", dict[int, ValueError]]:
        """Return the values of the cells that are not plain, and any causes by their places."""
        results = list(map(self._value_or_cause, block.distinct))
        failed = [code for code, each in enumerate(results) if isinstance(each, ValueError)]
        for code in failed:
            results[code] = None
        distinct = arrays.from_values(results, pa.type_for_alias(self.kind.arrow_type))
        values = distinct.take(block.codes)
        if block.additions is not None:
            values = pc.add(values, block.additions)
        if not failed:
            return values, {}
        places = block.places_of_others()[np.isin(arrays.to_numpy(block.codes), failed)].tolist()
        # A message must quote the file's cell, and not the simplified one.
        cause_of = functools.cache(self._value_or_cause)
        return values, {place: cause_of(block.cells[place].as_py()) for place in places}

    def can_read(self, cell: str) -> bool:
        """Return whether a cell has the column's type, in any of its notations."""
        try:
            self.readings(cell)
        except (ValueError, ArithmeticError):
            return False
        return True


def presume_all(columns: Collection[TypedColumn], separator: str) -> None:
    """Choose a notation for each ambiguous column, from the separator and the other columns."""
    proved = {min(column.possible) for column in columns if len(column.possible) == 1}
    for column in columns:
        column.presume(separator, proved)
