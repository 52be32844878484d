"""Makes `import pydoop` and `import pydoop_jobs_native` work, building each on first use."""

import os
import subprocess
import sys
from importlib.machinery import ModuleSpec, PathFinder

IN_TASK = "PYDOOP_JOBS_CLASS_PATH"  # Java sets this for its Python.


class PydoopFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "pydoop.hdfs":  # It would run whichever `hadoop` is on PATH, if any is.
            vars(sys.modules["pydoop"])["hadoop_classpath"] = _class_path
        if name not in ("pydoop", "pydoop_jobs_native") or IN_TASK in os.environ:
            return None
        from hdfs_tools.toolchain import pydoop
        from pydoop_jobs.worker import native

        folder = pydoop.site() if name == "pydoop" else native.build().ensure()
        return PathFinder.find_spec(name, [str(folder)])


def _class_path() -> str:
    if IN_TASK in os.environ:
        return os.environ[IN_TASK]
    from hdfs_tools import engines
    from hdfs_tools.sandbox import daemons, shell

    conf = engines.cluster_conf() or daemons.Sandbox().conf
    os.environ["HADOOP_CONF_DIR"] = str(conf)  # Pydoop reads the files there itself.
    command = shell.hadoop_command(conf)
    return subprocess.check_output([command, "classpath", "--glob"], text=True).strip()
