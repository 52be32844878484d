"""Looks up one key in a result. It uses the `_order` files if it can, and else reads all."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file
from pydoop_jobs.formats import keys, ordering
from pydoop_jobs.formats.parts import plain_lines, task_of
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.results.keys import KeyFields


def _seeking(result: ResultFolder) -> ordering.Seeking:
    said = result.metadata.seeking
    is_ordered = bool(said and result.ordered_parts()) and not result.table
    return ordering.Seeking(
        is_ordered and all(each.is_by_own_keys for each in said),
        all(each.are_simple for each in said),
    )


def _spans(result: ResultFolder, key: Any) -> Iterator[tuple[SourceFile, ordering.Span]]:
    code = keys.encode_any(key)
    for order, part in result.ordered_parts():
        read = functools.partial(result.hdfs.read, order.path)
        yield part, ordering.span_of(code, read, order.size)


def values_of(result: ResultFolder, key: Any) -> list[Any]:
    """Return the values of the pairs whose key equals this one."""
    pairs: Iterable[tuple[Any, Any]]
    if _seeking(result).is_by_own_keys and result.typed_files():
        spans = _spans(result, key)
        pairs = (pair for part, span in spans for pair in result.pairs_of(task_of(part), span))
    else:
        pairs = result.pairs()
    return [value for found, value in pairs if _is_equal(found, key)]


def _is_equal(one: Any, other: Any) -> bool:
    with contextlib.suppress(ValueError):  # A reducer may emit an array as its key.
        return bool(one == other)
    return False


def lines_of(result: ResultFolder, key: str) -> Iterator[bytes]:
    """Yield the lines of a result whose key, or one field of whose key, is printed as `key`."""
    printed = key.encode(errors="surrogateescape")
    starts = (printed + result.manifest.separator.encode(), printed + b"\n")
    if not all(_seeking(result)) or "\\" in key:  # That may stand for a line end.
        fields, word = KeyFields(result), re.split(rb"[, ]", printed)[0]
        lines = (line for line in as_file(result.pieces()) if word in line)
        yield from (line for line in lines if line.startswith(starts) or fields.has(line, key))
        return
    read = set()
    for candidate in _printed_as(key):
        for part, span in _spans(result, candidate):
            place = span.lines[0]
            for line in plain_lines(part, *span.lines):
                if line.startswith(starts) and (part.path, place) not in read:
                    read.add((part.path, place))
                    yield line
                place += len(line)


def _printed_as(text: str) -> Iterator[Any]:
    """Yield every key that is printed as `text`: a number, a truth value, or the text itself."""
    for parse in (int, float, ("False", "True").index):
        with contextlib.suppress(ValueError):
            if (number := parse(text)) == number:
                yield number
                break
    yield text
