"""How the Python of a task on this machine is started, for Hadoop and for the simulator alike."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hdfs_tools.toolchain import pydoop
from pydoop_jobs.worker import native

START = """import gc, importlib, os, sys
gc.set_threshold(50_000)
sys.path[:1] = os.environ["PYDOOP_JOBS_PATH"].split(":")
server, *descriptors = sys.argv[1:]
del sys.argv[1:]
importlib.import_module(server).main(*map(int, descriptors))"""
# A task has one core. Page faults are a fifth of its time unless large pages are used and kept.
TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MIMALLOC_PURGE_DELAY": "-1",
}
# So that `hash(key) % reducers` means one thing in all of a job's tasks.
HASH_SEED = {"PYTHONHASHSEED": "0"}


def path(packages: Path | None) -> list[str]:
    """Return the folders that a task adds to `sys.path`. `packages` has the job's requirements."""
    inherited = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(":")))
    return [*map(str, filter(None, [pydoop.site(), native.build().ensure(), packages])), *inherited]


def command(server: str, *descriptors: int) -> list[str]:
    """Return the command that calls the `main` of a module with some open descriptors."""
    return [sys.executable, "-u", "-X", "utf8", "-c", START, server, *map(str, descriptors)]


def environment(inherited: Mapping[str, str], folders: Sequence[str]) -> dict[str, str]:
    """Return the environment variables of a task's Python, with `folders` on its import path."""
    ours = {"PYDOOP_JOBS_PATH": ":".join(folders)}
    if users := inherited.get("PYTHONPATH"):  # A task has another working folder.
        ours["PYTHONPATH"] = ":".join(map(os.path.abspath, users.split(":")))
    return {**TUNING, **inherited, **HASH_SEED, **ours}
