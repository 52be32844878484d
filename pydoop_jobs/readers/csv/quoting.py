"""Where the rows of CSV end, and whether their quotation marks follow RFC 4180.

A quotation mark opens a field only at the field's start. Anywhere else it is a plain letter.
"""

import csv
import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hdfs_tools import text
from pydoop_jobs.formats.lazy import arrays, np, pa, pc

HIVES_SEPARATOR = "\x01"
TURN_OFF = "If the file's quotation marks are plain letters, give Csv(quoting=False)"
UNCLOSED = f"a quotation mark opens a field and none closes it. {TURN_OFF}"
GOES_ON = f"a field goes on after the quotation mark that closes it. {TURN_OFF}"
BACKSLASH = (
    'a quotation mark inside a field is written \\", and CSV writes it "". '
    "Spark does so when it is given escape='\"'"
)


class Dialect(NamedTuple):
    """How a CSV file writes its fields: the separator, and whether quotes enclose cells."""

    separator: str
    has_quoting: bool
    is_spaced: bool = False  # Whether a space follows each separator.

    def rows(self, lines: Iterable[str]) -> Any:
        """Return Python's `csv.reader` over some lines. It does not report broken quoting."""
        csv.field_size_limit(2 * text.MAX_RECORD)
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.is_spaced,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
        )

    def is_well_quoted(self, data: bytes) -> bool:
        """Return whether a block of CSV lines has valid quoting, and does not end inside quotes."""
        if not self.has_quoting or b'"' not in data:
            return True
        if not self.is_spaced:
            data = _around_quotes(data)
        # Arrow's engine of patterns takes one step a byte, and Python's several for each field.
        lines = arrays.strings(data, np.array([0, len(data)])).view(pa.binary())
        pattern = rf"^(?:{_field(self, possessive='')}[{_between(self)}\r\n])*$"
        return pc.match_substring_regex(lines, pattern).true_count == 1

    def fault(self, row: str) -> str | None:
        """Return a message on how a row's quoting is broken, or None if the quoting is valid."""
        if not self.has_quoting or '"' not in row or _well_quoted_row(self).fullmatch(row):
            return None
        if '\\"' in row:
            return BACKSLASH
        return GOES_ON if self.end_of_rows(f"{row}\n".encode()) else UNCLOSED

    def well_quoted_length(self, data: bytes) -> int:
        """Return the length of some whole rows with valid quoting that start a block of CSV lines.

        That is usually all of the block, or all but its last row, and is 0 if the guess fails.
        """
        if not self.has_quoting or b'"' not in data:
            return len(data)
        # A line usually starts a row if an even number of quotation marks come before it.
        start, quotes = len(data), int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"')))
        while quotes % 2:
            earlier = data.rfind(b"\n", 0, data.rfind(b'"', 0, start)) + 1
            quotes -= data.count(b'"', earlier, start)
            start = earlier
        return start if self.is_well_quoted(data[:start]) else 0

    def end_of_rows(self, data: bytes, start: int = 0, width: int | None = None) -> int:
        """Return the offset at which the last complete CSV row ends, reading from `start`.

        With `width`, it stops before the first row that has another number of fields.
        """
        found = _rows(self, width).match(data, start)
        assert found
        return found.end()


def _around_quotes(data: bytes) -> bytes:
    """Return only the quotation marks of some CSV, their neighbours, and the last byte.

    Those alone decide whether the quoting is valid, and they are usually a small share.
    """
    letters = np.frombuffer(data, np.uint8)
    is_quote = letters == ord('"')
    is_kept = is_quote.copy()
    is_kept[1:] |= is_quote[:-1]
    is_kept[:-1] |= is_quote[1:]
    is_kept[-1] = True
    return bytes(letters[is_kept].data)


def _between(dialect: Dialect) -> str:
    return rf"\x{ord(dialect.separator):02x}"


def _field(dialect: Dialect, possessive: str = "+", after_quotes: str = "") -> str:
    """Return a regular expression for one CSV field. `possessive` must be "" for Arrow's engine."""
    ends, spaces = rf"{_between(dialect)}\r\n", " " * dialect.is_spaced
    quoted = rf'"(?:[^"]+{possessive}|"")*{possessive}"{after_quotes}'
    bare = rf'[^"{spaces}{ends}][^{ends}]*{possessive}'
    return f"{spaces and ' *' + possessive}(?:{quoted}|{bare}|)"


@functools.cache
def _well_quoted_row(dialect: Dialect) -> re.Pattern[str]:
    field = _field(dialect)
    return re.compile(f"{field}(?:{_between(dialect)}{field})*+")


@functools.cache
def _rows(dialect: Dialect, width: int | None) -> re.Pattern[bytes]:
    field = _field(dialect, after_quotes=rf"[^{_between(dialect)}\r\n]*+")
    more = "*+" if width is None else f"{{{width - 1}}}"
    return re.compile(rf"(?:{field}(?:{_between(dialect)}{field}){more}[\r\n]++)*+".encode())
