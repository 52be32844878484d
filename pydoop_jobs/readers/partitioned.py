"""Lets the table readers take columns from Hive's folders such as `year=2020`, and filter them."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import Reader, Source
from pydoop_jobs.tables import hive

PARSERS: dict[Any, Callable[[str], Any]] = {
    bool: lambda text: {"true": True, "false": False}[text.lower()],
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedReader(Reader):
    """Reads the folders such as `year=2020` inside an input, and gives each row those columns.

    `where` has a value, or a list of them, for some of those columns. No other folder is opened.
    """

    columns: Sequence[str] | None = None
    types: Mapping[str, Any] = field(default_factory=dict)
    where: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_list(type(self).__name__, "columns", self.columns)
        if not isinstance(self.where, Mapping):
            raise TypeError('where takes a dict, as in where={"year": 2020}')

    def enters(self, folder: str) -> bool | None:
        columns = hive.columns_in(folder)
        return self._is_wanted(columns) if columns else None

    def _is_wanted(self, columns: Mapping[str, str | None]) -> bool:
        names = self.where.keys() & columns.keys()
        return all(_is_among(columns[name], self.where[name]) for name in names)

    def chosen(self, files: Sequence[SourceFile]) -> Sequence[SourceFile]:
        if not self.where:
            return files
        found = [(file, hive.columns_in(_folder(file))) for file in files]
        for file, columns in found:
            for name in self.where.keys() - columns.keys():
                cause = f"where= chooses among partitions, and this is in no folder {name}=..."
                raise BadInput(file.name, 0, cause)
        if wanted := [file for file, columns in found if self._is_wanted(columns)]:
            return wanted
        raise UserError(f"the input has no partition with files where {dict(self.where)}")

    def partitions(self, files: Sequence[SourceFile]) -> Mapping[str, hive.Partition]:
        folders = {file.name: _folder(file) for file in files}
        as_text = set(self._kept_as_text(folders.values()))
        # A column's type must not depend on which of its folders are read.
        found = hive.partitions_of(
            [*dict.fromkeys(folders.values()), *_siblings(files, as_text)], as_text
        )
        return {name: found[folder] for name, folder in folders.items()}

    def _kept_as_text(self, folders: Iterable[str]) -> Iterable[str]:
        return self.types

    def from_folders(self, source: Source) -> dict[str, Any]:
        """Return the columns that a file's folders give its rows, with their types."""
        values: dict[str, Any] = {}
        for name, text in source.piece.partition.items():
            if self.columns is not None and name not in self.columns:
                continue
            kind = self.types.get(name)
            try:
                values[name] = PARSERS.get(kind, kind)(str(text)) if kind and text else text
            except Exception as failure:
                cause = f"its folder {name}={text} does not fit that column's type ({failure!r})"
                raise BadInput(source.name, 0, cause) from None
        return values

    def require_folders_for_types(self, source: Source) -> None:
        """Raise an error if `types` names a column that does not come from a `name=value` folder.

        Parquet and JSON have types in the file, so only folders' values need converting.
        """
        for name in self.types.keys() - source.piece.partition.keys():
            cause = f"types= is for the columns of partitions, and this is in no folder {name}=..."
            raise BadInput(source.name, 0, cause)


def _folder(file: SourceFile) -> str:
    return posixpath.dirname(file.full_name or file.path)


def _siblings(files: Sequence[SourceFile], as_text: set[str]) -> Iterator[str]:
    """Yield the names of the `name=value` folders that lie beside those of the input's files."""
    levels = set()
    for hdfs, folder in {(file.hdfs, _folder(file)) for file in files}:
        names = folder.split("/")
        for depth, name in enumerate(names):
            if hive.columns_in(name).keys() - as_text:
                levels.add((hdfs, "/".join(names[:depth]) or "/", name.partition("=")[0]))
    for hdfs, parent, column in levels:
        with contextlib.suppress(OSError, UserError):  # The user may not list it.
            paths = [each.path for each in hdfs.children(parent)] if hdfs else os.listdir(parent)
            yield from (x for x in map(posixpath.basename, paths) if x.startswith(f"{column}="))


def _is_among(text: str | None, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple | set | frozenset | range):
        return any(_is_among(text, each) for each in wanted)
    if text is None or wanted is None:
        return text is wanted
    if type(wanted) is int and text.isdecimal():
        return int(text) == wanted
    return (text.lower() if isinstance(wanted, bool) else text) == hive.text_of(wanted)


def require_list(reader: str, argument: str, names: object) -> None:
    """Raise TypeError if an argument is one name, where a list of names is needed."""
    if isinstance(names, str):
        raise TypeError(f"{argument} takes a list, as in {reader}({argument}=[{names!r}])")
