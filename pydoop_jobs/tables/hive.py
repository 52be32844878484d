"""Names and parses Hive's folders, such as `year=2020`, which give their rows a column."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

from hdfs_tools.errors import UserError
from pydoop_jobs.tables.text_cells import cell_text

NULL = "__HIVE_DEFAULT_PARTITION__"
FOLDER = re.compile(r"([^=._][^=]*)=(.*)", re.DOTALL)
ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
# A month may have a zero before it. A longer number that has one is a code, such as a postcode.
WHOLE_NUMBER = re.compile(r"0[0-9]?|-?[1-9][0-9]{0,17}")
LONGEST_NAME = 255
Partition = Mapping[str, str | int | None]


def text_of(value: Any) -> str:
    """Return the text for a value in a partition folder's name, such as `2020`, before escaping."""
    text = cell_text(value)
    return text.rstrip("0").rstrip(".") if isinstance(value, Decimal) and "." in text else text


def folder_of(column: str, value: Any) -> str:
    """Return a partition folder's name such as `year=2020`. Raise UserError for an unfit value."""
    text = NULL if value is None else text_of(value)
    if value is not None and text in ("", NULL):
        raise UserError(
            f"the column {column} has {value!r}, which cannot name a partition, since it would be "
            "read back as None: emit None, or other text"
        )
    folder = "=".join(ESCAPED.sub(lambda odd: f"%{ord(odd[0]):02X}", x) for x in (column, text))
    if len(folder.encode()) > LONGEST_NAME:
        raise UserError(f"{folder:.80}… is too long to name a partition's folder")
    return folder


def is_partition(path: str) -> bool:
    """Return whether the last name in a path is a partition's, such as `year=2020`."""
    return FOLDER.fullmatch(posixpath.basename(path)) is not None


def columns_in(folders: str) -> dict[str, str | None]:
    """Return `{"year": "2020"}` and the like for the `name=value` folders in a path."""
    found = filter(None, map(FOLDER.fullmatch, folders.split("/")))
    return {unquote(each[1]): None if each[2] == NULL else unquote(each[2]) for each in found}


def partitions_of(folders: Iterable[str], as_text: Iterable[str] = ()) -> dict[str, Partition]:
    """Return, for each path, the column values that its `name=value` folders give.

    A column that only other paths have is None. A column of whole numbers gets ints, as for Spark
    and Arrow, unless `as_text` names it.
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
