"""Counts the lines in a piece of a file, and gathers what they show of the file's encoding."""

from typing import IO, NamedTuple

from hdfs_tools import text
from hdfs_tools.encodings import Evidence
from pydoop_jobs.readers.base import Piece


class TextNote(NamedTuple):
    """A piece of a file's count of lines, and what it shows of the encoding. It travels as JSON."""

    file: str
    start: int  # The piece's offset in the file.
    first_line_start: int
    lines: int
    valid: int
    invalid: int
    sample: str  # With a letter for each byte.

    @property
    def evidence(self) -> Evidence:
        """Return what the piece shows of its file's encoding."""
        return Evidence(self.valid, self.invalid, self.sample.encode("latin-1"))


def survey_text(piece: Piece, first_line_start: int, stream: IO[bytes]) -> TextNote:
    """Read a piece of a file to its end, and return its line count and its encoding evidence."""
    evidence, last = Evidence(), text.Chunk(b"", 1, 0, 0)
    for last in text.raw_chunks(piece.name, stream):
        evidence.observe(last.data)
    lines, sample = last.line - 1 + text.count_lines(last.data), evidence.sample.decode("latin-1")
    return TextNote(
        piece.name, piece.start, first_line_start, lines, evidence.valid, evidence.invalid, sample
    )
