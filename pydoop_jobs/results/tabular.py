"""A result's pairs as rows. A tuple fills several columns, and a dict's keys name theirs."""

import csv
import io
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, is_dataclass
from typing import IO, Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.formats.printing import StandsForText, in_full
from pydoop_jobs.formats.text_marks import marked

pq = LazyModule("pyarrow.parquet")

Row = dict[str, Any]
BATCH = 1 << 16


def _fields(item: Any, role: str) -> Iterator[tuple[str, bool, Any]]:
    """Each field with its name, and whether it is the job that gave that name."""
    if hasattr(item, "_asdict") or (is_dataclass(item) and not isinstance(item, type)):
        item = item._asdict() if hasattr(item, "_asdict") else asdict(item)
    if isinstance(item, dict) and all(isinstance(name, str) for name in item):
        yield from ((name, True, value) for name, value in item.items())
    elif isinstance(item, tuple):
        for number, each in enumerate(item, 1):
            yield from _fields(each, f"{role}_{number}")
    elif item is not None or role != "value":
        yield role, False, _plain(item)


def _plain(item: Any) -> Any:
    if isinstance(item, StandsForText):
        return str(item)
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    return item.tolist() if hasattr(item, "tolist") else item


def row_of(key: Any, value: Any, columns: Sequence[str]) -> Row:
    row: Row = {}
    names = iter(columns)
    for name, is_named, field in [*_fields(key, "key"), *_fields(value, "value")]:
        name = name if is_named else next(names, name)
        while name in row:
            name += "_"
        row[name] = field
    return row


class Table:
    def __init__(
        self, pairs: Callable[[], Iterable[tuple[Any, Any]]], columns: Sequence[str]
    ) -> None:
        """`pairs` may be called twice, since any row may bring another column."""
        self.pairs, self.columns = pairs, columns

    def rows(self) -> Iterator[Row]:
        return (row_of(key, value, self.columns) for key, value in self.pairs())

    def write_csv(self, file: IO[bytes]) -> None:
        names = list(dict.fromkeys(itertools.chain.from_iterable(self.rows()))) or self._empty()
        writer = csv.writer(text := io.TextIOWrapper(file, "utf-8", "backslashreplace", newline=""))
        writer.writerow(map(_cell, names))
        writer.writerows([_cell(row.get(name)) for name in names] for row in self.rows())
        text.detach()

    def write_json_lines(self, file: IO[bytes]) -> None:
        for row in self.rows():
            line = json.dumps(_for_json(row), ensure_ascii=False)
            file.write(line.encode(errors="backslashreplace") + b"\n")

    def write_parquet(self, file: IO[bytes]) -> None:
        with pq.ParquetWriter(file, schema := self._schema()) as writer:
            for batch in self._batches(schema):
                writer.write_table(batch)

    def to_arrow(self) -> Any:
        schema = self._schema()
        return pa.concat_tables([schema.empty_table(), *self._batches(schema)])

    def _empty(self) -> list[str]:
        return list(self.columns) or ["key", "value"]

    def _runs(self) -> Iterator[list[Row]]:
        rows = self.rows()
        return iter(lambda: list(itertools.islice(rows, BATCH)), [])

    def _schema(self) -> Any:
        """A column whose values fit no one type is text."""
        types: dict[str, Any] = {}
        for rows in self._runs():
            for name in dict.fromkeys(itertools.chain.from_iterable(rows)):
                try:
                    found = pa.array([row.get(name) for row in rows]).type
                    both = [pa.schema([(name, kind)]) for kind in (types.get(name, found), found)]
                    types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
                except (pa.ArrowException, OverflowError, UnicodeError):
                    types[name] = pa.string()
        return pa.schema(types or dict.fromkeys(self._empty(), pa.null()))

    def _batches(self, schema: Any) -> Iterator[Any]:
        for rows in self._runs():
            cells = {name: [row.get(name) for row in rows] for name in schema.names}
            for name in (field.name for field in schema if field.type == pa.string()):
                cells[name] = [cell if cell is None else _text(cell) for cell in cells[name]]
            try:
                yield pa.table(cells, schema)
            except pa.ArrowException as failure:
                raise UserError(f"the result does not fit in a table: {failure}") from None


def _text(item: Any) -> str:
    text = item.decode(errors="backslashreplace") if isinstance(item, bytes) else in_full(item)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _cell(item: Any) -> Any:
    return item if item is None or type(item) in (int, float) else marked(_text(item))


def _for_json(item: Any) -> Any:
    if isinstance(item := _plain(item), dict):
        return {_text(name): _for_json(each) for name, each in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_for_json, item))
    if isinstance(item, float):
        return item if math.isfinite(item) else None
    return item if item is None or isinstance(item, str | int) else _text(item)
