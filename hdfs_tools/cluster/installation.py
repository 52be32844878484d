"""Finds the `hadoop` command of the user's cluster, with its jars and its environment."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.places import is_a_sandboxes
from hdfs_tools.toolchain.builds import fingerprint
from hdfs_tools.toolchain.hadoop import OLDEST_HADOOP

PATHS = ("HADOOP_CONF_DIR", "HADOOP_HOME")


def command(name: str = "hadoop") -> str:
    """Return the path of the cluster's `hadoop` command, or of another such as `hdfs`."""
    homes = [f"{home}/bin" for home in [os.environ.get("HADOOP_HOME")] if home]
    theirs = [folder for folder in homes + os.get_exec_path() if not is_a_sandboxes(Path(folder))]
    found = shutil.which(name, path=os.pathsep.join(theirs))
    if found is None:
        raise UserError(f"the cluster's `{name}` is neither on PATH nor in HADOOP_HOME/bin")
    return os.path.abspath(found)


def environment() -> dict[str, str]:
    """Return the environment variables for running `hadoop jar` in a temporary folder."""
    env = {name: os.path.abspath(os.environ[name]) for name in PATHS if os.environ.get(name)}
    options = f"{os.environ.get('HADOOP_CLIENT_OPTS', '')} -Djava.io.tmpdir=."
    return {**os.environ, **env, "HADOOP_CLIENT_OPTS": options}


@functools.cache
def class_path() -> str:
    """Return the Java class path of the cluster's Hadoop. Refuse a version that is too old."""
    asking = [command(), "classpath", "--glob"]
    try:
        answer = subprocess.run(asking, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError as failure:
        cause = str(getattr(failure, "stderr", None) or failure).strip()
        raise UserError(f"`{' '.join(asking)}` failed: {cause}") from None
    jars = answer.stdout.strip().splitlines()[-1]
    found = re.search(r"hadoop-common-((\d+)\.(\d+)[\d.]*\d)", jars)
    if found and (int(found[2]), int(found[3])) < OLDEST_HADOOP:
        oldest = ".".join(map(str, OLDEST_HADOOP))
        raise UserError(f"{asking[0]} is Hadoop {found[1]}, and jobs need {oldest} or later")
    return jars


def build_hash_of(class_path: str) -> str:
    """Return a hash of a Hadoop's jars that does not depend on where they are."""
    return fingerprint(*map(os.path.basename, class_path.split(":")))
