"""Prints a pair as a line of a result, or as editable text that can be read back with its types."""

import binascii
import contextlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

from pydoop_jobs.formats import unpickling
from pydoop_jobs.formats.lazy import native

Printer = Callable[[Any, Any], bytes]
PICKLED = "pickle:"
LITERAL_STARTS = frozenset("0123456789+-.'\"([{bBrRuUTFNs \t")


class StandsForText:
    """The base of compact values, such as packed locations, that are shown as their `str`."""

    def __repr__(self) -> str:
        return repr(str(self))


def print_pair(key: Any, value: Any, separator: str = "\t") -> bytes:
    """Return a pair as the line `key<TAB>value`, or as the key alone if the value is None."""
    return native.print_pair(key, value, separator.encode(), rarer_field)


def rarer_field(item: Any) -> str:
    """Return the text for a key or value that the C++ does not print, such as a set or an array."""
    if isinstance(item, set | frozenset):  # Their own order changes from run to run.
        return "{" + ", ".join(sorted(map(repr, item))) + "}"
    return item.decode("utf-8", "backslashreplace") if isinstance(item, bytes) else in_full(item)


def in_full(item: Any, show: Callable[[Any], str] = str) -> str:
    """Return an item as text, with nothing left out.

    NumPy, pandas and Arrow leave out the middle of what is long, and round what is left.
    """
    if type(item) in (str, int, float):
        return show(item)
    if hasattr(item, "to_pylist"):
        return show(item.to_pylist())
    shown = show(item)
    if "..." not in shown and "array(" not in shown and not getattr(item, "shape", None):
        return shown
    with contextlib.ExitStack() as options:
        if numpy := sys.modules.get("numpy"):
            whole = {"threshold": sys.maxsize, "linewidth": sys.maxsize, "floatmode": "unique"}
            options.enter_context(numpy.printoptions(**whole))
        if pandas := sys.modules.get("pandas"):
            for limit in ("max_rows", "max_columns", "max_colwidth", "max_seq_items"):
                options.enter_context(pandas.option_context(f"display.{limit}", None))
            options.enter_context(pandas.option_context("display.float_format", float.__repr__))
        return show(item)


def print_editable(key: Any, value: Any) -> bytes:
    """Return a pair as a line that people can edit, and that can be read back with its types."""
    return f"{editable(key)}\t{editable(value)}\n".encode()


def editable(item: Any) -> str:
    """Return a key or a value as editable text.

    A string is quoted only if it looks like another type.
    """
    item = str(item) if isinstance(item, StandsForText) else item
    if type(item) is str and item.isprintable() and item == item.strip() and item:
        bare = not item.startswith(PICKLED) and read_editable(item) is item
        return item if bare else repr(item)
    if _is_literal(item):
        return repr(item)
    return PICKLED + binascii.b2a_base64(pickle.dumps(item), newline=False).decode()


def _is_literal(item: Any) -> bool:
    if type(item) in (tuple, list, set):
        return all(map(_is_literal, item))
    if type(item) is dict:
        return all(map(_is_literal, item.items()))
    finite = type(item) is float and item - item == 0
    plain = item is None or type(item) in (str, bytes, int, bool)
    return finite or plain or isinstance(item, StandsForText)


def read_editable(field: str) -> Any:
    """Return the key or value that `editable` wrote as this text."""
    if field.startswith(PICKLED):
        return unpickling.load(binascii.a2b_base64(field.removeprefix(PICKLED)))
    words = field.isalpha() and field not in ("True", "False", "None")
    location = field[:1].isdigit() and ":" in field
    if words or location or field[:1] not in LITERAL_STARTS:
        return field
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(field)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return field
