"""Two results through `diff`."""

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

PAIRED_LINES = 50_000  # Of each side. Further differences are only counted.
AROUND, SHOWN = 40, 300  # Letters beside the part that differs, and of that part.


class Excerpt(NamedTuple):
    """A line, cut down to the part in which it differs from another."""

    before: str
    differing: str
    after: str


class Change(NamedTuple):
    """A key's line in each result. None where one lacks it."""

    key: str
    old: Excerpt | None
    new: Excerpt | None


class Differences(NamedTuple):
    """How two results differ."""

    changes: list[Change]
    old_lines: int  # Those that the other result lacks, or has in another place.
    new_lines: int

    @property
    def is_cut(self) -> bool:
        return max(self.old_lines, self.new_lines) > PAIRED_LINES


def differences(hdfs: Hdfs, old: str, new: str) -> Differences:
    """What `diff` finds, with the lines of each key put together."""
    by_key: dict[str, dict[bytes, list[str]]] = defaultdict(lambda: defaultdict(list))
    counts: Counter[bytes] = Counter()
    with tempfile.TemporaryFile() as printed:
        compare(hdfs, old, new, printed)
        printed.seek(0)
        for line in printed:
            counts[side := line[:1]] += 1
            if side in b"<>" and counts[side] <= PAIRED_LINES:
                key, _, value = line[2:-1].decode(errors="replace").partition("\t")
                by_key[key][side].append(value)
    changes = [
        Change(key[:SHOWN], _excerpt(one, other), _excerpt(other, one))
        for key, sides in by_key.items()
        for one, other in itertools.zip_longest(sides[b"<"], sides[b">"])
    ]
    return Differences(changes, counts[b"<"], counts[b">"])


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


def compare(hdfs: Hdfs, one: str, other: str, printed: IO[bytes] | None = None) -> int:
    """Prints how two results or saved files differ, and gives `diff`'s exit status."""
    with _as_file(hdfs, one) as first, _as_file(hdfs, other) as second:
        command = ["diff", "--text", "--", first, second]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=printed, check=False
        ).returncode


@contextmanager
def _as_file(hdfs: Hdfs, spec: str) -> Iterator[str]:
    if spec.startswith("file:") or os.path.isfile(spec):
        if hdfs.status(hdfs.absolute(spec)):
            raise UserError(f"{spec} is both here and in HDFS: say file:{spec} or hdfs:{spec}")
        yield spec.removeprefix("file:")
        return
    with tempfile.NamedTemporaryFile() as merged:
        merged.writelines(ResultFolder.named(hdfs, spec).pieces())
        merged.flush()
        yield merged.name
