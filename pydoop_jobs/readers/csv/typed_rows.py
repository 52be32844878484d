"""Converts the cells of a CSV file, or of a piece of one, to the types that the job asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hdfs_tools.errors import BadInput, NeedsReaderSurvey
from hdfs_tools.lookahead import Lookahead
from pydoop_jobs.formats.lazy import pa, pc
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.csv.parsing import Block, Fault, Parsed, RowParser
from pydoop_jobs.readers.csv.typed_columns import TypedColumn, Undecided, presume_all
from pydoop_jobs.readers.tables import Rows
from pydoop_jobs.tables.formula_marks import unmarked

MARKED = (
    "{!r:.60} may start with the apostrophe that --save puts before text which looks like a "
    "formula: to take such marks off give Csv(formula_marks=True), and to keep them False"
)
Causes = dict[int, ValueError]  # Why a cell has no value, by the index of its row.


@dataclass
class TypedRows:
    """Works out how each column writes its numbers or dates, and converts the cells.

    The rows, or the first fault, are the same whether a file is read whole or in pieces. A whole
    file is read ahead to settle a doubt. A piece asks for a survey of all the pieces instead.
    """

    source: Source
    parser: RowParser
    typed: Mapping[str, TypedColumn]
    functions: Mapping[str, Callable[[str], Any]]
    formula_marks: bool | None
    is_settled: bool = False  # Whether the columns have been shown all of the file.

    def settle(self, evidence: Mapping[str, Iterable[str]]) -> None:
        """Fix each column's number or date format from sample cells found across the whole file."""
        for name, column in self.typed.items():
            column.observe(evidence.get(name, ()))
        self._presume()

    def batches(self, blocks: Iterable[Block]) -> Iterator[Rows]:
        """Yield the good rows of each block, and reject the others."""
        coming = Lookahead(blocks)
        for block in coming:
            parsed = self.parser.parse(block)
            if not self.is_settled:
                self._observe(parsed)
            if not self.is_settled and self._is_in_doubt():
                if self.source.piece.is_partial:
                    raise NeedsReaderSurvey(self.source.name)
                self._read_ahead(() if _ends_the_file(parsed) else coming.ahead())
            yield self._converted(parsed, may_have_marks=b"'" in block.data)

    def survey(self, blocks: Iterable[Block]) -> bool:
        """Show every block to the columns, so that each learns its number or date format.

        Return False if a fault stopped that.
        """
        for parsed in map(self.parser.parse, blocks):
            self._observe(parsed)
            if _ends_the_file(parsed):
                return False
        return True

    def _is_in_doubt(self) -> bool:
        return any(column.doubtful() for column in self.typed.values())

    def _observe(self, parsed: Parsed) -> None:
        cells = parsed.cells
        if last := next((fault.line for fault in parsed.faults if fault.is_fatal), None):
            count = sum(record.number < last for record in parsed.records())
            cells = {name: column[:count] for name, column in cells.items()}
        for name, column in self.typed.items():
            column.observe_array(cells[name])

    def _read_ahead(self, later: Iterable[Block]) -> None:
        """Scan later blocks of the file, until no column's number or date format is ambiguous."""
        for parsed in map(self.parser.parse, later):
            self._observe(parsed)
            if not self._is_in_doubt():
                return
            if _ends_the_file(parsed):
                break
        self._presume()

    def _presume(self) -> None:
        presume_all(self.typed.values(), self.parser.dialect.separator)
        self.is_settled = True

    def _converted(self, parsed: Parsed, *, may_have_marks: bool) -> Rows:
        records = parsed.records
        columns, objects = {}, {}
        faults: dict[int, Fault] = {}  # By the index of a row.
        for name, cells in parsed.cells.items():
            causes: Causes = {}
            if name in self.typed:
                cells, causes = self.typed[name].convert(cells)
                self._ask_for_survey_if_undecided(causes)
            elif may_have_marks and self.formula_marks is not False:
                cells, causes = self._without_marks(cells)
            if name in self.functions:
                objects[name], failed = _applied(self.functions[name], cells.to_pylist())
                causes = failed | causes
            columns[name] = cells
            for index, cause in causes.items():
                number, _, written = records()[index]
                is_fatal = isinstance(cause, Undecided)
                fault = Fault(number, f"in the column {name}, {cause}", written, is_fatal)
                faults.setdefault(index, fault)
        for fault in sorted([*parsed.faults, *faults.values()]):
            self._reject(fault)
        rows = Rows(pa.table(list(columns.values()), list(columns)), objects)
        kept = [at for at in range(len(rows.table)) if at not in faults] if faults else None
        self.source.line_of = lambda index: records()[kept[index] if kept else index].number
        return rows if kept is None else rows.take(kept)

    def _ask_for_survey_if_undecided(self, causes: Causes) -> None:
        """Raise `NeedsReaderSurvey` if a piece of a file has a cell whose format is ambiguous.

        An earlier piece may have the first cell that disagrees, which is the one to name.
        """
        is_undecided = any(isinstance(cause, Undecided) for cause in causes.values())
        if is_undecided and self.source.piece.is_partial and not self.is_settled:
            raise NeedsReaderSurvey(self.source.name)

    def _reject(self, fault: Fault) -> None:
        shown = fault.written.replace("\r", "\\r").replace("\n", "\\n")
        if fault.is_fatal:
            raise BadInput(self.source.name, fault.line, fault.cause, shown)
        self.source.reject(fault.line, fault.cause, shown)

    def _without_marks(self, cells: "pa.Array") -> tuple["pa.Array", Causes]:
        if not pc.any(pc.starts_with(cells, "'")).as_py():
            return cells, {}
        stored = cells.to_pylist()
        if self.formula_marks:
            return pa.array(list(map(unmarked, stored)), pa.string()), {}
        marked = (at for at, cell in enumerate(stored) if unmarked(cell) != cell)
        return cells, {at: Undecided(MARKED.format(stored[at])) for at in marked}


def _ends_the_file(parsed: Parsed) -> bool:
    return any(fault.is_fatal for fault in parsed.faults)


def _applied(function: Callable[[str], Any], cells: list[str]) -> tuple[list[Any], Causes]:
    """Call a user's function on each cell that is not empty. Return the values and the failures."""
    values, causes = [], {}
    for index, cell in enumerate(cells):
        try:
            values.append(function(cell) if cell and cell.strip() else None)
        except Exception as failure:
            values.append(None)
            causes[index] = ValueError(f"its function raised {failure!r:.200} for {cell!r:.60}")
    return values, causes
