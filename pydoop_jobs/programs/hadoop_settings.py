"""Checks Hadoop's settings. One that changes what a job computes is honoured or refused."""

import re
from collections.abc import Mapping

from hdfs_tools.errors import UserError

PREFIXES = (
    "mapreduce.",
    "mapred.",
    "yarn.",
    "dfs.",
    "fs.",
    "io.",
    "ipc.",
    "hadoop.",
    "stream.",
    "parquet.compression",
)
REDUCERS, MAPS = "mapreduce.job.reduces", "mapreduce.job.maps"
SEPARATOR = "mapreduce.output.textoutputformat.separator"
RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
LARGEST_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"
SMALLEST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
CODEC, PARQUET_CODEC = f"{COMPRESS}.codec", "parquet.compression"
# Hadoop translates the other old names itself.
NEW_NAMES = {
    "mapred.reduce.tasks": REDUCERS,
    "mapred.map.tasks": MAPS,
    "mapred.textoutputformat.separator": SEPARATOR,
    "mapred.input.dir.recursive": RECURSIVE,
    "mapred.max.split.size": LARGEST_SPLIT,
    "mapred.min.split.size": SMALLEST_SPLIT,
    "mapred.output.compress": COMPRESS,
    "mapred.output.compression.codec": CODEC,
    "mapred.job.name": "mapreduce.job.name",
    "mapred.task.timeout": "mapreduce.task.timeout",
}
# How records are read, cut into keys, sorted and written, where Java does that.
RECORD_LEVEL = re.compile(
    r"stream\.(?!non\.zero|stderr).*|.*(key\.?field|keypartitioner|keycomparator|text\.key\.|linespermap|record\.delimiter"
    r"|key\.value\.separator|linerecordreader|fieldsel|data\.field\.separator|partition\.binary"
    r"|totalorderpartitioner|fileoutputformat\.compress|mapred\.output\.compress|output\.basename"
    r"|lazyoutputformat|multipleoutputs|key\.fields\.for|groupfn|pathfilter).*"
    r"|(mapreduce|mapred)\.(?!job\.(maps|reduces)$).*(format|comparator|partitioner|mapper|reducer"
    r"|map|reduce|combiner?|key|value|runner)\.class",
    re.IGNORECASE,
)
TAKEN_BY = {
    "inputformat": r"linespermap|\.delimiter|key\.value\.separator|linerecordreader|pathfilter",
}
COMPRESSION = re.compile(r"output(format)?\.compress")  # Every job honours these.
OURS_TO_SET = {
    r"fs\.defaultFS|fs\.default\.name": "HADOOP_CONF_DIR names the file system",
    r"mapreduce\.framework\.name|mapred\.job\.tracker": "use --engine",
    r"mapreduce\.input\.fileinputformat\.inputdir|mapred\.input\.dir": "use --input",
    r"mapreduce\.output\.fileoutputformat\.outputdir|mapred\.output\.dir": "use --output",
    r"(mapreduce\.job|mapred)\.cache\.(files|archives)|tmp(files|archives)": "use --file",
    r"mapreduce\.outputcommitter\.factory\.class": "a result needs Hadoop's FileOutputCommitter",
    r"mapred(uce)?\..*(\.skip\.|failures\.(max)?percent).*": "use --skip-bad",
}


def with_new_names(conf: Mapping[str, str]) -> dict[str, str]:
    """Return Hadoop settings with each deprecated name, such as `mapred.map.tasks`, also renamed.

    If a setting is given under both names, the later value wins.
    """
    renamed = {NEW_NAMES.get(name, name): value for name, value in conf.items()}
    return renamed | {old: renamed[new] for old, new in NEW_NAMES.items() if old in conf}


def is_hadoops(name: str) -> bool:
    """Return whether a setting's name is one of Hadoop's, and not one that a job declares."""
    return name.startswith(PREFIXES) or RECORD_LEVEL.fullmatch(name) is not None


def record_level(conf: Mapping[str, str]) -> list[str]:
    """Return the names of the settings, such as key comparators, that only Java code can obey."""
    return [
        name
        for name, value in conf.items()
        if RECORD_LEVEL.fullmatch(name)
        and (NEW_NAMES.get(name, name), value.lower()) != (COMPRESS, "false")
    ]


def refuse_ours(conf: Mapping[str, str]) -> None:
    """Raise UserError for a Hadoop setting that we control, such as the input folder."""
    for pattern, instead in OURS_TO_SET.items():
        for name in filter(re.compile(pattern).fullmatch, conf):
            raise UserError(f"the setting {name} is not supported: {instead}")


def refuse_record_level(conf: Mapping[str, str], java: Mapping[str, str]) -> None:
    """Raise UserError for a setting that only a Java class obeys, if the job has no such class.

    `java` has the job's Java classes by role, such as `inputformat`.
    """
    for name in record_level(conf):
        if COMPRESSION.search(name):
            continue
        if "mapper" in java or any(re.search(TAKEN_BY.get(role, "(?!)"), name) for role in java):
            continue
        raise UserError(
            f"the setting {name} would have no effect: it is for Java's records, "
            "and this job's are read, sorted and written by Python"
        )


def number(conf: Mapping[str, str], name: str, lowest: int = 1) -> int | None:
    """Return a Hadoop setting as a whole number, or None if it is not given."""
    text = conf.get(name)
    if text is not None and not (text.strip().isdecimal() and int(text) >= lowest):
        raise UserError(f"{name}={text}: it takes a whole number from {lowest} up")
    return int(text) if text else None


def flag(conf: Mapping[str, str], name: str) -> bool:
    """Return a Hadoop setting as a boolean, which is False if the setting is not given."""
    if (text := conf.get(name, "false").strip().lower()) not in ("true", "false"):
        raise UserError(f"{name}={conf[name]}: it takes true or false")
    return text == "true"
