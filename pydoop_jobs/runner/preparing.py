"""Prepares a job on the client before any task starts: it bundles and loads it, and finds input."""

import contextlib
import functools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hdfs_tools import events, sources
from hdfs_tools.console import is_called_from_python, say, show
from hdfs_tools.engines import Connection
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.printing import Printer
from pydoop_jobs.job import Job
from pydoop_jobs.loading import modules, user_code
from pydoop_jobs.loading.bundle import Bundle
from pydoop_jobs.programs import hadoop_settings, settings
from pydoop_jobs.programs.mistakes import refuse_mistakes
from pydoop_jobs.programs.program import Program, Stage, Translation
from pydoop_jobs.runner import inputs, table_output
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.runner.specification import JobSpecification
from pydoop_jobs.tables.values import SIMPLE
from pydoop_jobs.worker import tracebacks
from pydoop_jobs.worker.configuration import TaskConfiguration


@dataclass(frozen=True)
class Prepared:
    """A job that is ready to run: loaded, with its files gathered and its input found."""

    specification: JobSpecification
    translation: Translation
    for_tasks: TaskConfiguration
    printer: Printer  # Makes the result's lines.
    inputs: Sequence[Input]
    described_input: str
    bundle: Path
    packages: Path | None  # What the job's own requirements installed.
    scratch: Path
    connection: Connection

    @property
    def program(self) -> Program:
        return self.for_tasks.program

    @property
    def job(self) -> Job:
        return self.translation.job

    @property
    def conf(self) -> dict[str, str]:
        """Return Hadoop's settings, as the user gave them."""
        return self.for_tasks.conf

    @property
    def codec(self) -> str | None:
        """Return the Java class of the codec that compresses the result's files, or None."""
        table = self.for_tasks.table
        is_ours = "outputformat" not in self.translation.java
        is_parquet = table and table.format.name == "parquet"
        return table_output.codec_of(self.conf) if is_ours and not is_parquet else None

    @functools.cached_property
    def input_files(self) -> list[SourceFile]:
        return [file for each in self.inputs for file in each.files]


@contextlib.contextmanager
def prepare(
    specification: JobSpecification, scratch: Path, connection: Connection, *, on_hadoop: bool
) -> Iterator[Prepared]:
    """Gather a job's files, load it and find its input, and give all that as a `Prepared`.

    Within the `with`, the job's modules stay imported, apart from those of any other job.
    """
    with modules.IMPORTING, contextlib.ExitStack() as loaded:
        bundle = Bundle(scratch / "bundle", connection.hdfs)
        files = _add_files(specification, bundle)
        given = settings.with_hadoops_as_text(specification.settings)
        program = specification.program.packed(bundle, given)
        stage = _stage_after_settings(specification.stage, given)
        program = replace(program, stage=stage, origins=bundle.origins)

        # The client's own loading of the job will add modules that are not the caller's.
        callers_modules = user_code.user_modules() if specification.from_python else {}
        code = program.folder_here(bundle.folder)
        if not (is_loaded := program.job_in_memory is not None):
            loaded.enter_context(modules.kept_apart(code))
        if packages := _installed(program.requirements()):
            sys.path.append(str(packages))
        among_its_files = contextlib.nullcontext() if is_loaded else _among(files, bundle)
        with among_its_files, _as_the_jobs_failure(bundle):
            translation = program.translation(code)
        refuse_mistakes(translation.job)
        show(events.InputsNamed(translation.job.input_names))

        own, conf = settings.resolve(translation, given, from_python=specification.from_python)
        printer = translation.printer(conf.get(hadoop_settings.SEPARATOR, "\t"))
        if jars := _jars(specification, Bundle(scratch / "jars", connection.hdfs)):
            conf["tmpjars"] = ",".join(jar.as_uri() for jar in jars)

        job, named = translation.job, specification.input
        if named is not None and specification.interpret_input:
            named = specification.interpret_input(job, named)
        found = inputs.resolve(
            job,
            f"file:{program.sample.resolve()}" if named is None else named,
            connection.hdfs,
            scratch,
            recursive=hadoop_settings.flag(conf, hadoop_settings.RECURSIVE),
            on_hadoop=on_hadoop,
            from_python=specification.from_python and on_hadoop,
        )
        _refuse_to_overwrite(specification.local_outputs, found, program)

        classes = inputs.classes_of(found)
        has_objects = classes or not all(type(value) in SIMPLE for value in own.values())
        packed = None
        if is_loaded or has_objects or callers_modules:
            from pydoop_jobs.loading.packing import pack

            packed = pack(bundle, program.job_in_memory, own, classes, callers_modules)
        for_tasks = TaskConfiguration(
            program=program,
            plain_settings={} if packed else own,
            packed=packed,
            conf=conf,
            skip_bad=specification.skip_bad,
            encoding=specification.encoding,
            profiles=specification.profiles,
            table=table_output.table_design(specification, translation, conf),
        )
        yield Prepared(
            specification=specification,
            translation=translation,
            for_tasks=for_tasks,
            printer=printer,
            inputs=found,
            described_input="the sample" if named is None else inputs.describe(named),
            bundle=bundle.folder,
            packages=packages,
            scratch=scratch,
            connection=connection,
        )


