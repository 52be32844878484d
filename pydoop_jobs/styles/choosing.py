"""Tells which style a job is written in. Only this module knows them all."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Job, Scripts, Step
from pydoop_jobs.loading import modules
from pydoop_jobs.loading.bundle import Bundle
from pydoop_jobs.programs import hadoop_settings
from pydoop_jobs.programs.program import Program
from pydoop_jobs.styles.classes import JobFile, JobObject
from pydoop_jobs.styles.streaming.script import ROLES, Command, Commands

SCRIPT_STYLES = ("streaming", "wmr", "cs110", "apache")
JAVA_CLASS = re.compile(r"([a-z_]\w*\.)*[A-Z][\w$]+")
AnyJob = Job | Step | Scripts | str | os.PathLike[str]


def program_of(job: AnyJob) -> Program:
    """Wrap what `run` takes as a job, such as a `Step`, `Scripts` or a path, as a `Program`."""
    if isinstance(job, Step | Job):
        return JobObject(name="job", job=Job(job) if isinstance(job, Step) else job)
    if isinstance(job, Scripts):
        return AnyScripts(name="scripts", scripts=job)
    with modules.IMPORTING:  # While another thread loads a job, the working folder may be another.
        return JobFile.named(os.fspath(job))


@dataclass(frozen=True, kw_only=True)
class AnyScripts(Program):
    """A job given as scripts, whose style, such as Streaming, is decided once they are read."""

    scripts: Scripts
    env: Mapping[str, str] | None = None  # Only `mapred streaming` gives one.
    folder: str | None = None  # The user's, where scripts are to find its files.

    def __post_init__(self) -> None:
        if self.scripts.style not in (None, *SCRIPT_STYLES):
            raise UserError(f"--style {self.scripts.style}: it takes {', '.join(SCRIPT_STYLES)}")
        if self.scripts.sort not in (None, "text", "numeric"):
            raise UserError(f"--sort {self.scripts.sort}: it takes text or numeric")

    def packed(self, bundle: Bundle, settings: dict[str, Any]) -> Program:
        # These import Pydoop, which is not built until the engine is ready.
        from pydoop_jobs.styles import cs110, web_map_reduce
        from pydoop_jobs.styles.streaming import apache, pipeline

        settings |= hadoop_settings.with_new_names(settings)
        by_role = self._add_commands(bundle, settings, apache.CLASS_SETTINGS)
        commands = Commands.in_bundle(bundle, by_role, self.env, self.folder)
        style, sort = self.scripts.style, self.scripts.sort
        functions = web_map_reduce.function_roles(bundle.folder, by_role, is_named=style == "wmr")
        if style == "wmr" or (functions and not style):
            return web_map_reduce.WebMapReduce(commands=commands, functions=functions, sort=sort)
        if sort:
            raise UserError(
                "--sort is for WebMapReduce functions; scripts take Hadoop's comparator"
            )
        if functions:
            text = getattr(self.scripts, functions[0])
            raise UserError(f"{text} is a WebMapReduce function: run it with submit --mapper")
        if style == "cs110":
            return cs110.Cs110(commands=commands)
        needs_java = hadoop_settings.record_level(settings) or hadoop_settings.SEPARATOR in settings
        if style == "apache" or (needs_java and not style):
            return apache.ApacheStreaming(commands=commands, classes=apache.take_classes(settings))
        return pipeline.Pipeline(commands=commands)

    def _add_commands(
        self, bundle: Bundle, settings: dict[str, Any], naming: Mapping[str, tuple[str, ...]]
    ) -> dict[str, Command]:
        """Copy the scripts into the job's files, and return the mapper's and the others' commands.

        A role that names a Java class gets no command. The class goes into the setting that
        `naming` gives.
        """
        texts = {role: getattr(self.scripts, role) for role in ROLES}
        if texts["reducer"] == "NONE":
            texts["reducer"] = None
            settings[hadoop_settings.REDUCERS] = "0"
        for role, text in texts.items():
            if text and _is_java(text, bundle):
                texts[role] = None
                settings[naming[role][0]] = text
        split = shlex.split if self.env is None else _split_as_hadoop_does
        return {role: bundle.add_command(text, split) for role, text in texts.items()}


def _split_as_hadoop_does(command: str) -> list[str]:
    """Split a command at spaces and quotes, as Hadoop does. A backslash is an ordinary letter."""
    words = re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", command)
    return [word for word in map("".join, words) if word]


def _is_java(text: str, bundle: Bundle) -> bool:
    if text in bundle.origins or os.path.exists(text) or shutil.which(text):
        return False
    return text.lower() == "aggregate" or JAVA_CLASS.fullmatch(text) is not None
