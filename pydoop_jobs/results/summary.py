"""What `submit` shows of a finished job."""

import itertools
import sys
from collections import Counter
from pathlib import Path

from hdfs_tools.console import command, counted, say
from hdfs_tools.streams import as_file
from pydoop_jobs.results.result import Result

WIDTH = 96


def preview(result: Result, limit: int | None) -> None:
    lines = as_file(result.pieces())
    for line in itertools.islice(lines, limit):
        text = line.decode(errors="replace").removesuffix("\n")
        print(text if limit is None or len(text) <= WIDTH else f"{text[:WIDTH]}…")
    sys.stdout.flush()
    if lines.read(1):
        say("…")


def report(result: Result, counters: Counter[tuple[str, str]], task_log: Path) -> None:
    say("Counters:")
    for (group, name), amount in sorted(counters.items()):
        say(f"  {group}: {name} = {amount:,}")
    if task_log.stat().st_size:
        say(f"The tasks printed something: `{command()} logs` shows it.")
    if skipped := counters["Input", "bad records skipped"]:
        showing = f"{command()} show --skipped {result.name}"
        say(f"Skipped {counted(skipped, 'bad record')}, which `{showing}` prints")
    say(f"Result: {result.name}")
