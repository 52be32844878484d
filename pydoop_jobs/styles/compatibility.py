"""Holds what our `mapred streaming` and `pydoop` commands share: settings, paths and output."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

from hdfs_tools import engines, sources
from hdfs_tools.console import command, say
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.sandbox import layout
from hdfs_tools.sandbox.user_settings import properties_in
from pydoop_jobs.engines import choosing
from pydoop_jobs.engines.hadoop.engine import HadoopEngine
from pydoop_jobs.results import history, saving
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.specification import JobSpecification

FILE_SYSTEM = ("fs.defaultFS", "fs.default.name")
FRAMEWORK = "mapreduce.framework.name"


def listed(values: Sequence[str]) -> list[str]:
    """Return the items of a flag that may be repeated, and may hold commas."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def settings_in(file: str) -> list[str]:
    """Return the properties in one of Hadoop's XML files, each as `NAME=VALUE`."""
    return [f"{name}={value}" for name, value in properties_in(file).items()]


def engine_for(settings: Mapping[str, str]) -> HadoopEngine:
    """Return the engine to run on, which `mapreduce.framework.name` in the settings may choose."""
    engine = choosing.choose(None)
    if settings.get(FRAMEWORK, engine.framework) != engine.framework:
        engine = choosing.choose(settings[FRAMEWORK])
    engine.get_ready()  # Its builds go side by side, and looking at HDFS would make them in turn.
    return engine


def is_standalone(settings: Mapping[str, str]) -> bool:
    """Return whether a path with no scheme is a local file, as in Hadoop's standalone mode."""
    named = [settings[name] for name in FILE_SYSTEM if name in settings]
    return named[-1].startswith(("file:", "local")) if named else layout.is_standalone()


def _has_scheme(spec: str) -> bool:
    return ":" in spec.partition("/")[0]


def _in_hdfs(spec: str, hdfs: Hdfs) -> str:
    """Return an input path of a Hadoop command with `hdfs:` or `file:` before it.

    A bare path is in HDFS, unless it exists only on this machine.
    """
    if _has_scheme(spec):
        return spec
    if sources.all_local([spec]) and not hdfs.glob(hdfs.absolute(spec)):
        say(
            f"{spec} is not in HDFS, so the one on this machine is read. The output goes to HDFS, "
            f'unless you run eval "$({command()} env --standalone)" first.'
        )
        return f"file:{spec}"
    return f"hdfs:{spec}"


def _local_folder(output: str) -> Path | None:
    """Return the new folder on this machine that an output names, if it names one."""
    if not output.startswith("file:"):
        return None
    folder = Path(sources.require_local("-output", output))
    if os.path.lexists(folder):
        raise UserError(f"the output {folder} exists: remove it with `rm -r {folder}`")
    above = next(parent for parent in folder.absolute().parents if parent.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise UserError(f"cannot make the output {folder}: {above} is not a folder of yours")
    return folder


def _log(source: str, message: str) -> None:
    """Print a log line in Hadoop's format, which tools such as mrjob read."""
    say(f"{datetime.now():%Y-%m-%d %H:%M:%S,%f}"[:-3] + f" INFO {source}: {message}")


def run(
    specification: JobSpecification, inputs: Sequence[str], output: str, engine: HadoopEngine
) -> None:
    """Run a job as Hadoop's command line would: with its paths, and its log lines at the end."""
    settings = dict(specification.settings)
    settings.pop(FRAMEWORK, None)
    named = [settings.pop(name) for name in FILE_SYSTEM if name in settings]
    paths = [*inputs, output]
    if standalone := is_standalone(specification.settings):
        paths = [spec if _has_scheme(spec) else f"file:{spec}" for spec in paths]
    local = _local_folder(paths.pop())
    with engines.connect(engine.name) as hadoop:
        hdfs = hadoop.hdfs
        for file_system in named if not standalone else ():
            hdfs.absolute(file_system)  # It refuses any but its own.
        if not local and hdfs.status(hdfs.absolute(output)):
            raise UserError(
                f"the output {output} exists: remove it with `hadoop fs -rm -r {output}`"
            )
        specification = replace(
            specification,
            input=[_in_hdfs(spec, hdfs) for spec in paths],
            output=None if local else output,
            settings=settings,
            format="text",
        )
        with execute(specification, engine) as done:
            counters, has_printed = done.counters, done.printed.stat().st_size
            if local:
                saving.copy_folder(done.folder, local)
                if done.folder.is_ours_alone():
                    history.remove(done.folder)
    lines = [f"Counters: {len(counters)}"]
    for group, names in groupby(sorted(counters), lambda name: name[0]):
        lines += [f"\t{group}", *(f"\t\t{name}={counters[group, name]}" for _, name in names)]
    if has_printed:
        say(f"The tasks printed something: `{command()} logs` shows it.")
    _log("mapreduce.Job", "\n".join(lines))
    _log("streaming.StreamJob", f"Output directory: {output}")
