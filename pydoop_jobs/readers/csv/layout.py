"""Works out how a CSV file is written: its separator, any title lines, and its header."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hdfs_tools.console import counted
from hdfs_tools.errors import BadHeader
from pydoop_jobs.readers.csv.quoting import HIVES_SEPARATOR, Dialect
from pydoop_jobs.tables.formula_marks import unmarked

SEPARATORS = f",;\t|{HIVES_SEPARATOR}"
TASKS_FILE = re.compile(r"(^|/)(part-[^/]*|\d{6}_\d+[^/]*)$")  # Spark and Hive write no header.
SAMPLED_ROWS = 60
MAX_TITLE_LINES = 20
DIGIT = re.compile(r"\d")
NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", re.IGNORECASE)
ERROR_VALUE = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|NUM!|DIV/0!|##)")


class Row(NamedTuple):
    """One of the first rows of a CSV file, with its cells and the numbers of its lines."""

    first: int  # The numbers of its first and its last line.
    last: int
    cells: list[str]
    line: str  # Its first line, as it is written.

    @property
    def filled(self) -> int:
        """Return the row's number of cells, less the empty ones at its end."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


class Layout(NamedTuple):
    """The structure of a CSV file: its dialect, its columns' names, and where its data starts."""

    dialect: Dialect
    names: list[str]  # The columns' names, in the job's spelling if it names them.
    header: list[str]  # The headings as the file spells them, or none.
    lines: int  # The number of lines before the first row of data.
    titles: list[tuple[int, str]]  # The title lines that were detected, with their numbers.


def is_blank(line: str) -> bool:
    """Return whether a line is empty, or only the separators of a spreadsheet's empty row."""
    return not line.replace('""', "").strip(" \t\f\xa0\x1a,;|")


def may_be_title(line: str) -> bool:
    """Return whether a line is mostly words, as a title is, and not a damaged row of numbers."""
    if ERROR_VALUE.search(line):
        return False
    digits, letters = sum(map(str.isdigit, line)), sum(map(str.isalpha, line))
    return digits < letters or not digits or re.match(r"\W*[^\W\d]{3}", line) is not None


def folded(cells: Sequence[str]) -> list[str]:
    """Return cells in lower case and stripped of spaces, for comparing headings."""
    return [cell.strip().casefold() for cell in cells]


