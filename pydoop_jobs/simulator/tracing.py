"""Shows each stage of a job that is run in this process."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Sequence
from operator import itemgetter

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.printing import StandsForText, editable, in_full
from pydoop_jobs.programs.hadoop_settings import SEPARATOR
from pydoop_jobs.programs.preparing import Prepared
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.simulator.simulation import Simulation, grouped
from pydoop_jobs.worker import reports

MAX_INPUT = 32 << 20


def trace(
    prepared: Prepared,
    inputs: Sequence[Input],
    reducers: int | None,
    skip_bad: bool,
    encoding: str | None,
) -> None:
    if sum(file.size for given in inputs for file in given.files) > MAX_INPUT:
        raise UserError("trace holds everything in memory, and takes at most 32 MiB: use submit")
    job = prepared.job
    run = Simulation(
        job,
        prepared.settings,
        prepared.conf,
        reducers=reducers,
        skip_bad=skip_bad,
        encoding=encoding,
        watched=True,
        remark=say,
    )
    try:
        with contextlib.chdir(prepared.bundle):
            pairs = run.run(inputs)
    except (UserError, KeyboardInterrupt):
        raise
    except BaseException as failure:
        report = reports.describe(failure, run.task.doing() if run.task else "starting")
        raise UserError(
            reports.with_own_paths(report, prepared.bundle, prepared.program.origins)
        ) from None
    for record in run.skipped:
        say(f"Skipped {record.rstrip()}")
    all_text = prepared.program.style not in (
        "job",
        "pickled",
    )  # So no number needs quotes to show that it is text.
    shown: Callable[[object], str] = str if all_text else _shown
    for number, (step, ran) in enumerate(zip(job.steps, run.steps.values(), strict=True), 1):
        prefix = f"Step {number}: " if len(job.steps) > 1 else ""
        print(f"== {prefix}The mapper emitted")
        for pair in ran.emitted:
            for key, value in job.own_pairs(*pair):
                print(shown(key) + ("" if value is None and all_text else f"\t{shown(value)}"))
        for reducer in sorted(ran.records):
            combined = "the combiner and " * bool(step.combiner)
            print(f"== {prefix}After {combined}the shuffle, reducer {reducer} got")
            groups = grouped(ran.records[reducer])
            own = (
                pair
                for key, values in groups
                for value in values
                for pair in job.own_pairs(key, value)
            )
            for key, same in itertools.groupby(own, itemgetter(0)):
                print(f"{shown(key)}\t{in_full([value for _, value in same])}")
    print("== Output", flush=True)
    printer = job.printer_for(prepared.conf.get(SEPARATOR, "\t"))
    sys.stdout.buffer.writelines(printer(key, value) for key, value in pairs)
    sys.stdout.buffer.flush()
    if own_counters := counters.own(run.counters):
        print("== Counters")
        for (group, name), amount in sorted(own_counters.items()):
            print(f"{group}: {name}\t{amount}")


def _shown(item: object) -> str:
    return editable(item) if isinstance(item, str | StandsForText) else in_full(item, repr)
