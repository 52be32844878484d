"""The loops that run once for each word or pair, in C++. They import as `pydoop_jobs_native`."""

import functools
import sysconfig
from pathlib import Path

from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

MODULE = Path(__file__).with_name("module.cpp")


def _make(folder: Path) -> None:
    options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]
    options += [f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude")]
    run_tool("g++", ["g++", *options, MODULE, "-o", "pydoop_jobs_native.so"], folder)


@functools.cache
def build() -> Build:
    sources = fingerprint(MODULE, *sorted(MODULE.parent.glob("*.h")))
    name = f"native-{sysconfig.get_config_var('SOABI')}-{sources}"
    return Build(name, "Compiling the worker's inner loops", _make)
