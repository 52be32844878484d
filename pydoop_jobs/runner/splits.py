"""Shares the input among map tasks: small files are joined, and large plain ones are cut."""

import itertools
import math
import pickle
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

from hdfs_tools import text
from hdfs_tools.encodings import UTF8
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import Piece, Reader, Survey
from pydoop_jobs.worker.mapping import Split

HEAD = 64 << 10
SMALL_INPUT = 8 << 20
SPLIT_BYTES, SPLIT_FILES = 128 << 20, 5000
FILE_COST = 16 << 10  # Opening a file takes as long as reading this much.
COMPRESSED = re.compile(r"\.(gz|tgz|zip|bz2|xz|zst|lz4)$", re.IGNORECASE)


def weight(file: SourceFile) -> int:
    return file.size * (4 if COMPRESSED.search(file.name) else 1) + FILE_COST


def default_count(files: Sequence[SourceFile], at_once: int) -> int:
    """Whole waves of equal tasks, so that no core waits for the last one."""
    total = sum(map(weight, files))
    tasks = max((total - FILE_COST * len(files)) / SPLIT_BYTES, len(files) / SPLIT_FILES)
    return 1 if total < SMALL_INPUT else math.ceil(tasks / at_once) * at_once


def plan(
    survey: Survey,
    reader: Reader,
    count: int,
    *,
    is_asked: bool,
    paths: Mapping[str, str],
    encodings: Mapping[str, str],
) -> list[Split]:
    """About `count` splits, in the input's order. `paths` locates uploaded files."""
    files = [file for file in survey.files if file.size]
    total = sum(map(weight, files))
    shares: dict[object, list[Piece]] = {}
    before = 0
    for file in files:
        path, known = paths.get(file.name, file.path), encodings.get(file.name)
        whole = Piece(file.name, path, 0, file.size, b"", survey.hint(file), known)
        after = before + weight(file)
        first, last = before * count // total, (after - 1) * count // total
        may_cut = first < last and (is_asked or file.size > reader.smallest_cut)
        head = b"".join(file.pieces(0, HEAD)) if may_cut else b""
        placed = {(before + after) // 2 * count // total: whole}
        if head and text.is_plain(head) and reader.can_split(head):
            head = head[: head.rfind(b"\n") + 1]
            cuts = [share * total // count - before for share in range(first + 1, last + 1)]
            cuts = [0, *(cut * file.size // weight(file) for cut in cuts), file.size]
            # Reading all of it to make sure would cost more than a rare second run does.
            cut = whole._replace(encoding=known or UTF8)
            placed = {
                share: cut._replace(start=start, end=end, head=head if start else b"")
                for share, (start, end) in enumerate(itertools.pairwise(cuts), first)
                if start < end
            }
        for share, piece in placed.items():
            shares.setdefault((share, reader.task_per_file and file.name), []).append(piece)
        before = after
    return [Split(*numbered) for numbered in enumerate(shares.values())] or [Split(0, [])]


def write_plan(splits: Sequence[Split], file: Path) -> None:
    """As PlannedSplit.java reads it."""
    with file.open("wb") as out:
        for split in splits:
            for_python = pickle.dumps(split)
            out.write(struct.pack(">i", len(for_python)) + for_python)
            out.write(struct.pack(">i", len(split.pieces)))
            for piece in split.pieces:
                path = piece.path.encode()
                out.write(struct.pack(f">i{len(path)}sqq", len(path), path, piece.start, piece.end))
