"""Pairs as named columns. A tuple fills several, and a dict's keys name theirs.

Pairs of one shape are taken apart together, which is many times quicker than one at a time.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from pydoop_jobs.formats.cell_values import SIMPLE, plain

Column = Sequence[Any]
Path = tuple[str | int, ...]  # "key" or "value", and then places in tuples or names in dicts.
NEED_NO_CHANGE = SIMPLE | {bytes, date, datetime}


class Run(NamedTuple):
    """Some neighbouring pairs that have the same columns."""

    rows: int
    columns: Mapping[str, Column]
    paths: Mapping[str, Path] = {}  # Where each column stands in a pair.

    def column(self, name: str) -> Column:
        """One that it lacks is all None."""
        return self.columns.get(name) or [None] * self.rows


class _Field(NamedTuple):
    path: Path
    name: str
    is_named: bool  # Whether it is the job that gave that name.
    column: Column


class _MixedShapes(Exception):
    """The items do not all have the same fields."""


def runs_of(pairs: Sequence[tuple[Any, Any]], names: Sequence[str]) -> Iterator[Run]:
    """The pairs in order. `names` are for the fields that no dict names."""
    try:
        keys, values = _transposed(pairs, range(2))
        fields = [*_fields(keys, ("key",)), *_fields(values, ("value",))]
    except _MixedShapes:
        middle = len(pairs) // 2
        yield from runs_of(pairs[:middle], names)
        yield from runs_of(pairs[middle:], names)
        return
    columns: dict[str, Column] = {}
    paths = {}
    named = {field.name for field in fields if field.is_named}
    unused = (name for name in names if name not in named)
    for field in fields:
        name = field.name if field.is_named else next(unused, field.name)
        while name in columns:
            name += "_"
        columns[name] = field.column
        paths[name] = field.path
    yield Run(len(pairs), columns, paths)


def joined(runs: Iterable[Run]) -> Run:
    """A row has None in the columns that it lacks."""
    columns: dict[str, list[Any]] = {}
    paths: dict[str, Path] = {}
    rows = 0
    for run in runs:
        for name, column in run.columns.items():
            whole = columns.setdefault(name, [])
            whole += [None] * (rows - len(whole))
            whole += column
        paths |= run.paths
        rows += run.rows
    for whole in columns.values():
        whole += [None] * (rows - len(whole))
    return Run(rows, dict(columns), paths)


def pairs_of(run: Run) -> list[tuple[Any, Any]]:
    """The reverse of `runs_of`, with a tuple for a named tuple and a dict for a dataclass."""

    def items(names: list[str], depth: int) -> Iterable[Any]:
        if len(names) == 1 and len(run.paths[names[0]]) == depth:
            return run.column(names[0])
        if not names:
            return [None] * run.rows
        inner: dict[Any, list[str]] = {}
        for name in names:
            inner.setdefault(next(iter(run.paths[name][depth:]), None), []).append(name)
        if None in inner or len(set(map(type, inner))) > 1:  # The pairs had several shapes.
            return _as_dicts(names, map(run.column, names))
        if isinstance(next(iter(inner)), int):
            return zip(*(items(inner[place], depth + 1) for place in sorted(inner)), strict=True)
        return _as_dicts(list(inner), (items(each, depth + 1) for each in inner.values()))

    keys, values = (
        items([name for name, path in run.paths.items() if path[0] == role], 1)
        for role in ("key", "value")
    )
    return list(zip(keys, values, strict=True))


def _as_dicts(names: list[str], columns: Iterable[Iterable[Any]]) -> Iterable[dict[str, Any]]:
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _transposed(items: Column, places: Sequence[Any]) -> list[Column]:
    return [list(map(itemgetter(place), items)) for place in places]


def _only(shapes: set[Any]) -> Any:
    if len(shapes) > 1:
        raise _MixedShapes
    return shapes.pop()


def _cells(items: Column) -> Column:
    return items if set(map(type, items)) <= NEED_NO_CHANGE else list(map(plain, items))


def _fields(items: Column, path: Path) -> list[_Field]:
    kinds, role = set(map(type, items)), "_".join(map(str, path))
    if role == "value" and type(None) in kinds:  # Such a pair is its key alone.
        _only(kinds)
        return []
    if kinds <= NEED_NO_CHANGE:
        return [_Field(path, role, False, items)]
    kind = _only(kinds)
    if hasattr(kind, "index") and hasattr(kind, "to_dict"):  # A pandas Series may name its items.
        return _fields(list(map(plain, items)), path)
    if names := _attribute_names(kind):
        places: Sequence[str | int] = range(1, len(names) + 1) if issubclass(kind, tuple) else names
        return [
            _Field((*path, place), name, True, _cells(list(map(attrgetter(name), items))))
            for place, name in zip(places, names, strict=True)
        ]
    if issubclass(kind, dict):
        names = _only(set(map(tuple, items)))
        if all(isinstance(name, str) for name in names):
            columns = zip(names, map(_cells, _transposed(items, names)), strict=True)
            return [_Field((*path, name), name, True, column) for name, column in columns]
    if issubclass(kind, tuple):
        columns_by_place = _transposed(items, range(_only(set(map(len, items)))))
        return [
            field
            for number, column in enumerate(columns_by_place, 1)
            for field in _fields(column, (*path, number))
        ]
    return [_Field(path, role, False, _cells(items))]


def _attribute_names(kind: type) -> Sequence[str]:
    """The fields of a dataclass or a named tuple."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()
