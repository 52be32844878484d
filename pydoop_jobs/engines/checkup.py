"""Checks a cluster for `doctor`, by trying each thing that a job needs there in turn."""

import posixpath
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hdfs_tools import engines
from hdfs_tools.cluster import installation
from hdfs_tools.console import counted
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import PRIVATE_FOLDER
from pydoop_jobs.engines.cluster import Cluster, containers
from pydoop_jobs.programs.program import Program
from pydoop_jobs.results import history
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.specification import JobSpecification


def findings(word_count: Program) -> Iterator[tuple[str, str]]:
    """Check a cluster step by step, and yield each check's name and outcome.

    Raise UserError at the first check that fails.
    """
    yield "Command", installation.command()
    with engines.connect(Cluster.name) as hadoop:
        files = hadoop.cluster
        assert files
        yield "Configuration", f"{hadoop.conf}, for {files.address}"
        yield "Login", files.settings.get("hadoop.security.authentication", "simple")
        yield "Home folder", files.home
        files.write(
            trial := posixpath.join(files.absolute(PRIVATE_FOLDER), secrets.token_hex(8)), [b"a"]
        )
        files.delete(trial)
        yield "Writing", "works, within your quota"
        nodes = files.nodes()
        room = counted(containers(nodes), "task")
        yield "YARN", f"{counted(len(nodes), 'node')}, with room for {room} at once"
    yield "A tiny job", _tiny_job(word_count)


def _tiny_job(word_count: Program) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "1.txt")).write_text("a a\n")
        with execute(JobSpecification(word_count, f"file:{text}"), Cluster()) as done:
            answer = b"".join(done.folder.pieces())
            history.remove(done.folder)
    if answer != b"a\t2\n":
        raise UserError(f"a word count of `a a` gave {answer!r}")
    return "ran, so the queue and the nodes' Java, Python and memory are fine"
