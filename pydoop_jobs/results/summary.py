"""Prints what `submit` shows of a finished job: its first lines, counters and profile."""

import itertools
import sys
from collections import Counter, defaultdict
from pathlib import Path

from hdfs_tools import console, events
from hdfs_tools.console import command, counted, say
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.counters import STANDARD, Counters, user_defined
from pydoop_jobs.formats.result_folder import ResultFolder

WIDTH = 96


def preview(result: ResultFolder, limit: int | None) -> None:
    """Print a result's first `limit` lines, shortened to fit. With no limit, print them all."""
    lines = as_file(result.pieces())
    for line in itertools.islice(lines, limit):
        text = line.decode(errors="replace").removesuffix("\n")
        print(text if limit is None or len(text) <= WIDTH else f"{text[:WIDTH]}…")
    sys.stdout.flush()
    if lines.read(1):
        say("…")


def report(result: ResultFolder, counters: Counters, task_log: Path) -> None:
    """Print a finished job's counters, and the path of its result."""
    steps = result.manifest.steps or []
    for number, step in enumerate(steps, 1):
        say(f"Counters of step {number}:" if len(steps) > 1 else "Counters:")
        for group, name, amount in step.counters:
            if (group, name) in STANDARD:
                say(f"  {name} = {amount:,}")
    for (group, name), amount in sorted(user_defined(counters).items()):
        say(f"  {group}: {name} = {amount:,}")
    if task_log.stat().st_size:
        say(f"The tasks printed something: `{command()} logs` shows it.")
    if skipped := counters["Input", "bad records skipped"]:
        showing = f"{command()} show --skipped {result.name}"
        say(f"Skipped {counted(skipped, 'bad record')}, which `{showing}` prints")
    console.show(events.ResultReady(result.name))


def profile(result: ResultFolder) -> None:
    """Print the functions and lines on which a job's tasks spent most time, for `--profile`."""
    functions: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    stages: dict[str, float] = defaultdict(float)
    for step in result.manifest.steps or []:
        for file, number, function, line, seconds in (
            x for task in step.tasks for x in task.profile
        ):
            if file:
                functions[function][f"{file}:{number}  {line}"] += seconds
            else:
                stages[function] += seconds
    by_function = {function: sum(lines.values()) for function, lines in functions.items()}
    total = sum(stages.values()) + sum(by_function.values()) or 1

    def show(seconds: float, what: str) -> None:
        say(f"{seconds:8.2f} s {seconds / total:4.0%}  {what:.{WIDTH}}")

    say("Where the tasks' time went:")
    for function, spent in Counter(by_function).most_common(8):
        show(spent, function)
        for line, seconds in Counter(functions[function]).most_common(3):
            show(seconds, f"    {line}")
    for stage in dict.fromkeys(["reading", "shuffle", "writing", *stages]):
        show(stages[stage], stage)
