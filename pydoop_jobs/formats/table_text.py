"""A table's rows as JSON Lines, and as CSV for programs."""

import json
from collections.abc import Iterable
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.cell_values import as_text, plain
from pydoop_jobs.formats.columns_of_pairs import Column, Run


def rows_of(columns: list[Iterable[Any]], count: int) -> Iterable[tuple[Any, ...]]:
    """There may be rows and no column."""
    return zip(*columns, strict=True) if columns else [()] * count


def json_lines(run: Run) -> bytes:
    """An object for each row."""
    names = (json.dumps(name, ensure_ascii=False).replace("%", "%%") for name in run.columns)
    line = "{" + ", ".join(f"{name}: %s" for name in names) + "}\n"
    rows = rows_of(list(map(_as_json, run.columns.values())), run.rows)
    return "".join(map(line.__mod__, rows)).encode(errors="backslashreplace")


def csv_lines(run: Run) -> bytes:
    """Text is always in quotes, so that empty text differs from None.

    Python's `csv` cannot do that before 3.12, and Arrow's would write the float 1.0 as an int.
    """
    rows = rows_of([map(_as_csv, column) for column in run.columns.values()], run.rows)
    lines = (line or '""' for line in map(",".join, rows))  # Readers pass over an empty line.
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def _as_csv(item: Any) -> str:
    if item is None:
        return ""
    if type(item) in (int, float):
        return repr(item)
    if isinstance(item, bool | list | dict):
        item = json.dumps(_for_json(item), ensure_ascii=False)
    return '"' + as_text(item).replace('"', '""') + '"'


def _as_json(column: Column) -> Iterable[Any]:
    """Each value's JSON."""
    kinds = set(map(type, column))
    if kinds == {str}:
        return map(json.encoder.encode_basestring, column)
    if kinds <= {int, float}:
        return json.dumps(column)[1:-1].split(", ")
    return (json.dumps(_for_json(item), ensure_ascii=False) for item in column)


def _for_json(item: Any) -> Any:
    if isinstance(item := plain(item), dict):
        named = {as_text(name): _for_json(each) for name, each in item.items()}
        if len(named) < len(item):
            raise UserError(f"JSON cannot hold {item!r:.100}: two of its keys are the same text")
        return named
    if isinstance(item, list | tuple):
        return list(map(_for_json, item))
    return item if item is None or isinstance(item, str | int | float) else as_text(item)