def _rows(lines: list[str], dialect: Dialect) -> list[Row]:
    reader = dialect._replace(is_spaced=True).rows(lines)
    rows, first = [], 1
    for cells in reader:
        if "".join(cells).strip():
            rows.append(Row(first, reader.line_num, cells, lines[first - 1].rstrip("\n")))
        first = reader.line_num + 1
        if len(rows) == SAMPLED_ROWS:
            break
    return rows


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return how many of the rows have the commonest number of cells above 1, and that number."""
    widths = Counter(len(row.cells) for row in rows)
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))


class Head:
    """Examines the first rows of a CSV file, to find its separator, title lines and header."""

    def __init__(
        self,
        file: str,
        first_lines: str,
        *,
        separator: str | None,
        quoting: bool | None,
        formula_marks: bool | None,
        title_lines: int | None,
        wanted: Sequence[str],
        names: Sequence[str] | None,
    ) -> None:
        """Parse the first lines with each likely separator, and keep the best.

        `wanted` has the columns that the header must have. `names` names the columns of a file with
        no header.
        """
        self.file, self.wanted, self.names = file, wanted, names
        self.quoting, self.formula_marks = quoting, formula_marks
        self.knows_titles = title_lines is not None
        self.lines = [f"{line}\n" for line in first_lines.split("\n")[:-1]]
        if declared := re.match(r'"?sep=(.)"?\n', first_lines):
            separator = separator or declared[1]
            self.lines[0] = "\n"
        self.lines[: title_lines or 0] = ["\n"] * len(self.lines[: title_lines or 0])
        tables = {each: _rows(self.lines, self._dialect(each)) for each in separator or SEPARATORS}
        self.separator = self._best_separator(tables)
        self.rows = tables[self.separator]
        self.opening = self.rows[: 1 if self.knows_titles else MAX_TITLE_LINES + 1]

    def _dialect(self, separator: str) -> Dialect:
        """Return the dialect with some separator. Hive's own text has no quoting."""
        has_quoting = separator != HIVES_SEPARATOR if self.quoting is None else self.quoting
        return Dialect(separator, has_quoting)

    def _layout(self, place: int, names: Sequence[str], header: list[str]) -> Layout:
        """Return the file's layout, given the index in `rows` of its header or first data row."""
        start = self.rows[place]
        dialect = self._dialect(self.separator)._replace(is_spaced=self._is_spaced(start))
        # A title may have any quotation marks, unless they swallow the lines under it.
        checked = [row for row in self.rows[:place] if row.last > row.first]
        for row in [*checked, start] if header else checked:
            if cause := dialect.fault("".join(self.lines[row.first - 1 : row.last])[:-1]):
                raise self.refusal(row, cause)
        titles = [(row.first, row.line) for row in self.rows[:place]]
        return Layout(
            dialect, list(names), header, start.last if header else start.first - 1, titles
        )

    def refusal(self, row: Row, cause: str) -> BadHeader:
        """Return the error that names one of the file's first rows, and what is wrong with it."""
        return BadHeader(self.file, row.first, cause, row.line)

    def _has_wanted(self, row: Row) -> bool:
        return set(folded(self.wanted)) <= set(folded(row.cells))

    def _best_separator(self, tables: dict[str, list[Row]]) -> str:
        def fit(separator: str) -> tuple[bool, bool, int]:
            count, width = _usual_width(tables[separator])
            has_header = len(self.wanted) > 1 and any(map(self._has_wanted, tables[separator]))
            return has_header, width == len(self.names or ()), count

        first = next(iter(tables))
        ranked = sorted(tables, key=fit, reverse=True)
        has_header, _, count = fit(ranked[0])
        # In a single column, a few cells that hold a comma do not make it a separator.
        if not has_header and (not count or 2 * count < len(tables[ranked[0]])):
            return first
        equals = [each for each in ranked if fit(each) == fit(ranked[0])]
        if len(equals) > 1:
            cause = (
                f"{equals[0]!r} and {equals[1]!r} both cut its lines evenly: "
                "say which is the separator, with Csv(separator=...)"
            )
            raise self.refusal(tables[ranked[0]][0], cause)
        return ranked[0]

    def without_header(
        self, names: Sequence[str], cannot_hold: Callable[[str, str], bool]
    ) -> Layout:
        """Return the layout of a CSV file with no header, whose columns the job calls `names`.

        A first line is skipped as a title only if it cannot be a row. `cannot_hold(name, cell)`
        says whether a cell does not fit a column's type.
        """

        def is_title(place: int, row: Row) -> bool:
            if place + 1 == len(self.opening) or not may_be_title(row.line):
                return False
            if sum(1 for cell in row.cells if NUMBER.fullmatch(cell.strip())) > 1:
                return False
            is_short = len(row.cells) < len(names)
            if is_short and self._is_set_apart(place):
                return True
            return (is_short or row.filled == 1) and cannot_hold(names[0], row.cells[0])

        place = next(at for at, row in enumerate(self.opening) if not is_title(at, row))
        start = self.rows[place]
        if len(names) > 1 and folded(start.cells) == folded(names):
            is_exact = [cell.strip() for cell in start.cells] == list(names)
            if is_exact or any(map(cannot_hold, names, start.cells)):
                return self.with_header(place, names)
            if not self.knows_titles:
                cause = (
                    "this line may be a header or a row. If it is a row, give "
                    f"Csv(title_lines={start.first - 1}), and else Csv(title_lines={start.last})"
                )
                raise self.refusal(start, cause)
        return self._layout(place, names, [])

    def with_header(self, place: int, names: Sequence[str] | None = None) -> Layout:
        """Return the layout of a CSV file whose header is `rows[place]`, renamed by `names`."""
        header = self.rows[place]
        for row in self.rows[:place]:
            if row.filled == header.filled > 1:
                raise self.refusal(row, "this row stands above the header")
        names = list(names or self._headings(place))
        cells = [cell.strip() for cell in header.cells[: len(names)]]
        return self._layout(place, names, cells)

    def header_place(self) -> int:
        """Return the header's index among the file's first rows. Raise an error if in doubt."""
        if self.wanted:
            for place, row in enumerate(self.opening):
                if self._has_wanted(row):
                    return place
            columns = " and ".join(self.wanted)
            raise self.refusal(
                self.rows[0], f"no header with the columns {columns} starts the file"
            )
        if self.knows_titles:
            return 0
        place = self._past_titles()
        telling = self.rows[place].cells[: None if TASKS_FILE.search(self.file) else 1]
        if any(NUMBER.fullmatch(cell.strip()) for cell in telling):
            cause = (
                "this looks like a row, and not a header: name the columns with Csv(names=[...]), "
                f"or if it is the header give Csv(title_lines={self.rows[place].first - 1})"
            )
            raise self.refusal(self.rows[place], cause)
        return place

    def _past_titles(self) -> int:
        """Return the index of the first row that is not a title above the table."""
        _, width = _usual_width(self.rows)
        lacks_cells = (
            (len(row.cells) < width or row.filled == 1 < width) and may_be_title(row.line)
            for row in self.opening
        )
        place = next((at for at, lacks in enumerate(lacks_cells) if not lacks), 0)
        if place == 0:
            return 0
        last, header = self.rows[place - 1], self.rows[place]
        is_short = len(last.cells) < width
        # A header's later columns may have no names, but seldom more than one.
        may_be_header = not is_short and place == 1 and " " not in last.cells[0].strip()
        lacks_one_name = may_be_header and width == 2
        heads_numbers = self._heads_numbers(place)
        if self._is_set_apart(place - 1) or (heads_numbers and not lacks_one_name):
            return place
        if len(last.cells) == 1 and " " in last.line.strip() and not self._is_spaced(header):
            return place
        if lacks_one_name and not heads_numbers:
            return 0
        advice = f"If it is a title, give Csv(title_lines={last.last})"
        if is_short:
            cause = (
                f"this line has {counted(len(last.cells), 'field')}, and the next has "
                f"{len(header.cells)}. If it is the header, quote each field that holds a "
                f"{self.separator!r}. {advice}"
            )
        else:
            cause = (
                "this line may be a title or the header. If it is the header, give "
                f"Csv(title_lines={last.first - 1}). {advice}"
            )
        raise self.refusal(last, cause)

    def _is_set_apart(self, place: int) -> bool:
        """Return whether a row looks like a title: it is a `#` comment, or has a gap under it."""
        row = self.rows[place]
        if row.line.startswith("# ") or (row.line.startswith("#") and len(row.cells) == 1):
            return True
        gaps = [below.first - above.last for above, below in itertools.pairwise(self.rows[place:])]
        return gaps[0] > min(gaps[1:], default=1)

    def _heads_numbers(self, place: int) -> bool:
        """Return whether a row looks like a header: all words, with only numbers under one word."""
        header, later = self.rows[place], self.rows[place + 1 :]
        if any(not cell.strip() or NUMBER.fullmatch(cell.strip()) for cell in header.cells):
            return False
        for at, heading in enumerate(header.cells):
            under = [cell for row in later for cell in row.cells[at : at + 1] if cell.strip()]
            if under and not DIGIT.search(heading) and all(map(DIGIT.search, under)):
                return True
        return False

    def _is_spaced(self, row: Row) -> bool:
        return row.line.count(f"{self.separator} ") == len(row.cells) - 1 > 0

    def _headings(self, place: int) -> list[str]:
        """Return the names of a header's columns.

        A wanted column is found in any letter case. One with no name is kept if it has cells.
        """
        header = self.rows[place]
        used = max(row.filled for row in self.rows[place:])
        written = [cell.strip() for cell in header.cells[:used]]
        written = list(map(unmarked, written)) if self.formula_marks else written
        spelling = {name.strip().casefold(): name for name in self.wanted if name not in written}
        return [
            spelling.get(heading.casefold(), heading) or f"column {number}"
            for number, heading in enumerate(written, 1)
        ]
