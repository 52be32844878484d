"""A file's typed columns. Each has one notation, which any of its cells may prove for all."""

import functools
from collections.abc import Collection, Iterable
from typing import Any

from pydoop_jobs.formats.lazy import arrays, np, pa, pc
from pydoop_jobs.readers.csv.cells import CellType

REMEMBERED_CELLS = 1 << 16


class Undecided(ValueError):
    """The file leaves a cell's meaning in doubt. Skipping the cell would not settle the others."""


class TypedColumn:
    """What is known so far of one column's notation, and the reading of its cells in that."""

    def __init__(self, kind: CellType, allowed: Iterable[str]) -> None:
        """`allowed` are the notations that the job's arguments leave open."""
        self.kind, self.allowed = kind, set(allowed)
        self.possible = set(allowed)  # The notations that no cell has ruled out.
        # The first cell of each sort, in the file's order. Others of its sort prove no more.
        self.evidence: dict[object, str] = {}
        self.readings = functools.lru_cache(REMEMBERED_CELLS)(kind.readings)
        self._latest: tuple[object, Any] = None, None

    def observe(self, cells: Iterable[str]) -> None:
        """Learn from some cells in the file's order, but not from one that contradicts others."""
        for cell in filter(self.can_read, cells):
            readings = self._readings_in(self.allowed, cell)
            values = list(readings.values())
            sort = tuple(readings), tuple(map(values.index, values)), "." in cell, "," in cell
            if sort not in self.evidence:
                self.evidence[sort] = cell
                self._narrow(readings)

    def observe_array(self, cells: "pa.Array") -> None:
        """Learn from an Arrow array, of whose plain cells Python sees only the telling few."""
        if len(self.possible) == 1 or not len(cells):
            return
        if self.kind.plain:
            is_plain = self._is_plain(cells)
            places = arrays.to_numpy(pc.indices_nonzero(pc.invert(is_plain))).tolist()
            for pattern in self.kind.telling:
                tells = (
                    pc.and_(is_plain, pc.match_substring_regex(cells, pattern))
                    if pattern
                    else is_plain
                )
                places += pc.indices_nonzero(tells)[:1].to_pylist()
            cells = cells.take(arrays.to_arrow(np.array(sorted(places), np.int64)))
        self.observe(cells.unique().to_pylist())

    def _narrow(self, notations: Collection[str]) -> None:
        self.possible = self.possible.intersection(notations) or self.possible

    def doubtful(self) -> list[str]:
        """Return a cell of each sort whose value depends on which possible notation it is in."""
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

    def value(self, cell: str) -> Any:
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
        """Return an array's values, and by its index the cause for each cell that has none."""
        if not self.kind.plain or not self.kind.reads_plain(self.possible) or self.doubtful():
            return self._convert_each(cells)
        is_plain = self._is_plain(cells)
        if is_plain.true_count == len(cells):
            return self.kind.cast(cells), {}
        is_other = pc.invert(is_plain)
        values = self.kind.cast(pc.if_else(is_plain, cells, pa.nulls(len(cells), cells.type)))
        others, causes = self._convert_each(cells.filter(is_other))
        places = pc.indices_nonzero(is_other)
        by_place = {places[index].as_py(): cause for index, cause in causes.items()}
        return pc.replace_with_mask(values, is_other, others), by_place

    def _is_plain(self, cells: "pa.Array") -> "pa.Array":
        if self._latest[0] is not cells:  # Each array is first observed, and then converted.
            self._latest = cells, pc.match_substring_regex(cells, f"^(?:{self.kind.plain})$")
        return self._latest[1]

    def _convert_each(self, cells: "pa.Array") -> tuple["pa.Array", dict[int, ValueError]]:
        encoded = cells.dictionary_encode()
        values, causes = [], {}
        for code, cell in enumerate(encoded.dictionary.to_pylist()):
            try:
                values.append(self.value(cell))
            except (ValueError, ArithmeticError) as cause:
                values.append(None)
                causes[code] = cause if isinstance(cause, ValueError) else ValueError(cause)
        codes = enumerate(encoded.indices.to_pylist()) if causes else ()
        by_index = {index: causes[code] for index, code in codes if code in causes}
        distinct = arrays.from_values(values, pa.type_for_alias(self.kind.arrow_type))
        return distinct.take(encoded.indices), by_index

    def can_read(self, cell: str) -> bool:
        """Return whether a cell has the column's type, in any of its notations."""
        try:
            self.readings(cell)
        except (ValueError, ArithmeticError):
            return False
        return True


def presume_all(columns: Collection[TypedColumn], separator: str) -> None:
    """Choose a notation for each column that is still ambiguous, by the separator and other
    columns.
    """
    proved = {min(column.possible) for column in columns if len(column.possible) == 1}
    for column in columns:
        column.presume(separator, proved)
