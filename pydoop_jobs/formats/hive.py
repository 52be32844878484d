"""Hive's folders, such as `year=2020`, each of which gives the rows inside it one column."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from pydoop_jobs.formats.cell_values import as_text

NULL = "__HIVE_DEFAULT_PARTITION__"
FOLDER = re.compile(r"([^=._][^=]*)=(.*)", re.DOTALL)
ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
# A month may have a zero before it. A longer number that has one is a code, such as a postcode.
WHOLE_NUMBER = re.compile(r"0[0-9]?|-?[1-9][0-9]{0,17}")
Partition = Mapping[str, str | int | None]


def text_of(value: Any) -> str:
    """A value as a folder's name has it, before any escapes."""
    return str(value).lower() if isinstance(value, bool) else as_text(value)


def folder_of(column: str, value: Any) -> str:
    """As in Hive, empty text is null too."""
    text = NULL if value is None or value == "" else text_of(value)
    return "=".join(ESCAPED.sub(lambda odd: f"%{ord(odd[0]):02X}", each) for each in (column, text))


def is_partition(path: str) -> bool:
    """Whether a folder's last name is one of these."""
    return FOLDER.fullmatch(posixpath.basename(path)) is not None


def columns_in(folders: str) -> dict[str, str | None]:
    """What the folders in a path say, as text."""
    found = filter(None, map(FOLDER.fullmatch, folders.split("/")))
    return {unquote(each[1]): None if each[2] == NULL else unquote(each[2]) for each in found}


def partitions_of(folders: Iterable[str], as_text: Iterable[str] = ()) -> dict[str, Partition]:
    """Each folder's columns, with None for those that only others have.

    A column of whole numbers is of ints, as for Spark and Arrow, unless `as_text` names it.
    """
    texts = {folder: columns_in(folder) for folder in folders}
    names = dict.fromkeys(name for each in texts.values() for name in each)
    numbers = set()
    for name in names.keys() - set(as_text):
        distinct = {text for each in texts.values() if (text := each.get(name)) is not None}
        are_numbers = all(map(WHOLE_NUMBER.fullmatch, distinct))
        if are_numbers and len(set(map(int, distinct))) == len(distinct):
            numbers.add(name)

    def value(name: str, text: str | None) -> str | int | None:
        return int(text) if text and name in numbers else text

    return {
        folder: {name: value(name, each.get(name)) for name in names}
        for folder, each in texts.items()
    }
