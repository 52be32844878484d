"""Runs the product as a user does: by its command line."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from hdfs_tools.hdfs import Hdfs
from hdfs_tools.sandbox.daemons import Sandbox

CHECKOUT = Path(__file__).parents[1]
SHARED = CHECKOUT.parent / "shared/data"
DATA = CHECKOUT / "data"
INVOKE = [sys.executable, "-P", "-m", "pydoop_jobs"]
TIMEOUT = 420  # The first command may have to build the toolchain.
JOB_IMPORTS = """\
import os, signal, sys, time
from pydoop.mapreduce import pipes
from pydoop.mapreduce.api import Mapper, Partitioner, Reducer
from pydoop_jobs import Job, Setting, Step
"""
# For a property that runs a whole job.
forks_each_time = settings(max_examples=20, derandomize=True, deadline=None, database=None)
needs_spark = pytest.mark.skipif(
    not importlib.util.find_spec("pyspark") and "CI" not in os.environ,
    reason="PySpark is not installed: pip install -e '.[spark]'",
)
needs_user_namespaces = pytest.mark.skipif(
    subprocess.call(["unshare", "--map-root-user", "true"], stderr=subprocess.DEVNULL) != 0,
    reason="this kernel gives us no user namespaces",
)


class User:
    def __init__(self, home, folder):
        self.home, self.folder = Path(home), Path(folder)
        self.sandbox = Sandbox(self.home)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("HADOOP_")}
        self.env.pop("PYDOOP_JOBS_COMMAND", None)
        self.env.pop("PYDOOP_JOBS_ENGINE", None)
        self.env["PYDOOP_JOBS_HOME"] = str(home)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.prefix, self.seconds = [], TIMEOUT
        self.own = self.folder.name  # A folder in HDFS that no other test uses.

    def start(self, *arguments, command=INVOKE):
        return subprocess.Popen(
            [*self.prefix, *command, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def invoke(self, *arguments, check=True, stdin=b"", command=INVOKE):
        done = finish(self.start(*arguments, command=command), stdin, self.seconds)
        assert not check or done.returncode == 0, done.stderr
        return done

    def refusal(self, *arguments):
        """The message of a command that must fail, in our words."""
        return failure_of(self.invoke(*arguments, check=False))

    def result(self, *arguments):
        return self.invoke("submit", "--save", "-", *arguments).stdout

    def shell(self, script, check=True):
        script = f'set -eo pipefail; eval "$(pydoop-jobs env)"\n{script}'
        return self.invoke("-c", script, command=["bash"], check=check)

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def job(self, source, name="job.py"):
        return self.write(name, JOB_IMPORTS + textwrap.dedent(source))

    @property
    def hdfs(self):
        if not self.sandbox.serving("hdfs"):
            self.invoke("sandbox.start")
        return Hdfs(self.sandbox.conf)

    def read(self, path):
        return self.hdfs.read(self.hdfs.absolute(path))

    def put(self, path, content):
        self.hdfs.write(self.hdfs.absolute(path), [content], overwrite=True)

    def names(self, folder):
        children = self.hdfs.children(self.hdfs.absolute(folder))
        return [child.path.rpartition("/")[2] for child in children]


def copy_checkout(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    return shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=ignored)


def network_settings():
    wanted = re.compile(r"^PIP_(?!FIND)|CERT|_PROXY$|^CONDA_", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if wanted.search(name)}


def finish(process, stdin=b"", seconds=TIMEOUT):
    try:
        out, err = process.communicate(stdin, timeout=seconds)
    finally:
        process.kill()
    decoded = (stream.decode(errors="surrogateescape") for stream in (out, err))
    return subprocess.CompletedProcess(process.args, process.returncode, *decoded)


def failure_of(done):
    assert done.returncode != 0, done.stderr
    assert not re.search(r"\tat \w+\.|pydoop_jobs/cli\.py", done.stderr), done.stderr
    return done.stderr


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def listeners(pid):
    """The addresses on which a process and its descendants accept connections."""
    found = set()
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.Error):
            found |= {c.laddr for c in process.net_connections("tcp") if c.status == "LISTEN"}
    return found
