"""Runs a job with the flags of `mapred streaming`."""

import argparse
import os
import re
from collections.abc import Sequence

from hdfs_tools.console import command
from hdfs_tools.errors import UserError
from pydoop_jobs.job import Scripts
from pydoop_jobs.programs.settings import assigned
from pydoop_jobs.runner.specification import JobSpecification
from pydoop_jobs.styles import compatibility
from pydoop_jobs.styles.choosing import AnyScripts

LISTS = {
    "input": "files, folders or globs in HDFS",
    "file": "a file for the tasks' folder",
    "files": "files for the tasks' folder, with commas between, and #name to rename one",
    "archives": "archives to unpack there",
    "cacheFile": "as -files",
    "cacheArchive": "as -archives",
    "libjars": "jars with Java classes",
    "cmdenv": "NAME=VALUE for the scripts' environment",
    "conf": "an XML file of settings",
}
VALUES = {
    "output": "a new folder in HDFS",
    "mapper": "a command or a Java class",
    "combiner": "a command or a Java class",
    "reducer": "a command, a Java class, aggregate or NONE",
}
# Flags that stand for a setting, and win over -D.
SETTINGS = {
    "numReduceTasks": "mapreduce.job.reduces",
    "inputformat": "mapred.input.format.class",
    "outputformat": "mapred.output.format.class",
    "partitioner": "mapred.partitioner.class",
    "io": "stream.map.input",
    "fs": "fs.defaultFS",
}
NO_XML_READER = (
    "-inputreader is not supported: its classes are in Apache's own Streaming jar, which Maven "
    "does not serve. Have `hadoop jar` run that jar, or cut XML into records at their end tag with "
    "-D 'textinputformat.record.delimiter=</page>'"
)
NOT_SUPPORTED = ("mapdebug", "reducedebug", "background", "jt", "tokenCacheFile")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"{command()} streaming", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("-help", "-info", action="help", help=argparse.SUPPRESS)
    for name, about in LISTS.items():
        parser.add_argument(
            f"-{name}", f"--{name}", action="extend", nargs="+", default=[], metavar="X", help=about
        )
    for name, about in (VALUES | {flag: f"sets {name}" for flag, name in SETTINGS.items()}).items():
        parser.add_argument(f"-{name}", f"--{name}", metavar="X", help=about)
    parser.add_argument(
        "-D", "-jobconf", action="append", default=[], metavar="NAME=VALUE", help="a setting"
    )
    parser.add_argument("-lazyOutput", action="store_true", help="write no empty part")
    parser.add_argument("-verbose", "-debug", action="store_true", help=argparse.SUPPRESS)
    return parser


def main(arguments: Sequence[str]) -> None:
    """Parse the arguments of `mapred streaming`, and run the job that they describe."""
    if "-inputreader" in arguments:
        raise UserError(NO_XML_READER)
    for name in NOT_SUPPORTED:
        if f"-{name}" in arguments:
            raise UserError(f"-{name} is not supported")
    given = _parser().parse_args(arguments)
    if not given.input or not given.output:
        raise UserError("a Streaming job needs -input and -output; -help lists the other flags")
    settings = [each for file in given.conf for each in compatibility.settings_in(file)] + given.D
    settings += [
        f"{name}={value}" for flag, name in SETTINGS.items() if (value := getattr(given, flag))
    ]
    if given.lazyOutput:
        written = given.outputformat or "org.apache.hadoop.mapred.TextOutputFormat"
        settings += [f"mapreduce.output.lazyoutputformat.outputformat={written}"]
    conf = assigned(settings)
    engine = compatibility.engine_for(conf)
    path = {"PATH": os.environ.get("PATH", os.defpath)} if engine.is_on_this_machine else {}
    program = AnyScripts(
        name="streaming",
        scripts=Scripts(given.mapper, given.reducer, combiner=given.combiner, style="apache"),
        env=path | assigned(given.cmdenv),
        folder=os.getcwd() if compatibility.is_standalone(conf) else None,
        merges_results=False,
    )
    specification = JobSpecification(
        program,
        settings=conf,
        files=[*given.file, *compatibility.listed(given.files + given.cacheFile)],
        archives=compatibility.listed(given.archives + given.cacheArchive),
        jars=compatibility.listed(given.libjars),
    )
    inputs = [spec for each in given.input for spec in re.split(r",(?![^{]*})", each) if spec]
    compatibility.run(specification, inputs, given.output, engine)
