"""Runs jobs on the user's Hadoop cluster, which HADOOP_CONF_DIR names."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hdfs_tools.cluster import installation
from hdfs_tools.console import say
from hdfs_tools.engines import Hadoop
from pydoop_jobs.engines import first_use
from pydoop_jobs.engines.hadoop.configuration import PYTHON, VERSION, Conf
from pydoop_jobs.engines.hadoop.failures import TaskFailure
from pydoop_jobs.engines.hadoop.jvm import ClusterJvm, Jvm
from pydoop_jobs.engines.yarn import ARCHIVES, CONTAINER_MB, OnYarn, with_python
from pydoop_jobs.runner.preparing import Prepared

if TYPE_CHECKING:
    from pydoop_jobs.engines.hadoop.shipping import Shipment

NODES_PYTHONS = f"python{VERSION}\npython3"
PYTHON_PATH, PORTABLE = "pydoop.jobs.python.path", "portable"


class Cluster(OnYarn):
    """The engine for a user's cluster, whose nodes may have another Python or none."""

    name = "cluster"
    is_on_this_machine = False
    least_a_task = 32 << 20

    def get_ready(self) -> None:
        first_use.build_missing(with_sandbox=False)

    def class_path(self) -> str:
        return installation.class_path()

    def jvm(self, hadoop: Hadoop, prepared: Prepared) -> Jvm:
        return ClusterJvm()

    def tasks_at_once(self, hadoop: Hadoop) -> int:
        assert hadoop.cluster
        return containers(hadoop.cluster.nodes())

    def job_settings(self, hadoop: Hadoop, prepared: Prepared, jvm: Jvm) -> Conf:
        from pydoop_jobs.engines.hadoop.shipping import Shipment

        conf, shipment = super().job_settings(hadoop, prepared, jvm), Shipment(hadoop.hdfs)
        if first_use.portable().path.exists():
            conf = _with_portable_builds(conf, shipment)
        # An earlier job found no Python on the nodes.
        if conf[PYTHON] == NODES_PYTHONS and shipment.has_sent_python():
            return with_python(conf, shipment.conda_python())
        return conf

    def packages_to_send(self, prepared: Prepared) -> Sequence[str]:
        return prepared.for_tasks.packed.libraries if prepared.for_tasks.packed else ()

    def node_settings(self, class_sharing: list[str]) -> Conf:
        return {PYTHON: NODES_PYTHONS, "pydoop.jobs.poll.ms": 500}

    def mended_settings(self, hadoop: Hadoop, conf: Conf, failure: TaskFailure) -> Conf | None:
        from pydoop_jobs.engines.hadoop.shipping import Shipment

        if failure.has_old_libraries and not str(conf[PYTHON_PATH]).startswith(PORTABLE):
            return _with_portable_builds(conf, Shipment(hadoop.hdfs))
        if not failure.lacks_python or conf[PYTHON] != NODES_PYTHONS:
            return None
        say(f"The nodes have no Python {VERSION}, so one is sent along")
        return with_python(conf, Shipment(hadoop.hdfs).conda_python())


def _with_portable_builds(conf: Conf, shipment: "Shipment") -> Conf:
    archive = shipment.packages(first_use.portable().ensure(), PORTABLE)
    return conf | {
        ARCHIVES: f"{conf[ARCHIVES]},{archive}",
        PYTHON_PATH: f"{PORTABLE}\n{conf[PYTHON_PATH]}",
    }


def containers(nodes: list[tuple[int, int]]) -> int:
    """Return how many tasks YARN can run at once, given each node's cores and MiB of memory.

    One container is left for the job's master.
    """
    rounded = math.ceil(CONTAINER_MB / 1024) * 1024
    return max(1, sum(min(cores, memory // rounded) for cores, memory in nodes) - 1)
