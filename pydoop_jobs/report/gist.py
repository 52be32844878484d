"""Writes a job's report as plain text."""

from collections.abc import Iterator

from hdfs_tools.console import counted
from pydoop_jobs.formats.manifest import Manifest
from pydoop_jobs.report.facts import failure_heading, steps_of

SHOWN_REDUCERS = 16


def lines(manifest: Manifest) -> Iterator[str]:
    """Yield the lines of a job's text report: each step's counters, hot keys and findings."""
    yield f"{manifest.job} on {manifest.input or 'its input'}"
    for number, step in enumerate(steps_of(manifest), 1):
        tasks = f"{counted(len(step.maps), 'map task')}, {counted(len(step.reducers), 'reducer')}"
        time = f"{step.seconds:.1f} s"
        yield f"Step {number}: {tasks}, {time}" if step.tasks else f"Step {number}: {time}"
        yield from (f"  {name} = {amount:,}" for _, name, amount in step.rows)
        if step.saving:
            yield f"  {step.saving}"
        if 1 < len(step.reducers) <= SHOWN_REDUCERS:
            yield f"  Pairs a reducer: {', '.join(f'{task.load:,}' for task in step.reducers)}"
        if hottest := ", ".join(f"{key!r} ({count})" for key, count in step.hottest()):
            yield f"  Keys with the most values: {hottest}"
        yield from (f"  * {finding}" for finding in step.findings())
    if manifest.failure:
        yield f"{failure_heading(manifest)}: {manifest.failure}"
