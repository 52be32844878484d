"""Turns pairs into named columns, and back. A tuple fills several, and a dict's keys name theirs.

Pairs of one shape are taken apart together, which is many times quicker than one at a time.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.tables.values import SCALARS, Map, plain, plain_column

Column = Sequence[Any]
Path = Sequence[str | int]  # "key" or "value", and then places in tuples or names in dicts.
MAX_COLUMNS = 2000


class Run(NamedTuple):
    """A batch of consecutive output pairs with the same shape, stored as named columns."""

    rows: int
    columns: Mapping[str, Column]
    paths: Mapping[str, Path] = {}  # Where each column stands in a pair.

    def column(self, name: str) -> Column:
        """Return a column's values, or a None for each row if this batch has no such column."""
        return self.columns.get(name) or [None] * self.rows

    def row(self, index: int) -> dict[str, Any]:
        """Return one row as a dict."""
        return {name: values[index] for name, values in self.columns.items()}

    def take(self, indices: Sequence[int]) -> "Run":
        """Return a new batch with only the rows at these indices."""
        columns = {name: [values[at] for at in indices] for name, values in self.columns.items()}
        return Run(len(indices), columns, self.paths)


class _Field(NamedTuple):
    path: Path
    name: str
    is_named: bool  # Whether the job gave that name, as a dict's key or an attribute.
    column: Column


class _MixedShapes(Exception):
    """The items do not all have the same fields."""


def too_many_columns() -> UserError:
    """Return the error for a table, or a dict inside a cell, that is wider than the limit."""
    return UserError(
        f"a table may have {MAX_COLUMNS:,} columns, and each key of a dict makes one. If the keys "
        "are data, such as words, emit Counter(the_dict), which is one column of maps."
    )


def runs_of(pairs: Sequence[tuple[Any, Any]], names: Sequence[str]) -> Iterator[Run]:
    """Convert pairs to batches of named columns, starting a new batch where their shape changes.

    A tuple fills several columns, and a dict's keys name theirs. `names` are for the other columns.
    """
    try:
        keys, values = _transposed(pairs, range(2))
        key_fields, value_fields = _fields(keys, ("key",)), _fields(values, ("value",))
    except _MixedShapes:
        middle = len(pairs) // 2
        yield from runs_of(pairs[:middle], names)
        yield from runs_of(pairs[middle:], names)
        return
    is_row_alone = any(field.is_named for field in value_fields) and all(k is None for k in keys)
    fields = value_fields if is_row_alone else [*key_fields, *value_fields]
    columns: dict[str, Column] = {}
    paths = {}
    named = {field.name for field in fields if field.is_named}
    unused = (name for name in names if name not in named)
    for field in fields:
        name = field.name if field.is_named else next(unused, field.name)
        while name in columns or (name in named and not field.is_named):
            name += "_"
        columns[name] = field.column
        paths[name] = field.path
    yield Run(len(pairs), columns, paths)


def joined(runs: Iterable[Run]) -> Run:
    """Join batches of columns into one, in which a row has None in any column that it lacked."""
    columns: dict[str, list[Any]] = {}
    paths: dict[str, Path] = {}
    rows = 0
    for run in runs:
        paths = common_paths([paths, run.paths])
        for name, column in run.columns.items():
            whole = columns.setdefault(name, [])
            whole += [None] * (rows - len(whole))
            whole += column
        rows += run.rows
    for whole in columns.values():
        whole += [None] * (rows - len(whole))
    return Run(rows, dict(columns), paths)


def common_paths(all_paths: Iterable[Mapping[str, Path]]) -> dict[str, Path]:
    """Merge several maps from a column's name to its place in a key or a value.

    It refuses too many columns, and a column that is part of one pair's key and another's value.
    """
    common: dict[str, Path] = {}
    for paths in all_paths:
        for name in paths.keys() & common.keys():
            if paths[name][0] != common[name][0] and paths[name][-1] != common[name][-1]:
                raise UserError(
                    f"the column {name} would hold a part of some keys and a part of other "
                    "values: emit pairs of one shape, or dicts that name their fields"
                )
        common |= paths
        if len(common) > MAX_COLUMNS:
            raise too_many_columns()
    return common


def ordered_names(found: Iterable[str], declared: Sequence[str]) -> list[str]:
    """Return the names of a table's columns, with those that the job declared in its order."""
    in_order = iter(declared)
    return [
        next(in_order) if name in declared else name for name in dict.fromkeys([*found, *declared])
    ]


def refuse_misspelt(found: Collection[str], declared: Sequence[str]) -> None:
    """Raise UserError if a declared column is in no row while an undeclared column is."""
    missing = [name for name in declared if name not in found]
    others = [name for name in found if name not in declared]
    if missing and others:
        raise UserError(
            f"Job(columns=...) names {missing[0]}, which no row has, and not "
            f"{', '.join(others[:10])}, which rows have: correct the spelling, or name all the "
            "columns"
        )


def pairs_of(run: Run) -> list[tuple[Any, Any]]:
    """Rebuild `(key, value)` pairs from a batch of columns, undoing `runs_of`.

    A named tuple comes back as a tuple, and a dataclass as a dict.
    """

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


def _fields(items: Column, path: Path) -> list[_Field]:
    kinds, role = set(map(type, items)), "_".join(map(str, path))
    if role == "value" and type(None) in kinds:  # Such a pair is its key alone.
        _only(kinds)
        return []
    if kinds <= SCALARS:
        return [_Field(path, role, False, items)]
    if not any(map(_has_fields, kinds)):
        return [_Field(path, role, False, plain_column(items))]
    kind = _only(kinds)
    if hasattr(kind, "index") and hasattr(kind, "to_dict"):  # A pandas Series may name its items.
        return _fields(list(map(plain, items)), path)
    if names := _attribute_names(kind):
        places: Sequence[str | int] = range(1, len(names) + 1) if issubclass(kind, tuple) else names
        return [
            _Field((*path, place), name, True, plain_column(list(map(attrgetter(name), items))))
            for place, name in zip(places, names, strict=True)
        ]
    if issubclass(kind, dict):
        shapes = set(map(tuple, items))
        if any(all(isinstance(name, str) for name in shape) for shape in shapes):
            names = _only(shapes)
            columns = zip(names, map(plain_column, _transposed(items, names)), strict=True)
            return [_Field((*path, name), name, True, column) for name, column in columns]
    if issubclass(kind, tuple):
        columns_by_place = _transposed(items, range(_only(set(map(len, items)))))
        return [
            field
            for number, column in enumerate(columns_by_place, 1)
            for field in _fields(column, (*path, number))
        ]
    return [_Field(path, role, False, plain_column(items))]


def _has_fields(kind: type) -> bool:
    """Return whether an object of a class may fill several columns."""
    is_container = issubclass(kind, tuple | dict) and not issubclass(kind, Map | Counter)
    return is_container or dataclasses.is_dataclass(kind) or hasattr(kind, "to_dict")


def _attribute_names(kind: type) -> Sequence[str]:
    """Return the fields of a dataclass or a named tuple."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()
