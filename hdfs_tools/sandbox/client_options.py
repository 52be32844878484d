"""Turns variables such as HADOOP_OPTS into JVM options, as Hadoop's shell scripts do."""

import os
import shlex

from hdfs_tools.errors import UserError

# These say who runs a command, or how its JVM starts, so the command needs a JVM of its own.
READ_BY_JAVA = (
    "HADOOP_USER_NAME",
    "HADOOP_PROXY_USER",
    "HADOOP_CLASSPATH",
    "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS",
    "JDK_JAVA_OPTIONS",
)


def java_options(tool: str, subcommand: str) -> list[str]:
    """Return the JVM options that the user's variables give a command such as `hdfs dfs`."""
    env, options = os.environ, []
    largest = ["YARN_HEAPSIZE"] * (tool == "yarn") + ["HADOOP_HEAPSIZE_MAX", "HADOOP_HEAPSIZE"]
    for flag, names in {"-Xmx": largest, "-Xms": ["HADOOP_HEAPSIZE_MIN"]}.items():
        if size := next(filter(None, map(env.get, names)), None):
            options.append(f"{flag}{size}m" if size.isdecimal() else f"{flag}{size}")
    if libraries := env.get("JAVA_LIBRARY_PATH"):
        options.append(f"-Djava.library.path={libraries}")
    level = env.get("HADOOP_LOGLEVEL")
    if logger := env.get("HADOOP_ROOT_LOGGER") or (level and f"{level},console"):
        options.append(f"-Dhadoop.root.logger={logger}")
    names = ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS", f"{tool}_{subcommand}_OPTS".upper()]
    for name in [*names, *(["YARN_OPTS", "YARN_CLIENT_OPTS"] if tool == "yarn" else [])]:
        try:
            options += shlex.split(env.get(name, ""))
        except ValueError as mistake:
            raise UserError(f"cannot read {name}: {mistake}") from None
    return options


def class_path(hadoops: list[str]) -> list[str]:
    """Return Hadoop's class path, with the entries of HADOOP_CLASSPATH before or after it."""
    users = list(filter(None, [os.environ.get("HADOOP_CLASSPATH")]))
    return users + hadoops if os.environ.get("HADOOP_USER_CLASSPATH_FIRST") else hadoops + users
