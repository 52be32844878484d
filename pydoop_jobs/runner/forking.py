"""The client's end of `worker/nursery.py`. One nursery serves all the jobs of a script's loop."""

import atexit
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop, pydoop, tools
from pydoop_jobs.worker import native

START = """import os, sys
sys.path[:1] = os.environ["PYDOOP_JOBS_PATH"].split(":")
from pydoop_jobs.worker.nursery import main
main(int(sys.argv.pop()))"""
# A task has one core. Page faults are a fifth of its time unless large pages are used and kept.
TASK_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MIMALLOC_PURGE_DELAY": "-1",
}
_latest = threading.local()


def python_path(packages: Path | None) -> list[str]:
    inherited = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(":")))
    return [*map(str, filter(None, [pydoop.site(), native.build().ensure(), packages])), *inherited]


class Nursery:
    def __init__(self, env: dict[str, str]) -> None:
        self.env = env
        self.folder = tempfile.TemporaryDirectory(
            prefix=f"run-{os.getpid()}-", dir=Sandbox().home / "tmp", ignore_cleanup_errors=True
        )
        self.fifo, self.log = Path(self.folder.name, "requests"), Path(self.folder.name, "log")
        os.mkfifo(self.fifo)
        self.requests = os.open(self.fifo, os.O_RDWR)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-X", "utf8", "-c", START, str(self.requests)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=env,
                cwd="/",
                pass_fds=[self.requests],
                start_new_session=True,
            )
        atexit.register(self.close)

    def preload(self, modules: Sequence[str]) -> None:
        for module in filter(None, modules):
            os.write(self.requests, f"import {module}\n".encode())

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            told = self.log.read_text(errors="replace").strip()[-2000:] or "it was killed"
            raise UserError(f"the Python that starts the tasks has ended: {told}")

    def close(self) -> None:
        """It ends any task that is still running."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            atexit.unregister(self.close)
            self.process.stdin.close()
            self.process.wait()
            os.close(self.requests)
            self.folder.cleanup()


def nursery(packages: Path | None = None) -> Nursery:
    """This thread's, which is started again if the environment has changed."""
    conf = Sandbox().conf
    env = (
        TASK_ENVIRONMENT
        | guarded_environment()
        | {
            "PYDOOP_JOBS_PATH": ":".join(python_path(packages)),
            "PYDOOP_JOBS_CLASS_PATH": f"{conf}:{hadoop.class_path()}",
            "HADOOP_CONF_DIR": str(conf),
            "JAVA_HOME": str(tools.jdk()),
        }
    )
    latest: Nursery | None = getattr(_latest, "nursery", None)
    if latest and latest.env == env and latest.process.poll() is None:
        return latest
    if latest:
        latest.close()
    _latest.nursery = Nursery(env)
    return _latest.nursery
