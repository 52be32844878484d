"""Shares the input among map tasks: small files are joined, and large plain ones are cut."""

import itertools
import math
import pickle
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.encodings import UTF8
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import Piece, Reader, Survey
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.worker.mapping import Split

HEAD = 64 << 10
SMALL_INPUT = 8 << 20
SPLIT_BYTES, SPLIT_FILES = 128 << 20, 5000
FILE_COST = 16 << 10  # Opening a file takes as long as reading this much.
COMPRESSED = re.compile(r"\.(gz|tgz|zip|bz2|xz|zst|lz4|parquet)$", re.IGNORECASE)


def weight(file: SourceFile) -> int:
    return file.size * (4 if COMPRESSED.search(file.name) else 1) + FILE_COST


def default_count(files: Sequence[SourceFile], at_once: int) -> int:
    """Whole waves of equal tasks, so that no core waits for the last one."""
    total = sum(map(weight, files))
    tasks = max((total - FILE_COST * len(files)) / SPLIT_BYTES, len(files) / SPLIT_FILES)
    return 1 if total < SMALL_INPUT else math.ceil(tasks / at_once) * at_once


class Reading(NamedTuple):
    """How one step reads one input."""

    input: Input
    reader: Reader
    survey: Survey


def plan(
    readings: Sequence[Reading],
    count: int,
    *,
    is_asked: bool,
    paths: Mapping[str, str],
    encodings: Mapping[str, str],
) -> list[Split]:
    """About `count` splits, in the input's order. `paths` locates uploaded files."""
    files = [(reading, file) for reading in readings for file in reading.survey.files if file.size]
    total = sum(weight(file) for _, file in files)
    shares: dict[object, list[Piece]] = {}
    before = 0
    for (given, reader, survey), file in files:
        path, known = paths.get(file.name, file.path), encodings.get(file.name)
        whole = Piece(
            file.name, path, 0, file.size, b"", survey.hint(file), known, given.name, given.reader
        )
        pieces = survey.own_cuts(whole, file)
        if pieces is None:
            ends = (
                share * total // count - before
                for share in range(before * count // total + 1, count)
            )
            cuts = [
                cut * file.size // weight(file)
                for cut in itertools.takewhile(weight(file).__gt__, ends)
            ]
            may_cut = is_asked or file.size > reader.smallest_cut
            pieces = _cut_at_lines(whole, file, reader, survey, cuts if may_cut else [])
        for piece in pieces:
            middle = before + (piece.start + piece.end) * weight(file) // (2 * file.size)
            share = (middle * count // total, reader.task_per_file and file.name)
            shares.setdefault(share, []).append(piece)
        before += weight(file)
    return [Split(*numbered) for numbered in enumerate(shares.values())] or [Split(0, [])]


def _cut_at_lines(
    whole: Piece, file: SourceFile, reader: Reader, survey: Survey, cuts: list[int]
) -> list[Piece]:
    head = b"".join(file.pieces(0, HEAD)) if cuts else b""
    if not head or not text.is_plain(head) or not reader.can_split(head):
        return [whole]
    head = head[: head.rfind(b"\n") + 1]
    starts = sorted({0, file.size, *(survey.record_start(file, head, cut) for cut in cuts if cut)})
    # Reading all of it to make sure would cost more than a rare second run does.
    cut = whole._replace(encoding=whole.encoding or UTF8) if len(starts) > 2 else whole
    return [
        cut._replace(start=start, end=end, head=head * bool(start))
        for start, end in itertools.pairwise(starts)
    ]


def write_plan(splits: Sequence[Split], file: Path) -> None:
    """As PlannedSplit.java reads it."""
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
