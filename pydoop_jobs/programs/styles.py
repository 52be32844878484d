"""Which style of job some scripts are."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Scripts
from pydoop_jobs.programs import apache_streaming, hadoop_settings, web_map_reduce
from pydoop_jobs.programs.bundle import Bundle
from pydoop_jobs.programs.program import Commands, Program

ROLES = ("mapper", "combiner", "reducer")
NAMED_STYLES = ("streaming", "wmr", "cs110", "apache")
JAVA_CLASS = re.compile(r"([a-z_]\w*\.)*[A-Z][\w$]+")


def split_as_hadoop_does(command: str) -> list[str]:
    """At spaces and at quotes. A backslash is an ordinary letter."""
    words = re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", command)
    return [word for word in map("".join, words) if word]


def program_of(
    scripts: Scripts, bundle: Bundle, conf: dict[str, str], env: Mapping[str, str] | None
) -> Program:
    """`env` is given by `mapred streaming`. The settings that name Java classes leave `conf`."""
    if scripts.style not in (None, *NAMED_STYLES):
        raise UserError(f"--style {scripts.style}: it takes {', '.join(NAMED_STYLES)}")
    if scripts.sort not in (None, "text", "numeric"):
        raise UserError(f"--sort {scripts.sort}: it takes text or numeric")
    texts = {role: getattr(scripts, role) for role in ROLES}
    if texts["reducer"] == "NONE":
        texts["reducer"], conf[hadoop_settings.REDUCERS] = None, "0"
    for role, text in texts.items():
        if text and _is_java(text, bundle):
            texts[role], conf[apache_streaming.CLASS_SETTINGS[role][0]] = None, text
    split: Callable[[str], list[str]] = shlex.split if env is None else split_as_hadoop_does
    words = {role: bundle.add_command(text, split) for role, text in texts.items()}
    commands = Commands(
        words["mapper"], words["combiner"], words["reducer"], env or {}, env is not None
    )
    functions = [
        role
        for role, command in words.items()
        if command
        and (len(command) == 1 or command[:-1] in [("python",), ("python3",)])
        and (
            scripts.style == "wmr"
            or web_map_reduce.holds_function(bundle.folder / command[-1], role)
        )
    ]
    needs_java = set(hadoop_settings.record_level(conf)) or hadoop_settings.SEPARATOR in conf
    style = scripts.style or ("wmr" if functions else "apache" if needs_java else "streaming")
    if scripts.sort and style != "wmr":
        raise UserError("--sort is for WebMapReduce functions; scripts take Hadoop's comparator")
    if functions and style != "wmr":
        raise UserError(
            f"{texts[functions[0]]} is a WebMapReduce function: run it with submit --mapper"
        )
    java = apache_streaming.take_classes(conf) if style == "apache" else {}
    return Program(
        style=style,
        commands=commands,
        options={"functions": functions, "sort": scripts.sort, "java": java},
    )


def _is_java(text: str, bundle: Bundle) -> bool:
    is_program = text in bundle.origins or os.path.exists(text) or shutil.which(text)
    return not is_program and (
        text.lower() == "aggregate" or JAVA_CLASS.fullmatch(text) is not None
    )
