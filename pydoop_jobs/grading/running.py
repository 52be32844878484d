"""Runs an entry on one case, in its own process, whatever its style."""

import contextlib
import importlib.util
import shlex
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import pydoop_jobs
from hdfs_tools.errors import UserError
from pydoop_jobs import Scripts, testing
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.entries import Entry, text_of
from pydoop_jobs.loading import modules


class Unclear(UserError):
    """The entry's code has run, and has shown no one job."""


class _Started(BaseException):
    """Ends a student's program where it starts its job. That job is the argument."""


def outputs(entry: Entry, case: Path, rules: Rules) -> list[str]:
    """The entry's lines, in each way in which they may be read. It runs in the entry's folder."""
    if entry.mrjob:
        return _of_mrjob(Path(entry.mrjob).absolute(), case)
    given = [Path(name).name for name in rules.files]
    files = [*(name for name in entry.data() if name not in given), *rules.files]
    if entry.classes:
        file = Path(entry.classes).absolute()
        with modules.kept_apart(file.parent) if entry.is_run_as_main else contextlib.nullcontext():
            job, settings = _started_by(file, case) if entry.is_run_as_main else (str(file), {})
            return [testing.run(job, case, settings | rules.settings, files=files).text]
    for step in entry.steps:
        scripts = {role: shlex.quote(f"./{name}") for role, name in step.items()}
        is_cs110 = "argv[2]" in text_of(Path(next(iter(step.values()))))
        style = rules.style or ("cs110" if is_cs110 else None)
        job = Scripts(**scripts, style=style, sort=rules.sort or None)
        text = testing.run(job, case, rules.settings, files=files).text
        (case := Path(tempfile.mkdtemp(), "part-00000")).write_text(text, encoding="utf-8")
    return [text]


def _started_by(file: Path, case: Path) -> tuple[Any, dict[str, Any]]:
    """The job that a program gives to `run`, with its settings. Its own input is not read."""

    def stop(job: Any, *_: Any, settings: Any = None, **__: Any) -> NoReturn:
        raise _Started(job, dict(settings or {}))

    program = sys.modules["__main__"] = ModuleType("__main__")
    program.__file__ = str(file)
    sys.path.insert(0, str(file.parent))
    sys.argv = [str(file), str(case), "output"]
    usual = testing.run
    vars(pydoop_jobs).update(run=stop, trace=stop)
    vars(testing)["run"] = stop
    try:
        exec(modules.compile_file(str(file)), vars(program))
    except _Started as started:
        return started.args
    except SystemExit:  # As when it wants other arguments.
        pass
    finally:
        vars(testing)["run"] = usual
    if not hasattr(program, "job"):
        raise Unclear(f"{file.name} ended without calling run")
    return program.job, {}


def _of_mrjob(file: Path, case: Path) -> list[str]:
    """mrjob writes JSON, in which a tuple is a list. So its pairs are printed in both ways."""
    if not importlib.util.find_spec("distutils"):
        import setuptools  # noqa: F401  It has a copy.
    from mrjob.job import MRJob

    MRJob.run = classmethod(lambda _: None)  # A file may call it as it is imported.
    with modules.kept_apart(file.parent):
        sys.path.insert(0, str(file.parent))
        module = modules.import_job(file.parent, Path(file.name))
        own = [x for x in vars(module).values() if isinstance(x, type) and issubclass(x, MRJob)]
        jobs = [each for each in own if not each.__subclasses__() and each is not MRJob]
        if len(jobs) != 1:
            raise Unclear(f"{file.name} has {len(jobs)} mrjob classes")
        job = jobs[0](["--no-conf", "--runner=inline", str(case)])
        with job.make_runner() as runner:
            runner.run()
            written = b"".join(runner.cat_output())
        pairs = list(job.parse_output([written]))
    return [
        _printed(pairs, tuple),
        _printed(pairs, list),
        written.decode(errors="backslashreplace"),
    ]


def _printed(pairs: list[tuple[Any, Any]], sequence: type) -> str:
    lines = []
    for key, value in pairs:
        key = tuple(key) if isinstance(key, list) else key
        value = sequence(value) if isinstance(value, list) else value
        lines.append(print_pair(value, None) if key is None else print_pair(key, value))
    return b"".join(lines).decode(errors="backslashreplace")
