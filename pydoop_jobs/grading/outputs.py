"""Runs a student's program of any style on one case, inside the confined process."""

import contextlib
import shlex
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import pydoop_jobs
from pydoop_jobs import Scripts, testing
from pydoop_jobs.grading import mrjob_programs
from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.entries import CLASSES, FUNCTIONS, MRJOB, Entry
from pydoop_jobs.loading import modules
from pydoop_jobs.programs.hadoop_settings import REDUCERS, with_new_names
from pydoop_jobs.styles.classes import UnclearJob


class _Started(BaseException):
    """Raised in place of `run` to stop a student's script. It holds the job that was to run."""


def outputs(entry: Entry, case: Path, rules: Rules) -> list[str]:
    """Run a student's program on one test case, from its folder, and return its output.

    The list has one text, except for mrjob, whose pairs may be printed in three ways.
    """
    given = [Path(name).name for name in rules.files]
    files = [*(name for name in entry.data() if name not in given), *rules.files]
    if entry.style == MRJOB:
        return mrjob_programs.outputs(Path(entry.files[0]).absolute(), case, files)
    if entry.style == CLASSES:
        file = _job_file(entry)
        with modules.kept_apart(file.parent) if entry.is_run_as_main else contextlib.nullcontext():
            job, settings = _started_by(file, case) if entry.is_run_as_main else (str(file), {})
            data = [name for name in files if not _is_module(name) or name in rules.files]
            return [testing.run(job, case, settings | rules.settings, files=data).text]
    # Scripts are written for Hadoop's default, or for a shell's pipeline, which have one reducer.
    settings = {REDUCERS: "1"} | with_new_names(rules.settings) | rules.settings
    for step in entry.steps:
        commands = {role: _command(entry, name) for role, name in step.items()}
        style = rules.style or (None if entry.style == FUNCTIONS else entry.style)
        job = Scripts(**commands, style=style, sort=rules.sort or None)
        text = testing.run(job, case, settings, files=files).text
        (case := Path(tempfile.mkdtemp(), "part-00000")).write_text(text, encoding="utf-8")
    return [text]


def _is_module(name: str) -> bool:
    return name.endswith(".py")


def _command(entry: Entry, script: str) -> str:
    interpreter = [entry.interpreters[script]] if script in entry.interpreters else []
    return shlex.join([*interpreter, f"./{script}"])


def _job_file(entry: Entry) -> Path:
    """Return the file with a student's classes. If they are in two, write one that imports both."""
    if len(entry.files) == 1:
        return Path(entry.files[0]).absolute()
    file = Path("both_classes.py").absolute()
    file.write_text("".join(f"from {Path(name).stem} import *\n" for name in entry.files))
    return file


def _started_by(file: Path, case: Path) -> tuple[Any, dict[str, Any]]:
    """Run a student's script until it calls `run`, and return that call's job and settings."""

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
        raise UnclearJob(f"{file.name} ended without calling run")
    return program.job, {}
