"""Runs a job with the flags of `pydoop script` or `pydoop submit`."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hdfs_tools.console import command, say
from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import pydoop
from pydoop_jobs.programs import hadoop_settings
from pydoop_jobs.programs.settings import assigned
from pydoop_jobs.runner.specification import JobSpecification
from pydoop_jobs.styles import compatibility
from pydoop_jobs.styles.pydoop.java_formats import AVRO, Formats
from pydoop_jobs.styles.pydoop.programs import PydoopProgram, PydoopScript, PydoopSubmit

BRIDGE = "it.crs4.pydoop.mapreduce.pipes.PydoopAvro{}{}Bridge"
AVRO_MODES = {"k": ["key"], "v": ["value"], "kv": ["key", "value"]}
LISTS = "set-env python-zip upload-file-to-cache upload-archive-to-cache libjars"
LISTS += " cache-file cache-archive"
VALUES = (
    "job-name python-program hadoop-conf input-format output-format pstats-dir pstats-fmt log-level"
)
# The worker finds the program's reader and writer, and makes its own environment and folder.
WITHOUT_EFFECT = (
    "no-override-home no-override-env no-override-ld-path no-override-pypath no-override-path "
    "disable-property-name-conversion do-not-use-java-record-reader do-not-use-java-record-writer "
    "keep-wd"
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"{command()} pydoop", description=__doc__, fromfile_prefix_chars="@"
    )
    parser.add_argument("-V", "--version", action="version", version=pydoop.VERSION)
    tools = parser.add_subparsers(dest="tool", required=True)
    script = tools.add_parser("script", help="run a module of functions")
    submit = tools.add_parser("submit", help="run a module that calls run_task")
    for tool in (script, submit):
        for name in ("module", "input", "output"):
            tool.add_argument(name, metavar=name.upper())
        tool.add_argument("--num-reducers", type=int)
        tool.add_argument("-D", "--job-conf", action="append", default=[], metavar="NAME=VALUE")
        for name in LISTS.split():
            tool.add_argument(f"--{name}", action="append", default=[])
        for name in VALUES.split():
            tool.add_argument(f"--{name}")
        for name in [*WITHOUT_EFFECT.split(), "pretend"]:
            tool.add_argument(f"--{name}", action="store_true")
        for name in ("--avro-input", "--avro-output"):
            tool.add_argument(name, type=str.lower, choices=AVRO_MODES)
    script.add_argument("-m", "--map-fn", default="mapper")
    script.add_argument("-r", "--reduce-fn", default="reducer")
    script.add_argument("-c", "--combine-fn", "--combiner-fn")
    script.add_argument("-t", "--kv-separator")
    submit.add_argument("--entry-point", default="__main__")
    return parser


def _settings(given: argparse.Namespace) -> list[str]:
    flags = {
        hadoop_settings.REDUCERS: given.num_reducers,
        hadoop_settings.SEPARATOR: getattr(given, "kv_separator", None),
        "mapreduce.job.name": given.job_name,
        "pydoop.jobs.pstats.dir": given.pstats_dir,
        "pydoop.jobs.pstats.fmt": given.pstats_fmt,
    }
    python = given.python_program and (shutil.which(given.python_program) or given.python_program)
    if python and Path(python).parent != Path(sys.executable).parent:
        say(f"Tasks run on the Python that Pydoop was built for, not on {python}")
    from_file = compatibility.settings_in(given.hadoop_conf) if given.hadoop_conf else []
    return (
        from_file
        + [f"{name}={value}" for name, value in flags.items() if value is not None]
        + given.job_conf
    )


def _java(given: argparse.Namespace, conf: dict[str, str]) -> dict[str, str]:
    """Return the Java input and output format classes that the flags name, by role.

    For Avro it returns Pydoop's bridge classes, and puts the formats behind them in `conf`.
    """
    java = {}
    for way in ("input", "output"):
        named, mode = getattr(given, f"{way}_format"), getattr(given, f"avro_{way}")
        if way == "output" and not named and hadoop_settings.flag(conf, hadoop_settings.COMPRESS):
            named = None if mode else "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"
        if mode:
            fields = "".join(map(str.title, AVRO_MODES[mode]))
            java[f"{way}format"] = BRIDGE.format(way.title(), fields)
            conf |= {f"mapreduce.pipes.{way}format": named} if named else {}
            conf |= {f"{AVRO}.output": mode.upper()} if way == "output" else {}
        elif named and not (way == "input" and given.do_not_use_java_record_reader):
            java[f"{way}format"] = named
        elif named:
            raise UserError("--input-format with the program's own record reader is not supported")
    return java


def _schemas(mode: str | None, conf: dict[str, str]) -> dict[str, str]:
    names = {field: f"{AVRO}.{field}.output.schema" for field in AVRO_MODES.get(mode or "", [])}
    for name in set(names.values()) - conf.keys():
        raise UserError(f"--avro-output {mode} needs -D {name}=SCHEMA")
    return {field: conf[name] for field, name in names.items()}


def _program(given: argparse.Namespace, formats: Formats) -> PydoopProgram:
    shared: dict[str, Any] = {
        "formats": formats,
        "env": assigned(given.set_env),
        "python_path": [Path(zipped).stem for zipped in given.python_zip],
        "uses_avro": bool(given.avro_input or given.avro_output),
    }
    if given.tool == "submit":
        return PydoopSubmit(name=given.module, entry_point=given.entry_point, **shared)
    file = Path(os.path.abspath(given.module))
    functions = {"mapper": given.map_fn, "reducer": given.reduce_fn, "combiner": given.combine_fn}
    return PydoopScript(name=file.stem, file=file, functions=functions, **shared)


def _in_hdfs(paths: Sequence[str]) -> list[str]:
    return [f"hdfs:{path.removeprefix('hdfs:')}" for path in paths]


def main(arguments: Sequence[str]) -> None:
    """Parse the arguments of the `pydoop` command, and run the job that they describe."""
    given, unknown = _parser().parse_known_args(arguments)
    if any(unknown):
        raise UserError(f"pydoop {given.tool} does not take {' '.join(unknown)}")
    conf = hadoop_settings.with_new_names(assigned(_settings(given)))
    engine = compatibility.engine_for(conf)
    java = _java(given, conf)
    formats = Formats(java, _schemas(given.avro_output, conf))
    if given.pretend:
        lines = [f"{name}={value}" for name, value in conf.items()]
        print(*lines, *(f"{role}: {name}" for role, name in java.items()), sep="\n")
        return
    script = [given.module] if given.tool == "script" else []
    zipped = given.upload_archive_to_cache + given.python_zip
    needs_pydoops = any(name.startswith("it.crs4.pydoop.") for name in java.values())
    specification = JobSpecification(
        _program(given, formats),
        settings=conf,
        files=[*given.upload_file_to_cache, *_in_hdfs(given.cache_file), *script],
        archives=[
            *(f"{each}#{Path(each).stem}" for each in zipped),
            *_in_hdfs(given.cache_archive),
        ],
        jars=compatibility.listed(given.libjars),
        default_jars=engine.pydoop_format_jars() if needs_pydoops else [],
    )
    compatibility.run(specification, [given.input], given.output, engine)
