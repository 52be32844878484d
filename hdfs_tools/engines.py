"""Chooses between the sandbox and a cluster, and connects a command to that Hadoop."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.places import is_a_sandboxes
from hdfs_tools.sandbox.daemons import Sandbox

if TYPE_CHECKING:
    from hdfs_tools.cluster.files import ClusterFiles

ENGINE_VARIABLE = "PYDOOP_JOBS_ENGINE"
DESCRIPTIONS = {
    "local": "the sandbox's HDFS and Hadoop's local runner",
    "yarn": "the sandbox's HDFS and YARN",
    "cluster": "the Hadoop that HADOOP_CONF_DIR names",
}


@dataclass(frozen=True)
class Hadoop:
    """A running Hadoop: the engine's name, its configuration folder, and a client for its HDFS."""

    engine: str
    conf: Path
    hdfs: Hdfs
    sandbox_pid: int | None = None
    cluster: "ClusterFiles | None" = None

    def require_alive(self) -> None:
        """Raise UserError if the sandbox's daemons have died.

        A job would notice only at its next read or write, which may be far off.
        """
        if self.sandbox_pid is not None and Sandbox().pid("hdfs") != self.sandbox_pid:
            raise UserError("the sandbox stopped while the job was running: run the job again")


def cluster_conf() -> Path | None:
    """Return the cluster's configuration folder from HADOOP_CONF_DIR, or None if there is none.

    A variable that points at a sandbox's folder does not count.
    """
    named = os.environ.get("HADOOP_CONF_DIR")
    if not named or is_a_sandboxes(Path(named)):
        return None
    return None if Path(named).resolve() == Sandbox().conf.resolve() else Path(named)


def choose(engine: str | None) -> str:
    """Return the engine to run jobs on: `local`, `yarn` or `cluster`.

    `engine` is the user's choice. Without one, the environment variables decide.
    """
    engine = engine or ("cluster" if cluster_conf() else os.environ.get(ENGINE_VARIABLE, "local"))
    if engine not in DESCRIPTIONS:
        raise UserError(f"--engine is {engine!r}; it takes {', '.join(DESCRIPTIONS)}")
    return engine


@lru_cache(maxsize=1)
def _client(conf: Path, _daemon: int | None, _process: int) -> Hdfs:
    """Return the shared HDFS client for an address.

    One serves a whole loop of jobs, since a client never closes its connection.
    """
    return Hdfs(conf)


@contextmanager
def connect(engine: str | None, *, to_run_jobs: bool = False) -> Iterator[Hadoop]:
    """Connect to the cluster, or start the sandbox and keep it running within the `with`."""
    engine = choose(engine)
    if engine == "cluster":
        conf = cluster_conf()
        if conf is None or not (conf / "core-site.xml").is_file():
            raise UserError(
                "HADOOP_CONF_DIR must name the folder of your cluster's core-site.xml; "
                "--engine local uses the sandbox"
            )
        from hdfs_tools.cluster.files import ClusterFiles

        yield Hadoop(engine, conf, files := ClusterFiles(conf), cluster=files)
        return
    # With these set, HDFS would take the sandbox's owner for another user.
    for name in ("HADOOP_USER_NAME", "HADOOP_PROXY_USER", "HADOOP_TOKEN_FILE_LOCATION"):
        os.environ.pop(name, None)
    sandbox = Sandbox()
    with sandbox.in_use(yarn=to_run_jobs and engine == "yarn"):
        pid = sandbox.pid("hdfs")
        yield Hadoop(engine, sandbox.conf, _client(sandbox.conf, pid, os.getpid()), pid)


class Connection(ExitStack):
    """A lazy connection to Hadoop, so that a command which never needs HDFS does not start it."""

    def __init__(self, engine: str | None, *, to_run_jobs: bool = False) -> None:
        super().__init__()
        self.engine, self.to_run_jobs = engine, to_run_jobs

    @cached_property
    def hadoop(self) -> Hadoop:
        return self.enter_context(connect(self.engine, to_run_jobs=self.to_run_jobs))

    def hdfs(self) -> Hdfs:
        return self.hadoop.hdfs
