"""The default engine: the sandbox's HDFS, and Hadoop's local runner."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path

from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from pydoop_jobs.engines import task_python
from pydoop_jobs.engines.hadoop import fork_server
from pydoop_jobs.engines.hadoop.configuration import PYTHON, Conf
from pydoop_jobs.engines.hadoop.engine import HadoopEngine, Submitted
from pydoop_jobs.engines.hadoop.fork_server import ForkServer
from pydoop_jobs.engines.hadoop.jvm import Jvm
from pydoop_jobs.runner.preparing import Prepared


class Local(HadoopEngine):
    """The default engine. Hadoop's local runner runs each task as a thread with a forked Python."""

    name = framework = "local"
    retries_tasks = False
    large_file = 16 << 20  # A task is cheap here, since it starts no JVM.

    def get_ready(self) -> None:
        super().get_ready()
        fork_server.start_early(self.name)

    def run(self, prepared: Prepared) -> Submitted:
        if prepared.specification.python_archive:
            raise UserError("--python-archive is for --engine yarn or cluster")
        return super().run(prepared)

    def forks_tasks(self, prepared: Prepared) -> bool:
        return PYTHON not in prepared.conf

    def fork_server(self, prepared: Prepared) -> AbstractContextManager[ForkServer | None]:
        if self.forks_tasks(prepared):
            return fork_server.lend(prepared.packages)
        return super().fork_server(prepared)

    def job_settings(self, hadoop: Hadoop, prepared: Prepared, jvm: Jvm) -> Conf:
        return {
            PYTHON: sys.executable,
            "pydoop.jobs.python.path": "\n".join(task_python.path(prepared.packages)),
            "pydoop.jobs.bundle": prepared.bundle,
            "pydoop.jobs.scratch": prepared.scratch,
            "pydoop.jobs.poll.ms": 3,
            # The JVM works in `scratch`, and its shuffle cannot spell a path that has a space.
            "mapreduce.cluster.local.dir": "/proc/self/cwd/local",
            "mapreduce.jobtracker.staging.root.dir": "/proc/self/cwd/staging",
        }

    def side_input_settings(self, file: Path) -> Conf:
        return {"pydoop.jobs.side": file}
