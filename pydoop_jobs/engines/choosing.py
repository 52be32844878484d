"""Picks the engine that `--engine` or the environment names."""

from hdfs_tools import engines
from pydoop_jobs.engines.cluster import Cluster
from pydoop_jobs.engines.hadoop.engine import HadoopEngine
from pydoop_jobs.engines.local import Local
from pydoop_jobs.engines.yarn import Yarn

ENGINES = {engine.name: engine for engine in (Local, Yarn, Cluster)}


def choose(name: str | None) -> HadoopEngine:
    """Return the engine named `local`, `yarn` or `cluster`. With None, the environment decides."""
    return ENGINES[engines.choose(name)]()
