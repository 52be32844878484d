"""Works out what a job's report says about each step: loads, hot keys and the combiner's saving."""

from collections.abc import Iterator

from hdfs_tools.console import counted
from pydoop_jobs.formats import counters as named
from pydoop_jobs.formats.manifest import Manifest, StepRecord, TaskNotes, total
from pydoop_jobs.formats.samples import HOTTEST, Hot

ENOUGH_PAIRS = 1000  # With fewer, an uneven load costs nothing.
HOT_SHARE, BUSY, UNEVEN, LITTLE_SAVED, MANY_A_KEY = 0.3, 1.25, 2.0, 0.1, 10


class TaskFacts:
    """One task's figures for the report: its title, its times, its counters and its input files."""

    def __init__(self, noted: TaskNotes) -> None:
        self.is_map, self.number = noted.name[0] == "m", int(noted.name[2:])
        self.title = f"{'Map task' if self.is_map else 'Reducer'} {self.number}"
        self.started, self.ended, self.attempt = noted.started, noted.ended, noted.attempt
        self.counters = named.from_rows(noted.counters)
        self.noted, self.hottest = noted, noted.hottest
        self.load = self.counters[named.MAP_INPUT if self.is_map else named.REDUCE_INPUT]
        files, count = noted.files, total(noted.file_count)
        self.files = ", ".join(files)
        if count > len(files):
            self.files += f" and {count - len(files):,} more"


class StepFacts:
    """One step's figures for the report: its tasks, its counters, and findings about them."""

    def __init__(self, step: StepRecord) -> None:
        self.counters, self.rows = named.from_rows(step.counters), step.counters
        self.tasks = [TaskFacts(noted) for noted in step.tasks]
        self.maps = [task for task in self.tasks if task.is_map]
        self.reducers = [task for task in self.tasks if not task.is_map]
        self.started, self.seconds = step.started, step.ended - step.started
        self.failed_attempts, self.notes = step.failed_attempts, step.tasks
        self.sorts_values = any(task.sorts_values for task in step.tasks)
        self.combined, self.left = (
            self.counters[name] for name in (named.COMBINE_INPUT, named.COMBINE_OUTPUT)
        )

    @property
    def saving(self) -> str:
        """Return a sentence on the pairs and bytes that the combiner saved, or "" without one."""
        if not self.combined:
            return ""
        made = f"The combiner turned {counted(self.combined, 'pair')} into {self.left:,}"
        if self.left >= self.combined:
            return f"{made}."
        made += f", which saved {min(1 - self.left / self.combined, 0.99):.0%} of them"
        if not (before := sum(total(task.uncombined_bytes) for task in self.notes)):
            return f"{made}."
        share = min(1 - self.counters[named.BYTES_SHUFFLED] / before, 0.99)
        made += f" and about {share:.0%} of the bytes." if share > 0 else " and none of the bytes."
        return f"{made} Pairs are grouped by key and packed anyway."

    def hottest(self) -> list[tuple[str, str]]:
        """Return the keys with the most values, each with a count such as `at least 1,200`."""
        if not self.combined:
            keys = sorted(
                (hot for task in self.notes for hot in task.hottest), key=lambda hot: -hot[1]
            )
            return [(key, f"{count:,}") for key, count in keys[:HOTTEST]]
        cut_lists = sum(total(task.cut_counts) for task in self.notes)
        return [
            (hot.key, f"{'' if hot.lists == cut_lists else 'at least '}{hot.total:,}")
            for hot in Hot.merged(each for task in self.notes for each in task.hottest_mapped)[
                :HOTTEST
            ]
        ]

    @property
    def may_lack_hot_keys(self) -> bool:
        """Return whether the list of the busiest keys is approximate, and so may lack one."""
        return any(not count[0].isdigit() for _, count in self.hottest())

    def _hot_keys(self, pairs: int, keys: int) -> Iterator[str]:
        for task in self.reducers:
            key, count = max(task.hottest, key=lambda hot: hot[1], default=("", 0))
            is_busy = len(self.reducers) == 1 or task.load * len(self.reducers) >= BUSY * pairs
            stands_out = count * (keys - 1) >= UNEVEN * (pairs - count)
            share = count / task.load if task.load >= ENOUGH_PAIRS else 0
            if share >= HOT_SHARE and is_busy and stands_out:
                yield f"One key, {key}, is {share:.0%} of reducer {task.number}'s input."

    def findings(self) -> Iterator[str]:
        """Yield a sentence for each notable fact, such as a hot key or an unsplit file."""
        for name in (name for task in self.maps for name in task.noted.unsplit):
            yield f"{name} could not be split, since it is compressed or UTF-16: one task read it."
        pairs, keys = self.counters[named.REDUCE_INPUT], self.counters[named.REDUCE_GROUPS]
        yield from self._hot_keys(pairs, keys)
        if pairs >= ENOUGH_PAIRS:
            busiest = max(self.reducers, key=lambda task: task.load, default=None)
            if busiest and (times := busiest.load * len(self.reducers) / pairs) >= UNEVEN:
                yield f"{busiest.title} got {times:.1f} times its even share of the pairs."
            if not self.combined and pairs >= MANY_A_KEY * keys > 0:
                yield (
                    f"{pairs:,} pairs were shuffled for {counted(keys, 'key')}. If a key's values "
                    "can be reduced in parts, a combiner would send fewer."
                )
        if idle := sum(not task.load for task in self.reducers if pairs):
            yield f"{idle:,} of the {len(self.reducers):,} reducers got no key."
        if self.combined >= ENOUGH_PAIRS and self.left > self.combined * (1 - LITTLE_SAVED):
            yield "The combiner saves little: few of a map task's pairs share a key."
        if self.counters[named.MAP_INPUT] and not self.counters[named.MAP_OUTPUT]:
            yield "The mapper emitted nothing."
        if self.failed_attempts:
            yield f"Hadoop made up for {counted(len(self.failed_attempts), 'failed attempt')}."


def steps_of(manifest: Manifest) -> list[StepFacts]:
    """Return the report's figures for each step that a result's manifest records."""
    return [StepFacts(step) for step in manifest.steps or []]


def step_count(manifest: Manifest) -> int:
    """Return how many steps the job has, whether or not they ran."""
    return manifest.step_count or len(manifest.steps or [])


def failure_heading(manifest: Manifest) -> str:
    """Return a heading such as `The job failed in step 2 of 3`."""
    number, count = len(manifest.steps or []) + 1, step_count(manifest)
    is_in_one_of_several = count > 1 and number <= count
    return (
        f"The job failed in step {number} of {count}" if is_in_one_of_several else "The job failed"
    )