def _add_files(specification: JobSpecification, bundle: Bundle) -> list[Path]:
    merges = specification.program.merges_results
    files = [bundle.add_named(spec, merges_results=merges) for spec in specification.files]
    return files + [bundle.add_archive(spec) for spec in specification.archives]


def _stage_after_settings(stage: Stage, given: dict[str, Any]) -> Stage:
    """Return which part of the job to run, allowing for a Hadoop setting of zero reducers.

    Such a setting is removed from `given`.
    """
    if hadoop_settings.with_new_names(given).get(hadoop_settings.REDUCERS, "").strip() != "0":
        return stage
    for name in (hadoop_settings.REDUCERS, "mapred.reduce.tasks"):
        given.pop(name, None)
    return Stage.NO_REDUCER if stage is Stage.WHOLE else stage


def _installed(requirements: Sequence[str]) -> Path | None:
    if not requirements:
        return None
    from hdfs_tools.toolchain.packages import install

    return install(list(requirements))


@contextlib.contextmanager
def _among(files: list[Path], bundle: Bundle) -> Iterator[None]:
    """Change to the folder of the job's files within the `with`, so the job can open them.

    A call from Python keeps its working folder if the files are there too, since other threads
    share that.
    """
    are_here = all(os.path.realpath(file.name) == bundle.origins[file.name] for file in files)
    if is_called_from_python.get() and are_here:
        yield
        return
    shipped = set(os.listdir(bundle.folder))
    with contextlib.chdir(bundle.folder):
        yield
    for name in set(os.listdir(bundle.folder)) - shipped:  # All tasks would share what it left.
        if (left := bundle.folder / name).is_dir():
            shutil.rmtree(left)
        else:
            left.unlink()


@contextlib.contextmanager
def _as_the_jobs_failure(bundle: Bundle) -> Iterator[None]:
    try:
        with contextlib.ExitStack() as stack:
            if not is_called_from_python.get():  # A command's standard output is for its result.
                stack.enter_context(contextlib.redirect_stdout(sys.stderr))
            yield
    except (UserError, KeyboardInterrupt):
        raise
    except BaseException as failure:
        report = tracebacks.describe(failure, "loading it")
        report = tracebacks.with_user_paths(report, bundle.folder, bundle.origins)
        raise tracebacks.JobFailed(report, failure) from None


def _jars(specification: JobSpecification, bundle: Bundle) -> list[Path]:
    """Return the jars that the job names.

    As on a class path, `FOLDER/*` means the folder's jars.
    """
    named = []
    for spec in specification.jars:
        if not spec.endswith("/*"):
            named.append(bundle.add_named(spec))
            continue
        hdfs = None if sources.all_local([spec[:-1]]) else bundle.reach_hdfs()
        try:
            named += [bundle.add_named(jar.name) for jar in sources.find(f"{spec}.jar", hdfs)]
        except sources.NotFound:
            say(f"Left out {spec}: there is no jar there")
    defaults = map(Path, specification.default_jars)
    unnamed = [jar for jar in defaults if jar.name not in bundle.origins]
    return [*map(bundle.add, unnamed), *dict.fromkeys(named)]


def _refuse_to_overwrite(outputs: Sequence[Path], found: Sequence[Input], program: Program) -> None:
    for output in outputs:
        path = os.path.realpath(output)
        if any(file.path == path and not file.hdfs for each in found for file in each.files):
            raise UserError(f"{output} is an input of this job: save under another name")
        if path in program.code_files():
            raise UserError(f"{output} is part of this job's code: save under another name")
