"""Runs Streaming scripts with Hadoop's Java formats, partitioners and comparators around them.

Streaming.java runs the job, and has a worker pass lines through one script at a time.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydoop.mapreduce.api import Mapper

import pydoop_jobs_native as native
from hdfs_tools.errors import UserError
from hdfs_tools.text import CHUNK, IS_PARQUET, PARQUET, WIDE_MARKS
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.program import Stage, Translation
from pydoop_jobs.readers.base import Reader, Source
from pydoop_jobs.styles.streaming.script import CAT, ROLES, Script, ScriptProgram, ShowsGroups
from pydoop_jobs.worker.reducing import PassOn
from pydoop_jobs.worker.task import Context

END_OF_KEY = "\ue000"  # For `--grouped`, where a key of several fields holds tabs.
SCRIPT = "script"
MAPRED = "org.apache.hadoop.mapred"
DEFAULTS = {
    "inputformat": f"{MAPRED}.TextInputFormat",
    "outputformat": f"{MAPRED}.TextOutputFormat",
    "partitioner": f"{MAPRED}.lib.HashPartitioner",
    "mapper": f"{MAPRED}.lib.IdentityMapper",
    "reducer": f"{MAPRED}.lib.IdentityReducer",
}
# The settings that name each class. The flags of `mapred streaming` set the first.
CLASS_SETTINGS = {
    "inputformat": ("mapred.input.format.class", "mapreduce.job.inputformat.class"),
    "outputformat": ("mapred.output.format.class", "mapreduce.job.outputformat.class"),
    "partitioner": ("mapred.partitioner.class", "mapreduce.job.partitioner.class"),
    "mapper": ("mapred.mapper.class", "mapreduce.job.map.class"),
    "combiner": ("mapred.combiner.class", "mapreduce.job.combine.class"),
    "reducer": ("mapred.reducer.class", "mapreduce.job.reduce.class"),
}
LAZY = "mapreduce.output.lazyoutputformat.outputformat"
AGGREGATE = f"{MAPRED}.lib.aggregate.ValueAggregator"
BY_KEY_ALONE = (DEFAULTS["partitioner"], f"{MAPRED}.lib.KeyFieldBasedPartitioner")
TEXT_ONLY = [f"stream.{side}.{way}" for side in ("map", "reduce") for way in ("input", "output")]


def take_classes(conf: dict[str, str]) -> dict[str, str]:
    """Remove the settings that name Java classes, and return those by role."""
    for name, value in conf.items():
        is_binary = name in TEXT_ONLY and value.lower() != "text"
        is_apaches = (
            name.startswith(("stream.recordreader.", "stream.io.")) or "hadoop.streaming." in value
        )
        if is_binary or is_apaches:
            raise UserError(
                f"{name}={value} is not supported: scripts read and write lines of text"
            )
    classes = {
        role: conf.pop(name)
        for role, names in CLASS_SETTINGS.items()
        for name in names
        if name in conf
    }
    for role in classes.keys() & {"inputformat", "outputformat"}:
        if (
            classes[role].startswith(("Text", "KeyValueText", "SequenceFile"))
            and "." not in classes[role]
        ):
            classes[role] = f"{MAPRED}.{classes[role]}"
    if classes.get("reducer", "").lower() == "aggregate":
        classes |= {"reducer": f"{AGGREGATE}Reducer", "combiner": f"{AGGREGATE}Combiner"}
    if LAZY in conf:
        classes |= {"lazy": "true", "outputformat": conf.pop(LAZY)}
    return classes


class FromJava(Reader):
    """Reads, in large blocks, the lines that Java has prepared as a Streaming script's input."""

    unpacks = False

    def batches(self, source: Source) -> Iterator[list[tuple[None, bytes]]]:
        while block := source.stream.read(CHUNK):
            yield [(None, block)]


class PassThroughScript(Mapper):
    """Pipes the lines that Java sends through one Streaming script, and sends its output back."""

    def __init__(self, program: "ApacheStreaming", context: Context) -> None:
        self.context, role = context, context.job_conf["pydoop.jobs.script"]
        java = program.roles()
        self.counts = role == "mapper" and "counted" in java
        self.starts_text = role == "mapper" and "Text" in java["inputformat"]
        if role == "reducer" and program.stage is Stage.GROUPED:
            self.script: Script = ShowsGroups(program, context, END_OF_KEY.encode())
        elif role == "mapper" and program.stage is Stage.REDUCE_ONLY:
            self.script = Script(role, program, context, CAT)
        else:
            self.script = Script(role, program, context)

    def map(self, context: Context) -> None:
        if self.starts_text and context.value.startswith(tuple(WIDE_MARKS)):
            raise UserError(
                "the input is UTF-16 or UTF-32, which Hadoop would cut in mid-character: "
                "save it as UTF-8"
            )
        if self.starts_text and context.value.startswith(PARQUET):
            raise UserError(IS_PARQUET)
        self.starts_text = False
        self.script.write(context.value)

    def close(self) -> None:
        for block in self.script.blocks():
            if self.counts:
                counted = native.count_lines(block)
                block = b"".join([b"%d %b\n" % (count, line) for line, count in counted])
            self.context.task.output.append("part-", block)


@dataclass(frozen=True, kw_only=True)
class ApacheStreaming(ScriptProgram):
    """A Streaming job in which Java reads, sorts and writes the records, as Apache's does."""

    name: str = "streaming"
    classes: Mapping[str, str]  # The Java classes that the user named, by role.

    imports = (__name__,)

    def roles(self) -> dict[str, str]:
        """Return the Java class, or `script`, for each role such as mapper or input format."""
        scripts = {role: SCRIPT for role in ROLES if self.commands.of(role)}
        if self.stage is Stage.REDUCE_ONLY:
            scripts["mapper"] = SCRIPT
        java = {**DEFAULTS, **scripts, **self.classes}
        if self.stage is Stage.GROUPED:
            java |= {"reducer": SCRIPT, "outputformat": DEFAULTS["outputformat"]}
            java.pop("combiner", None)
        only_scripts_see_values = (
            java["mapper"] == java["reducer"] == SCRIPT
            and "combiner" not in java
            and java["partitioner"] in BY_KEY_ALONE
        )
        if only_scripts_see_values and self.stage.shuffles:
            java["counted"] = "true"  # Equal lines are shuffled once, with their number.
        return java

    def translate(self, folder: Path) -> Translation:
        reducer = PassOn if self.stage.shuffles else None
        job = Job(Step(partial(PassThroughScript, self), reducer=reducer, reader=FromJava()))
        for_groups = {"stream.reduce.input.field.separator": END_OF_KEY}
        return Translation(
            job,
            takes_any_setting=True,
            is_foreign=True,
            java=self.roles(),
            java_settings=for_groups if self.stage is Stage.GROUPED else {},
            make_printer=lambda separator: job.printer,  # Java prints the lines.
        )
