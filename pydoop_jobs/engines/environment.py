"""The variables that give a shell or a notebook Hadoop's commands."""

from hdfs_tools import engines
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox import layout
from pydoop_jobs.engines import first_use


def variables(engine: str, *, standalone: bool) -> dict[str, str]:
    """Return the environment variables that `env` prints, and build the things that they name."""
    if standalone and engine != "local":
        raise UserError("--standalone goes with the local engine alone")
    if engines.choose(engine) != "cluster":
        first_use.build_missing(with_sandbox=True, libhdfs=True)
    return layout.variables(engine, standalone=standalone)
