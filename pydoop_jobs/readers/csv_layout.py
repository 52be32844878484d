"""How one CSV file is written: its separator, its titles and its header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.console import counted
from hdfs_tools.errors import BadHeader
from pydoop_jobs.formats.text_marks import unmarked
from pydoop_jobs.readers.tables import MAX_TITLE_LINES, is_blank, may_be_title

SEPARATORS = ",;\t|"
SAMPLED_ROWS = 60
DIGIT = re.compile(r"\d")
NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", re.IGNORECASE)


class Row(NamedTuple):
    first: int  # The numbers of its lines.
    last: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    is_spaced: bool  # Whether a space follows each separator.
    names: list[str]  # As the job spells them, where it does.
    header: list[str]  # As the file does, folded. It is empty where there is none.
    lines: int  # How many come before the first row.
    titles: list[tuple[int, str]]


def folded(cells: Sequence[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _rows(lines: list[str], separator: str) -> list[Row]:
    csv.field_size_limit(2 * text.MAX_RECORD)
    reader, rows, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], 1
    for cells in reader:
        if not is_blank(lines[first - 1].rstrip("\n")):
            rows.append(Row(first, reader.line_num, cells))
        first = reader.line_num + 1
        if len(rows) == SAMPLED_ROWS:
            break
    return rows


def _width(rows: list[Row]) -> tuple[int, int]:
    """How many of the rows have the commonest number of cells, and that number."""
    widths = Counter(len(row.cells) for row in rows)
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))


def _filled(row: Row) -> int:
    """Its number of cells, less the empty ones at its end."""
    return max((place for place, cell in enumerate(row.cells, 1) if cell.strip()), default=0)


def _separator(tables: dict[str, list[Row]], wanted: set[str], names: Sequence[str] | None) -> str:
    def fit(separator: str) -> tuple[object, ...]:
        count, width = _width(rows := tables[separator])
        has_header = len(wanted) > 1 and any(wanted <= set(folded(row.cells)) for row in rows)
        is_decimal_comma = separator == "," and count < len(rows)
        return (
            has_header,
            width == len(names or ()),
            count,
            separator != "," or not is_decimal_comma,
            width,
        )

    best = max(tables, key=fit)
    # In a single column, a few cells that hold a comma do not make it a separator.
    return (
        best
        if 2 * _width(tables[best])[0] >= len(tables[best]) or fit(best)[0]
        else next(iter(tables))
    )


def _is_title(row: Row, later: list[Row]) -> bool:
    width = max(map(_filled, later), default=0)
    usual = Counter(map(_filled, later)).most_common(1)[0][0] if later else 0
    return _filled(row) < min(width, usual) and (
        _filled(row) == 1 or len(row.cells) < _width(later)[1]
    )


def _may_be_the_header(title: Row, header: Row, later: list[Row]) -> bool:
    """A header is narrower than its rows if they have a comma too many, or names as R writes."""
    is_set_apart = title.last + 1 < header.first or len(title.cells) >= len(header.cells)
    is_prose = (len(title.cells) == 1 and " " in title.cells[0].strip()) or re.search(
        r"^#|:|\b\d{4}\b", " ".join(title.cells)
    )
    heads_numbers = any(
        2 * sum(bool(DIGIT.search("".join(row.cells[at : at + 1]))) for row in later) > len(later)
        for at, heading in enumerate(header.cells)
        if heading.strip() and not DIGIT.search(heading)
    )
    return not (is_set_apart or is_prose or heads_numbers)


def find(
    file: str, head: str, wanted: Sequence[str], names: Sequence[str] | None, separator: str | None
) -> Layout | None:
    """`head` is the file's first lines. There is no layout where they are all blank."""
    lines = [f"{line}\n" for line in head.split("\n")[:-1]]
    declared = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None
    if declared:
        separator, lines[0] = separator or declared[1], "\n"
    needed = set(folded(wanted)) if names is None else set()
    tables = {each: _rows(lines, each) for each in separator or SEPARATORS}
    if not (rows := tables[separator := _separator(tables, needed, names)]):
        return None
    opening = rows[: MAX_TITLE_LINES + 1]
    if needed:
        found = (at for at, row in enumerate(opening) if needed <= set(folded(row.cells)))
    else:
        found = (
            at
            for at, row in enumerate(opening)
            if not (_is_title(row, rows[at + 1 :]) and may_be_title(lines[row.first - 1]))
        )
    place = next(found, None)
    start = rows[place or 0]
    line = lines[start.first - 1].rstrip("\n")
    if place is None:
        cause = f"no header with the columns {' and '.join(wanted)} starts the file"
        raise BadHeader(file, start.first, cause if needed else "no header starts the file", line)
    titles = [(row.first, lines[row.first - 1].rstrip("\n")) for row in rows[:place]]
    for row, (number, title) in zip(rows, titles, strict=False):
        if _filled(row) == _filled(start) > 1:
            raise BadHeader(file, number, "this row stands above the header", title)
    is_spaced = line.count(f"{separator} ") == len(start.cells) - 1 > 0
    if names is not None:
        skipped = start.last if folded(start.cells) == folded(names) else start.first - 1
        return Layout(separator, is_spaced, list(names), folded(names), skipped, titles)
    if not needed and place and _may_be_the_header(rows[place - 1], start, rows[place + 1 :]):
        cause = (
            f"this line has {counted(len(rows[place - 1].cells), 'field')}, and the next has "
            f"{len(start.cells)}. If it is the header, quote each field that holds a "
            f"{separator!r}. If it is a title, put an empty line after it"
        )
        raise BadHeader(file, titles[-1][0], cause, titles[-1][1])
    if not needed and NUMBER.fullmatch(start.cells[0].strip()):
        cause = "this looks like a row, and not a header: name the columns with Csv(names=[...])"
        raise BadHeader(file, start.first, cause, line)
    spelling = dict(zip(folded(wanted), wanted, strict=True))
    headings = [
        spelling.get(cell.strip().casefold(), unmarked(cell.strip()))
        for cell in start.cells[: _filled(start)]
    ]
    for heading, count in Counter(headings).items():
        if count > 1 and heading and (not needed or heading in wanted):
            raise BadHeader(file, start.first, f"two columns are called {heading}", line)
    unused = (f"column {number}" for number in itertools.count(1))
    headings = [heading or blank for heading, blank in zip(headings, unused, strict=False)]
    return Layout(
        separator, is_spaced, headings, folded(start.cells[: len(headings)]), start.last, titles
    )
