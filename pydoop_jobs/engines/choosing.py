"""The engine that `--engine`, or the environment, names."""

from hdfs_tools import engines
from pydoop_jobs.engines.cluster import Cluster
from pydoop_jobs.engines.hadoop.engine import HadoopEngine
from pydoop_jobs.engines.local import Local
from pydoop_jobs.engines.yarn import Yarn

ENGINES = {engine.name: engine for engine in (Local, Yarn, Cluster)}


def choose(name: str | None) -> HadoopEngine:
    """Return the engine of a name. The default is the cluster if HADOOP_CONF_DIR names one."""
    return ENGINES[engines.choose(name)]()
