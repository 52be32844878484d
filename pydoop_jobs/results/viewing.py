"""Prepares a result for display: its cells, its column headings, and its report's page."""

import itertools
from collections.abc import Sequence

from hdfs_tools.errors import UserError
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.report import page
from pydoop_jobs.results import plotting
from pydoop_jobs.results.keys import KeyFields

FIRST_ROWS, MAX_COLUMNS = 12, 30


def cells(line: bytes) -> list[str]:
    """Split one line of a result at its tabs, and return the fields as text."""
    return line.decode(errors="replace").removesuffix("\n").split("\t", MAX_COLUMNS - 1)


def headings(result: ResultFolder, rows: Sequence[Sequence[str]]) -> list[str]:
    """Return headings for a result's columns: the job's names if they fit, or "Key" and so on."""
    named, width = result.manifest.columns, max(map(len, rows), default=0)
    if len(named) == width:
        return named
    if result.table and not result.table.paths and len(result.table.types()) == width:
        return list(result.table.types())
    if width > 2:
        keys = min(KeyFields(result).count, width)
        names = [f"Key {number}" for number in range(1, keys + 1)] if keys > 1 else []
        return names + [f"Field {number}" for number in range(len(names) + 1, width + 1)]
    return ["Key", "Value"] if width == 2 else ["Line"]


def report_page(result: ResultFolder) -> bytes:
    """Return a result's report as a page of HTML, with its first rows and its chart."""
    if result.manifest.steps is None:
        raise UserError(f"{result.name} keeps no record of its tasks: run its job again")
    rows = list(map(cells, itertools.islice(as_file(result.pieces()), FIRST_ROWS + 1)))
    first = page.FirstRows(headings(result, rows), rows[:FIRST_ROWS], len(rows) > FIRST_ROWS)
    return page.whole(result.manifest, first, plotting.chart_of(result) if rows else None)
