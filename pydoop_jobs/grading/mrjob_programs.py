"""Runs an mrjob program on one case, by mrjob's inline runner."""

import contextlib
import importlib.util
import io
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.grading.marking import difference
from pydoop_jobs.loading import modules
from pydoop_jobs.styles.classes import UnclearJob
from pydoop_jobs.testing import Choice, InconsistentJob

Pairs = list[tuple[Any, Any]]
PARTS = (slice(1), slice(1, None))  # A key's first value, and its others.


def outputs(file: Path, case: Path, files: Sequence[str]) -> list[str]:
    """Run an mrjob program on a case, and return its output printed in three ways.

    Any of them may match the solution, since mrjob's JSON makes lists of tuples.
    """
    if not importlib.util.find_spec("distutils"):
        import setuptools  # noqa: F401  It has a copy.
    from mrjob.job import MRJob

    MRJob.run = classmethod(lambda _: None)  # A file may call it as it is imported.
    with modules.kept_apart(file.parent):
        sys.path.insert(0, str(file.parent))
        module = modules.import_job(file.parent, Path(file.name))
        found = [x for x in vars(module).values() if isinstance(x, type) and issubclass(x, MRJob)]
        jobs = [each for each in found if not each.__subclasses__() and each is not MRJob]
        if len(jobs) != 1:
            raise UnclearJob(f"{file.name} has {len(jobs)} mrjob classes")
        # mrjob reads a comma or a # in a name as its own syntax.
        plain = [x for x in files if os.path.isfile(x) and not re.search("[,#]", x)]
        arguments = [str(case), *(f"--files={os.path.abspath(name)}" for name in plain)]
        _let_print(jobs[0])
        written, pairs = _run(jobs[0], arguments)
        _check_combiner(jobs[0], arguments, pairs)
    return [
        _printed(pairs, tuple),
        _printed(pairs, list),
        written.decode(errors="backslashreplace"),
    ]


def _let_print(job_class: Any) -> None:
    """Give a job's tasks text streams, as Hadoop does. The inline runner's take only bytes."""
    execute = job_class.execute

    def with_text_streams(job: Any) -> None:
        with (
            _as_text(sys.stdout) as stdout,
            _as_text(sys.stderr) as stderr,
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            execute(job)

    job_class.execute = with_text_streams


@contextlib.contextmanager
def _as_text(stream: Any) -> Iterator[io.TextIOWrapper]:
    text = io.TextIOWrapper(getattr(stream, "buffer", stream), "utf-8", write_through=True)
    try:
        yield text
    finally:
        text.detach()


def _run(job_class: Any, arguments: list[str]) -> tuple[bytes, Pairs]:
    try:
        job = job_class(["--no-conf", "--runner=inline", *arguments])
    except (SystemExit, ValueError):
        raise UnclearJob("it needs options on its command line") from None
    with job.make_runner() as runner:
        runner.run()
        written = b"".join(runner.cat_output())
    return written, list(job.parse_output([written]))


def _check_combiner(job_class: Any, arguments: list[str], pairs: Pairs) -> None:
    """Rerun an mrjob program with its combiner called more often. Raise if the output changes."""
    combine = job_class.combine_pairs

    def in_parts(job: Any, given: Iterable[tuple[Any, Any]], step_num: int = 0) -> Any:
        groups = [list(group) for _, group in itertools.groupby(given, itemgetter(0))]
        parts = ([pair for group in groups for pair in group[part]] for part in PARTS)
        combined = [pair for part in parts for pair in combine(job, part, step_num)]
        together = combine(job, sorted(combined, key=lambda pair: repr(pair[0])), step_num)
        return combine(job, together, step_num)

    if not any(step["combiner"] for step in job_class(arguments).steps()):
        return
    job_class.combine_pairs = in_parts
    try:
        _, other = _run(job_class, [*arguments, "--num-cores=1"])
    except Exception as failure:
        raise InconsistentJob(Choice.COMBINER, f"the job then fails with {failure!r}") from failure
    texts = (_printed(each, tuple) for each in (pairs, other))
    if fault := difference(*texts, ordered=False, tolerance=1e-6):
        raise InconsistentJob(Choice.COMBINER, f"run several times, {fault.details}")


def _printed(pairs: Pairs, sequence: type) -> str:
    lines = []
    for key, value in pairs:
        key = tuple(key) if isinstance(key, list) else key
        value = sequence(value) if isinstance(value, list) else value
        lines.append(print_pair(value, None) if key is None else print_pair(key, value))
    return b"".join(lines).decode(errors="backslashreplace")
