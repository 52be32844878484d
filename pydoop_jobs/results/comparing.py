"""Finds the lines that one result has and another lacks, whatever their order."""

import filecmp
import itertools
import operator
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.results.keys import KeyFields

OLD, NEW = b"<", b">"
REORDERED = b"The two have the same rows, in another order.\n"
PAIRED_LINES = 50_000  # Of each side. Further differences are only counted.
AROUND, SHOWN = 40, 300  # Letters beside the part that differs, and of that part.


class Excerpt(NamedTuple):
    """A line, cut down to the part in which it differs from another."""

    before: str
    differing: str
    after: str


class Change(NamedTuple):
    """One key's differing line in an old and a new result. A side is None if it lacks the key."""

    key: str
    old: Excerpt | None
    new: Excerpt | None


class Differences(NamedTuple):
    """How two results differ: the changed lines by key, and their numbers."""

    changes: list[Change]
    old_lines: int  # The number that the other result lacks.
    new_lines: int
    is_reordered: bool  # Whether only the order of the rows differs.

    @property
    def is_cut(self) -> bool:
        return max(self.old_lines, self.new_lines) > PAIRED_LINES


def differences(hdfs: Hdfs, old: str, new: str) -> Differences:
    """Return how two results differ, with the lines of each key put together."""
    by_key: dict[str, dict[bytes, list[str]]] = defaultdict(lambda: defaultdict(list))
    counts: Counter[bytes] = Counter()
    results = {OLD: ResultFolder.named(hdfs, old), NEW: ResultFolder.named(hdfs, new)}
    fields = {side: KeyFields(result) for side, result in results.items()}
    with _merged(results[OLD]) as first, _merged(results[NEW]) as second:
        is_same = filecmp.cmp(first, second, shallow=False)
        for side, line in () if is_same else _unshared_lines(first, second):
            counts[side] += 1
            if counts[side] <= PAIRED_LINES:
                key, value = fields[side].cut(line)
                by_key["\t".join(key)][side].append(value)
    changes = [
        Change(key[:SHOWN], _excerpt(one, other), _excerpt(other, one))
        for key, sides in by_key.items()
        for one, other in itertools.zip_longest(sides[OLD], sides[NEW])
    ]
    return Differences(changes, counts[OLD], counts[NEW], not is_same and not changes)


def _unshared_lines(first: str, second: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield each line that only one of two files has, with its side. Repeats are counted."""
    with _sorted(first) as olds, _sorted(second) as news:
        old, new = next(olds, None), next(news, None)
        while old is not None or new is not None:
            if old == new:
                old, new = next(olds, None), next(news, None)
            elif old is not None and (new is None or old < new):
                yield OLD, old
                old = next(olds, None)
            elif new is not None:
                yield NEW, new
                new = next(news, None)


@contextmanager
def _sorted(file: str) -> Iterator[Iterator[bytes]]:
    """Give a file's lines in byte order, without their ends. `sort` spills to disk if it must."""
    command, env = ["sort", "--buffer-size=128M", "--", file], os.environ | {"LC_ALL": "C"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        assert process.stdout
        yield (line[:-1] for line in process.stdout)
    if process.returncode:
        raise UserError("the lines could not be sorted for the comparison")


def _excerpt(line: str | None, other: str | None) -> Excerpt | None:
    if line is None:
        return None
    words, others = (re.findall(r"\S+|\s+", each or "") for each in (line, other))
    start = _in_common(words, others)
    end = len(words) - _in_common(words[start:][::-1], others[start:][::-1])
    before, differing, after = map("".join, (words[:start], words[start:end], words[end:]))
    return Excerpt(
        before if len(before) <= AROUND else f"…{before[-AROUND:]}",
        differing if len(differing) <= SHOWN else f"{differing[:SHOWN]}…",
        after if len(after) <= AROUND else f"{after[:AROUND]}…",
    )


def _in_common(words: list[str], others: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, words, others)))


def compare(hdfs: Hdfs, one: str, other: str, printed: IO[bytes]) -> bool:
    """Print how two results or saved files differ, and return whether they are the same."""
    with _as_file(hdfs, one) as first, _as_file(hdfs, other) as second:
        if filecmp.cmp(first, second, shallow=False):
            return True
        lines = (b"%b %b\n" % unshared for unshared in _unshared_lines(first, second))
        if not sum(map(printed.write, lines)):
            printed.write(REORDERED)
        return False


@contextmanager
def _as_file(hdfs: Hdfs, spec: str) -> Iterator[str]:
    if spec.startswith("file:") or os.path.isfile(spec):
        if hdfs.status(hdfs.absolute(spec)):
            raise UserError(f"{spec} is both here and in HDFS: say file:{spec} or hdfs:{spec}")
        yield spec.removeprefix("file:")
        return
    with _merged(ResultFolder.named(hdfs, spec)) as merged:
        yield merged


@contextmanager
def _merged(result: ResultFolder) -> Iterator[str]:
    with tempfile.NamedTemporaryFile() as merged:
        merged.writelines(result.pieces())
        merged.flush()
        yield merged.name
