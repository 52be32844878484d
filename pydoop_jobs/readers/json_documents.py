"""Reads the objects of a JSON file that is not laid out as one to a line, a few at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hdfs_tools.errors import BadInput
from hdfs_tools.text import MAX_RECORD, TOO_LONG, Chunk
from pydoop_jobs.readers.base import Source

ARRAY = re.compile(r"\s*\[(?:\s*[{\]]|[ \t\r]*\n)")
SPACE = re.compile(r"[ \t\r\n]*")
ITEMS_AT_ONCE = 500
TOO_LARGE = f'{TOO_LONG}. If it holds an array of rows, name its key: JsonLines(array="data")'


def is_document(start: bytes) -> bool:
    """Return whether a file's first bytes show one JSON document, and not a value on each line."""
    # The bytes that JSON gives a meaning are the same in any encoding, but for zeros and a mark.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin-1").lstrip()
    if not text.startswith("{"):
        return ARRAY.match(text) is not None
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(text)
    except json.JSONDecodeError as mistake:  # The start may end inside the object, on any line.
        return "\n" not in text[mistake.pos :] and "\n" in text[: mistake.pos].rstrip()
    except (RecursionError, ValueError):
        return False
    return "\n" in text[:end]


class _Text:
    """A cursor over a JSON file's text, which holds little more than the value being parsed."""

    def __init__(self, name: str, chunks: Iterable[Chunk]) -> None:
        self.name, self.chunks = name, iter(chunks)
        self.text, self.place, self.line, self.column = "", 0, 1, 1
        self.decoder = json.JSONDecoder()

    def _read_on(self) -> bool:
        """Double the buffered text by reading more, and return False at the end of the file."""
        rest, more = self.text[self.place :], list[str]()
        if len(rest) > MAX_RECORD:
            raise self.refusal(TOO_LARGE)
        while sum(map(len, more)) <= len(rest) and (chunk := next(self.chunks, None)):
            if chunk.faults:
                raise chunk.faults[0]
            more.append(chunk.data.decode())
        self.text, self.place = "".join([rest, *more]), 0
        return bool(more)

    def _move_to(self, place: int) -> None:
        if (line_end := self.text.rfind("\n", self.place, place)) < 0:
            self.column += place - self.place
        else:
            self.line += self.text.count("\n", self.place, place)
            self.column = place - line_end
        self.place = place

    def refusal(self, cause: str) -> BadInput:
        """Return an input error that names the file, the cursor's line and the cause."""
        return BadInput(self.name, self.line, cause)

    def next_letter(self) -> str:
        """Move past any space, and return the letter that follows, which is empty at the end."""
        while True:
            self._move_to(SPACE.match(self.text, self.place).end())  # type: ignore[union-attr]
            if self.place < len(self.text) or not self._read_on():
                return self.text[self.place : self.place + 1]

    def take(self, letters: str, inside: str) -> str:
        """Consume and return the next character. Raise an input error unless it is in `letters`."""
        if not (letter := self.next_letter()) or letter not in letters:
            found = f"has {letter!r}" if letter else "ends"
            raise self.refusal(f"the JSON {inside} {found} where {' or '.join(letters)} belongs")
        self._move_to(self.place + 1)
        return letter

    def members(self, brackets: str, inside: str) -> Iterator[None]:
        """Step through a JSON array or object, yielding each time the cursor is at a new member."""
        opening, closing = brackets[0], brackets[1]
        self.take(opening, inside)
        if has_ended := self.next_letter() == closing:
            self.take(closing, inside)
        while not has_ended:
            self.next_letter()
            yield
            has_ended = self.take(f",{closing}", inside) == closing

    def value(self) -> Any:
        """Parse and return the JSON value at the current position."""
        self.next_letter()
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.place)
            except json.JSONDecodeError as mistake:
                # A chunk ends after a line or a comma, so it cuts no value but text and containers.
                goes_on = (
                    mistake.msg.startswith("Unterminated") or not self.text[mistake.pos :].strip()
                )
                offset = mistake.pos - self.place
                if not goes_on or not self._read_on():
                    self._move_to(min(self.place + offset, len(self.text)))
                    cause = f"in column {self.column}, this is not JSON ({mistake.msg})"
                    raise self.refusal(cause) from None
            except (RecursionError, ValueError) as failure:
                raise self.refusal(f"this cannot be read ({failure})") from None
            else:
                self._move_to(end)
                return value


def _items_of_array(text: _Text) -> Iterator[tuple[int, Any]]:
    for _ in text.members("[]", "array"):
        yield text.line, text.value()


def _items_under(key: str, text: _Text) -> Iterator[tuple[int, Any]]:
    keys = []
    for _ in text.members("{}", "object"):
        keys.append(text.value())
        text.take(":", "object")
        if keys[-1] == key:
            yield from _items_of_array(text)
        else:
            text.value()
    if key not in keys:
        raise text.refusal(f"the object has no key {key!r}, only {keys!r:.200}")


def _items(text: _Text, key: str | None) -> Iterator[tuple[int, Any]]:
    """Yield each row of a JSON file with its line number: an array's items, or top-level values."""
    if key is None and text.next_letter() == "[":
        yield from _items_of_array(text)
        if text.next_letter():
            raise text.refusal("more follows the JSON array that starts the file")
    while text.next_letter():
        yield from [(text.line, text.value())] if key is None else _items_under(key, text)


def batches(source: Source, key: str | None) -> Iterator[list[Any]]:
    """Yield the objects of a JSON file in lists. With `key`, they are in the array under that key.

    An item that is no object is a bad record. After bad JSON, nothing more can be read.
    """
    items = _items(_Text(source.name, source.verbatim_chunks(breaks_lines=True)), key)
    while some := list(itertools.islice(items, ITEMS_AT_ONCE)):
        for line, item in some:
            if not isinstance(item, dict):
                source.reject(line, "each item must be a JSON object, in braces", json.dumps(item))
        source.line_of = [line for line, item in some if isinstance(item, dict)].__getitem__
        yield [item for _, item in some if isinstance(item, dict)]
