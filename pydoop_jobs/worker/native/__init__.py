"""The loops that run once for each word or pair, in C++. They import as `pydoop_jobs_native`."""

import functools
import sysconfig
from pathlib import Path

from hdfs_tools.toolchain import tools
from hdfs_tools.toolchain.builds import Build, fingerprint

MODULE = Path(__file__).with_name("module.cpp")
OPTIONS = ["-std=c++17", "-fvisibility=hidden", "-O3", "-fno-plt"]


def _make(folder: Path) -> None:
    tools.compiler.make_library(folder / "pydoop_jobs_native.so", [MODULE], *OPTIONS)


@functools.cache
def build() -> Build:
    """Return the build that compiles the worker's C++ module for this Python."""
    sources = fingerprint(*OPTIONS, tools.OLD_LIBRARIES, MODULE, *sorted(MODULE.parent.glob("*.h")))
    name = f"native-{sysconfig.get_config_var('SOABI')}-{sources}"
    return Build(name, "Compiling the worker's inner loops", _make)
