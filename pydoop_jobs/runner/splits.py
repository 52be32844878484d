"""Shares the input among map tasks: small files are joined, and large plain ones are cut."""

import itertools
import math
import pickle
import re
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hdfs_tools import encodings, text
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import HEAD, InputScan, Piece, Reader, Split, pieces_between
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.runner.surveys import Surveys
from pydoop_jobs.tables.hive import Partition

SMALL_INPUT = 8 << 20
SPLIT_BYTES, SPLIT_FILES = 128 << 20, 5000
FILE_COST = 16 << 10  # Opening a file takes as long as reading this much.
UNDECODED = "undecoded"  # The hint of a piece that can only be surveyed, and not yet read.
COMPRESSED = re.compile(r"\.(gz|tgz|zip|bz2|xz|zst|lz4|deflate|snappy|parquet)$", re.IGNORECASE)


def weight(file: SourceFile) -> int:
    """Return how much work a file is, in bytes of plain text."""
    return file.size * (4 if COMPRESSED.search(file.name) else 1) + FILE_COST


def default_count(files: Sequence[SourceFile], at_once: int) -> int:
    """Return the number of splits to make: a multiple of the tasks that run at once."""
    total = sum(map(weight, files))
    tasks = max((total - FILE_COST * len(files)) / SPLIT_BYTES, len(files) / SPLIT_FILES)
    return 1 if total < SMALL_INPUT else math.ceil(tasks / at_once) * at_once


class ScannedInput(NamedTuple):
    """One of a step's inputs, with its reader and the client's scan of its files."""

    input: Input
    reader: Reader
    scan: InputScan
    partitions: Mapping[str, Partition] = {}  # By the name of a file.


@dataclass(frozen=True)
class Splitter:
    """Divides a step's input among about `count` map tasks, in the input's order."""

    count: int
    joins_files: bool  # Whether one mapper may be given several files.
    is_asked: bool  # Whether the user named the number, so that any file may be cut.
    is_trial: bool  # Whether a test wants small files cut as large ones would be.
    paths: Mapping[str, str]  # Of the files that were uploaded.
    uncut: Collection[str]  # The files that could not be read in pieces.
    surveys: Surveys
    large_file: int  # The size from which a file shares no task, since sharing one means a copy.

    def splits(self, inputs: Sequence[ScannedInput]) -> list[Split]:
        """Return each map task's input. A file goes to the task whose share holds its middle."""
        files = [(scanned, file) for scanned in inputs for file in scanned.scan.files]
        total = sum(weight(file) for _, file in files)
        shares: list[list[Piece]] = []
        before = mappers = 0
        share: object = None
        for scanned, file in files:
            continues = scanned.scan.continues(file)
            for piece in self._pieces(scanned, file, self._cuts(file, before, total)):
                middle = before + (piece.start + piece.end) * weight(file) // (2 * file.size or 1)
                earlier = share
                if not continues or piece.start:
                    separate_task = file.name if self._goes_alone(scanned.reader, file) else None
                    share = (middle * self.count // total, separate_task)
                if not continues or share != earlier:
                    mappers += 1
                continues = True  # As a Parquet file's next row group does.
                if share != earlier or not shares:
                    shares.append([])
                shares[-1].append(self.surveys.told(piece._replace(mapper=mappers - 1)))
            before += weight(file)
        mappers = 0 if self.joins_files else mappers
        planned = [Split(number, pieces, mappers) for number, pieces in enumerate(shares)]
        return planned or [Split(0, [])]

    def _goes_alone(self, reader: Reader, file: SourceFile) -> bool:
        """Return whether a file's map tasks must read no other file."""
        is_our_choice = not self.is_asked and not self.joins_files
        return reader.task_per_file or (is_our_choice and file.size >= self.large_file)

    def _cuts(self, file: SourceFile, before: int, total: int) -> list[int]:
        """Return the byte offsets in a file at which one map task's share of the input ends."""
        later_shares = range(before * self.count // total + 1, self.count)
        ends = (share * total // self.count - before for share in later_shares)
        inside = itertools.takewhile(lambda end: end < weight(file), ends)
        return [cut for end in inside if (cut := end * file.size // weight(file))]

    def _pieces(self, scanned: ScannedInput, file: SourceFile, cuts: list[int]) -> list[Piece]:
        given, reader, scan, partitions = scanned
        path = self.paths.get(file.name, file.full_name or file.path)
        whole = Piece(
            name=file.name,
            path=path,
            start=0,
            end=file.size,
            filename="" if reader.opens_files else _with_original_ending(path, file),
            hint=scan.hint(file),
            input=given.name,
            reader=given.reader,
            passes_over=reader.passes_over if reader.unpacks else None,
            partition=partitions.get(file.name, {}),
        )
        if (by_format := scan.format_pieces(whole, file)) is not None:
            return by_format
        is_small = file.size < SMALL_INPUT and not self.is_asked and not self.is_trial
        if not cuts or is_small or file.name in self.uncut:
            return [whole]
        head = b"".join(file.pieces(0, HEAD))
        head = head[: head.rfind(b"\n") + 1] if len(head) < file.size else head
        if not head or not text.is_plain(file.name, head):
            return [whole]
        is_free = self.is_asked or self.joins_files or file.size > SPLIT_BYTES
        if not is_free and scan.counts_on_whole_file(file, head):
            return [whole]
        whole = self.surveys.told(whole)
        if reader.decodes and not encodings.can_decode(head, whole.encoding or encodings.UTF8):
            # Only all of the file shows its encoding. If none fits its start, one task says so.
            return (
                [whole] if whole.encoding else pieces_between(whole._replace(hint=UNDECODED), cuts)
            )
        return scan.cut(whole, file, head, cuts)


def _with_original_ending(path: str, file: SourceFile) -> str:
    """Return the name to show a job for an uploaded file that HDFS made us rename, or else ""."""
    if path.endswith(file.full_name):
        return ""
    return path[: -len(file.full_name)] + file.full_name


def write_plan(splits: Sequence[Split], file: Path) -> None:
    """Write the map tasks' splits to a file, in the format that PlannedSplit.java reads."""
    with file.open("wb") as out:
        for split in splits:
            for_python = pickle.dumps(split)
            out.write(struct.pack(">i", len(for_python)) + for_python)
            stretches = [stretch for piece in split.pieces for stretch in _stretches(piece)]
            out.write(struct.pack(">i", len(stretches)) + b"".join(stretches))


def _stretches(piece: Piece) -> Iterator[bytes]:
    path, ranges = piece.path.encode(), piece.ranges or [(piece.start, piece.end)]
    for number, (start, end) in enumerate(ranges, 1):
        is_exact, is_last = bool(piece.ranges), number == len(ranges)
        yield struct.pack(f">i{len(path)}sqq??", len(path), path, start, end, is_exact, is_last)
