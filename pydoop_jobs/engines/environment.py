"""Gives the environment variables that put Hadoop's commands in a shell or a notebook."""

from hdfs_tools import engines
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox import layout
from pydoop_jobs.engines import first_use


def variables(engine: str, *, standalone: bool) -> dict[str, str]:
    """Return the variables that `invoke env` prints, after building the tools that they name."""
    if standalone and engine != "local":
        raise UserError("--standalone goes with the local engine alone")
    if engines.choose(engine) != "cluster":
        first_use.build_missing(with_sandbox=True, libhdfs=True)
    return layout.variables(engine, standalone=standalone)
