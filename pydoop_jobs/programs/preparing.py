"""Everything that the client does with a job before it reads any input."""

import contextlib
import difflib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hdfs_tools.console import command
from hdfs_tools.errors import UserError
from pydoop_jobs.job import Job, Setting
from pydoop_jobs.programs import hadoop_settings, loading, modules
from pydoop_jobs.programs.bundle import Bundle, requirements
from pydoop_jobs.programs.loading import Program
from pydoop_jobs.worker import reports

DATA = Path(__file__).parents[1] / "data"
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Choice:
    """What the command line says of the job."""

    job: str | None = None
    mapper: str | None = None
    combiner: str | None = None
    reducer: str | None = None
    files: Sequence[str] = ()
    assignments: Sequence[str] = ()
    stage: str = "whole"


@dataclass(frozen=True)
class Prepared:
    name: str
    program: Program
    job: Job
    bundle: Path
    settings: dict[str, Any]
    conf: dict[str, str]
    packages: Path | None  # What the job's own requirements installed.

    @property
    def sample(self) -> str:
        own = [file for file in DATA.glob(f"{self.name}.*") if self.name in loading.built_in()]
        return f"file:{(own[0] if own else DATA / 'books').resolve()}"


def prepare(choice: Choice, scratch: Path) -> Prepared:
    scripted = choice.mapper or choice.combiner or choice.reducer
    if bool(choice.job) == bool(scripted):
        raise UserError(
            f"give either --job, or --mapper and --reducer; `{command()} jobs` lists jobs"
        )
    bundle = Bundle(scratch / "bundle")
    for name in choice.files:
        bundle.add(Path(name))
    packages = None
    if choice.job:
        file = loading.locate(choice.job)
        program = Program(str(file), stage=choice.stage, depth=modules.package_depth(file))
        bundle.add_program(file, program.depth)
        name = choice.job if choice.job in loading.built_in() else file.stem
        if wanted := requirements(file):
            from hdfs_tools.toolchain.packages import install

            sys.path.append(str(packages := install(wanted)))
    else:
        scripts = bundle.add_scripts(choice.mapper, choice.combiner, choice.reducer)
        name, program = "streaming", Program(scripts=scripts, stage=choice.stage)
    with contextlib.chdir(bundle.folder), as_the_jobs_failure("loading it"):
        job = load_here(program)
    settings, conf = resolve_settings(job, choice.assignments)
    return Prepared(name, program, job, bundle.folder, settings, conf, packages)


def load_here(program: Program) -> Job:
    jobs: list[Job] = []
    loading.load(program, program.folder, jobs.append)
    return jobs[0]


@contextlib.contextmanager
def as_the_jobs_failure(doing: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (UserError, KeyboardInterrupt):
        raise
    except BaseException as failure:
        raise UserError(reports.describe(failure, doing)) from None


def resolve_settings(job: Job, assignments: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The job's own settings, and Hadoop's."""
    given, conf = {}, {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name:
            raise UserError(f"--set {assignment}: write it as KEY=VALUE")
        if name in job.settings:
            given[name] = text
        elif hadoop_settings.is_hadoops(name) or job.takes_any_setting:
            conf[name] = text
        else:
            close = difflib.get_close_matches(name, job.settings, 1)
            known = f"It has {', '.join(job.settings) or 'none'}."
            hint = f"Did you mean {close[0]}?" if close else known
            raise UserError(f"--set {name}: the job has no such setting. {hint}")
    settings = {name: _value(name, each, given.get(name)) for name, each in job.settings.items()}
    hadoop_settings.refuse_ours(conf)
    hadoop_settings.refuse_record_level(conf)
    conf = hadoop_settings.with_new_names(conf)
    job.printer_for(conf.get(hadoop_settings.SEPARATOR, "\t"))
    return settings, conf


def _value(name: str, setting: Setting, text: str | None) -> Any:
    if text is None:
        needs_parsing = setting.parse and isinstance(setting.default, str)
        if not needs_parsing:
            return setting.default
        text = setting.default
    parse: Any = setting.parse or (str if setting.default is None else type(setting.default))
    try:
        return TRUTHS[text.lower()] if parse is bool else parse(text)
    except KeyError:
        raise UserError(f"--set {name}={text}: it takes true or false") from None
    except ValueError as mistake:
        raise UserError(f"--set {name}={text:.80}: {mistake}") from None
