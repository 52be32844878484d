"""Keeps the line counts and encodings that tasks found, so that the client need not read files."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from hdfs_tools import encodings, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import HEAD, Piece, Reader
from pydoop_jobs.worker.text_survey import TextNote

COUNTED_BY_CLIENT = 256 << 20  # Up to here, counting lines for a message is quicker than a survey.


class Surveys:
    """The encoding of each surveyed file, and the number of its lines before some offsets."""

    def __init__(self, named_encoding: str | None, warn: Callable[[str], None]) -> None:
        self.decoding = Decoding(named_encoding, warn=warn)
        self.encodings: dict[str, str] = {}
        self.lines_before: dict[str, dict[int, int]] = defaultdict(lambda: {0: 0})

    def learn(self, notes: Iterable[Any], files: Iterable[SourceFile], reader: Reader) -> None:
        """Add up the line counts and signs of an encoding that tasks found in pieces of files."""
        by_file = defaultdict(list)
        for note in sorted(map(TextNote._make, notes)):
            by_file[note.file].append(note)
        decoding = replace(self.decoding, declared=reader.declared_encoding)
        for file in (file for file in files if file.name in by_file):
            evidence, lines = encodings.Evidence(), 0
            for note in by_file[file.name]:
                self.lines_before[file.name] |= {note.start: lines, note.first_line_start: lines}
                evidence.add(note.evidence)
                lines += note.lines
            if reader.decodes and file.name not in self.encodings:
                head = b"".join(file.pieces(0, HEAD))
                self.encodings[file.name] = encodings.choose(file.name, evidence, head, decoding)

    def told(self, piece: Piece) -> Piece:
        """Return a piece of a file, with its encoding and the count of lines before it if known."""
        lines_before = self.lines_before.get(piece.name, {}).get(piece.start)
        return piece._replace(lines_before=lines_before, encoding=self.encodings.get(piece.name))

    def can_place(self, bad: BadInput) -> bool:
        """Return whether a bad record's line number in its file takes little reading to find."""
        return bad.start <= COUNTED_BY_CLIENT or bad.start in self.lines_before[bad.file]

    def from_file_start(self, bad: BadInput, file: SourceFile) -> BadInput:
        """Return the same failure with its line counted from the file's start, not its piece's."""
        known = self.lines_before[bad.file]
        if bad.start not in known:  # A piece's `start` may be in mid-line, and so is no help here.
            known[bad.start] = text.lines_between(file, 0, bad.start)
        return BadInput(bad.file, bad.line + known[bad.start], bad.cause, bad.text)
