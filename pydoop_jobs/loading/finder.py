"""Makes `import pydoop` and `import pydoop_jobs_native` work, building each on first use."""

import importlib
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

IN_TASK = "PYDOOP_JOBS_CLASS_PATH"  # Java sets this for its Python.


class PydoopFinder:
    """An import hook that finds `pydoop` and our compiled module in the cache, and builds them."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "pydoop.hdfs":  # It would run whichever `hadoop` is on PATH, if any is.
            vars(sys.modules["pydoop"])["hadoop_classpath"] = _class_path
        if name == "pydoop.native_core_hdfs":
            shipped = PathFinder.find_spec(name, sys.path)
            return shipped or PathFinder.find_spec(name, _built(_toolchain().hdfs_library()))
        if name not in ("pydoop", "pydoop_jobs_native") or IN_TASK in os.environ:
            return None
        from pydoop_jobs.worker import native

        return PathFinder.find_spec(name, _built(_toolchain().build(), native.build()))


def _built(*builds: Any) -> list[str]:
    """Make some builds in turn, and return their folders.

    A thread would wait for the import lock.
    """
    from hdfs_tools.toolchain import tools

    try:
        return [str(build.ensure()) for build in builds]
    finally:
        tools.compiler.release()


def _toolchain() -> Any:
    return importlib.import_module("hdfs_tools.toolchain.pydoop")


def _class_path() -> str:
    if IN_TASK in os.environ:
        return os.environ[IN_TASK]
    from hdfs_tools import engines
    from hdfs_tools.sandbox import daemons, layout
    from hdfs_tools.toolchain import tools

    conf = engines.cluster_conf() or daemons.Sandbox().conf
    os.environ["HADOOP_CONF_DIR"] = str(conf)  # Pydoop reads the files there itself.
    os.environ["JAVA_HOME"] = str(tools.jdk())
    command = layout.hadoop_command(conf)
    return subprocess.check_output([command, "classpath", "--glob"], text=True).strip()
