"""Names Hadoop's standard counters. Ours count the job's pairs, and not the blocks they go in."""

from collections import Counter
from collections.abc import Iterable

Counters = Counter[tuple[str, str]]

FRAMEWORK = "Map-Reduce Framework"
BYTES_READ = ("File Input Format Counters", "Bytes Read")
MAP_INPUT = (FRAMEWORK, "Map input records")
MAP_OUTPUT = (FRAMEWORK, "Map output records")
COMBINE_INPUT = (FRAMEWORK, "Combine input records")
COMBINE_OUTPUT = (FRAMEWORK, "Combine output records")
BYTES_SHUFFLED = (FRAMEWORK, "Reduce shuffle bytes")
REDUCE_GROUPS = (FRAMEWORK, "Reduce input groups")
REDUCE_INPUT = (FRAMEWORK, "Reduce input records")
REDUCE_OUTPUT = (FRAMEWORK, "Reduce output records")
BYTES_WRITTEN = ("File Output Format Counters", "Bytes Written")
STANDARD = (
    BYTES_READ,
    MAP_INPUT,
    MAP_OUTPUT,
    COMBINE_INPUT,
    COMBINE_OUTPUT,
    BYTES_SHUFFLED,
    REDUCE_GROUPS,
    REDUCE_INPUT,
    REDUCE_OUTPUT,
    BYTES_WRITTEN,
)
HADOOPS_GROUPS = (
    FRAMEWORK,
    "File System Counters",
    "Job Counters",
    "Shuffle Errors",
    BYTES_READ[0],
    BYTES_WRITTEN[0],
)


def as_rows(counters: Counters) -> list[tuple[str, str, int]]:
    """Return counters as `(group, name, amount)` rows for JSON, with Hadoop's counters first."""
    names = [name for name in STANDARD if name in counters] + sorted(counters.keys() - STANDARD)
    return [(*name, counters[name]) for name in names]


def from_rows(rows: Iterable[tuple[str, str, int]]) -> Counters:
    """Return a `Counter` by `(group, name)`, from rows of `(group, name, amount)`."""
    return Counter({(group, name): amount for group, name, amount in rows})


def user_defined(counters: Counters) -> dict[tuple[str, str], int]:
    """Return only the counters that the job defined, without Hadoop's standard ones."""
    return {name: amount for name, amount in counters.items() if name not in STANDARD}
