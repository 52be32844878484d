"""Runs jobs under YARN, where each task is a container as on a cluster."""

import sys
from collections.abc import Sequence
from pathlib import Path

from hdfs_tools.engines import Hadoop
from hdfs_tools.sandbox.settings import MASTER_OPTIONS
from pydoop_jobs.engines.hadoop.configuration import PYTHON, Conf
from pydoop_jobs.engines.hadoop.engine import HadoopEngine
from pydoop_jobs.engines.hadoop.jvm import HEAP_MB_A_TASK, Jvm
from pydoop_jobs.programs import hadoop_settings as named
from pydoop_jobs.runner.preparing import Prepared

PYTHON_MB = 1536
JVM_OVERHEAD_MB = 384
CONTAINER_MB = HEAP_MB_A_TASK + JVM_OVERHEAD_MB + PYTHON_MB
ARCHIVES = "mapreduce.job.cache.archives"


class OnYarn(HadoopEngine):
    """The base of the engines that use YARN. It sends each node the code that a task needs."""

    framework = "yarn"
    retries_tasks = True

    def job_settings(self, hadoop: Hadoop, prepared: Prepared, jvm: Jvm) -> Conf:
        from pydoop_jobs.engines.hadoop.shipping import Shipment, bundle_archive

        shipment = Shipment(hadoop.hdfs)
        archives = [shipment.worker(prepared.bundle)]
        if prepared.packages:
            archives.append(shipment.packages(prepared.packages))
        archives.append(shipment.libraries(self.packages_to_send(prepared)))
        conf: Conf = {
            "mapreduce.framework.name": self.framework,
            ARCHIVES: ",".join(archives),
            "tmparchives": bundle_archive(prepared.bundle),
            "pydoop.jobs.python.path": "\n".join(each.partition("#")[2] for each in archives),
            "pydoop.jobs.bundle": "bundle",
            "pydoop.jobs.scratch": ".",
            # The master's container has no room for Python.
            "mapreduce.job.ubertask.enable": "false",
        }
        sharing = jvm.container_options(prepared.scratch)
        for kind in ("map", "reduce"):
            container = named.number(prepared.conf, f"mapreduce.{kind}.memory.mb") or CONTAINER_MB
            # Java holds a large value several times over, as Python does, so they share any more.
            heap = HEAP_MB_A_TASK + max(0, container - CONTAINER_MB) // 2
            conf[f"mapreduce.{kind}.memory.mb"] = container
            options = [f"-Xmx{heap}m -XX:TieredStopAtLevel=1", *sharing]
            conf[f"mapreduce.{kind}.java.opts"] = " ".join(options)
        conf |= self.node_settings(sharing)
        if archive := prepared.specification.python_archive:
            return with_python(conf, shipment.python(archive))
        return conf

    def side_input_settings(self, file: Path) -> Conf:
        return {"tmpfiles": f"{file.as_uri()}#side", "pydoop.jobs.side": "side"}

    def packages_to_send(self, prepared: Prepared) -> Sequence[str]:
        """Return the installed packages that the job imports, and the nodes may lack."""
        return ()

    def node_settings(self, class_sharing: list[str]) -> Conf:
        """Return the settings that name the nodes' Python, and how often the driver polls YARN."""
        raise NotImplementedError


class Yarn(OnYarn):
    """The engine for the sandbox's YARN, whose one node is this machine."""

    name = "yarn"

    def node_settings(self, class_sharing: list[str]) -> Conf:
        return {
            PYTHON: sys.executable,
            "pydoop.jobs.poll.ms": 100,
            "yarn.app.mapreduce.am.command-opts": " ".join([MASTER_OPTIONS, *class_sharing]),
        }


def with_python(conf: Conf, archive: str) -> Conf:
    """Return the settings of a job whose tasks run on the Python in an archive."""
    return conf | {
        ARCHIVES: f"{conf[ARCHIVES]},{archive}",
        PYTHON: "python/bin/python3\npython/python/bin/python3",
    }
