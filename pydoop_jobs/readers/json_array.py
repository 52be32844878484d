"""The objects in a file that is one JSON array, a few at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hdfs_tools.errors import BadInput
from hdfs_tools.text import MAX_RECORD, TOO_LONG, Chunk
from pydoop_jobs.readers.base import Source

START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[(?:\s*[{\]]|[ \t\r]*\n)")
SPACE = re.compile(r"[ \t\n]*")
ITEMS_AT_ONCE = 500


class _Text:
    """A file's text from a place on. It holds little more than the item that is being read."""

    def __init__(self, name: str, chunks: Iterable[Chunk]) -> None:
        self.name, self.chunks = name, iter(chunks)
        self.text, self.place, self.line = "", 0, 1
        self.decoder = json.JSONDecoder()

    def _read_on(self) -> bool:
        """Doubles what is held, so that a long item is not parsed again and again."""
        rest, more = self.text[self.place :], list[str]()
        if len(rest) > MAX_RECORD:
            raise BadInput(self.name, self.line, TOO_LONG)
        while sum(map(len, more)) <= len(rest) and (chunk := next(self.chunks, None)):
            more.append(chunk.data.decode())
        self.text, self.place = "".join([rest, *more]), 0
        return bool(more)

    def move_to(self, place: int) -> None:
        self.line += self.text.count("\n", self.place, place)
        self.place = place

    def next_letter(self) -> str:
        """Moves past any space, and gives what follows. That is empty at the end."""
        while True:
            self.move_to(SPACE.match(self.text, self.place).end())  # type: ignore[union-attr]
            if self.place < len(self.text) or not self._read_on():
                return self.text[self.place : self.place + 1]

    def take(self, letters: str) -> str:
        if not (letter := self.next_letter()) or letter not in letters:
            found = f"has {letter!r}" if letter else "ends"
            expected = " or ".join(letters)
            raise BadInput(self.name, self.line, f"the JSON array {found} where {expected} belongs")
        self.place += 1
        return letter

    def item(self) -> Any:
        while True:
            try:
                item, end = self.decoder.raw_decode(self.text, self.place)
            except json.JSONDecodeError as mistake:
                # Chunks end with lines, so an item that goes on fails only at their very end.
                if self.text[mistake.pos :].strip() or not self._read_on():
                    self.move_to(min(mistake.pos, len(self.text)))
                    cause = f"in column {mistake.colno}, this is not JSON ({mistake.msg})"
                    raise BadInput(self.name, self.line, cause) from None
            except (RecursionError, ValueError) as failure:
                raise BadInput(self.name, self.line, f"this cannot be read ({failure})") from None
            else:
                self.move_to(end)
                return item


def batches(source: Source, chunks: Iterable[Chunk]) -> Iterator[list[Any]]:
    """An item that is no object is a bad record. After bad JSON nothing more can be read."""
    text = _Text(source.name, chunks)
    text.take("[")
    if has_ended := text.next_letter() == "]":
        text.take("]")
    while not has_ended:
        rows: list[Any] = []
        lines = []
        while len(rows) < ITEMS_AT_ONCE and not has_ended:
            text.next_letter()
            line, item = text.line, text.item()
            if isinstance(item, dict):
                rows.append(item)
                lines.append(line)
            else:
                source.reject(line, "each item must be a JSON object, in braces", json.dumps(item))
            has_ended = text.take(",]") == "]"
        source.line_of = lines.__getitem__
        yield rows
    if text.next_letter():
        raise BadInput(source.name, text.line, "more follows the JSON array that starts the file")
