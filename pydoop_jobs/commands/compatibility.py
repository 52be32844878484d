"""Defines the commands that take the flags of `mapred streaming` and `pydoop`, and `env`."""

import os
import shlex
from collections.abc import Sequence

from invoke import Context, task

HELP = {"raw_arguments": "the original tool's arguments"}


@task(
    help={
        "engine": "where jobs go: local, yarn, or the cluster that HADOOP_CONF_DIR names",
        "standalone": "as Hadoop with no HDFS: the paths in its commands are this machine's",
    }
)
def env(_: Context, engine: str = "local", standalone: bool = False) -> None:
    """Print the shell settings that put `hadoop`, `mapred`, `pydoop-jobs` and the rest on PATH.

    Use it as: eval "$(invoke env)"
    """
    from pydoop_jobs.engines.environment import variables

    for name, value in variables(engine, standalone=standalone).items():
        # The lines may be saved in a shell's profile, so they add to PATH and do not fix it.
        added = value.removesuffix(os.environ.get(name, "")) if name == "PATH" else value
        print(f"export {name}={shlex.quote(added)}" + ('"$PATH"' if added != value else ""))


@task(help=HELP)
def streaming(_: Context, raw_arguments: Sequence[str] = ()) -> None:
    """Run a job with the flags of `mapred streaming`."""
    from pydoop_jobs.styles.streaming import flags

    flags.main(raw_arguments)


@task(help=HELP)
def pydoop(_: Context, raw_arguments: Sequence[str] = ()) -> None:
    """Run a job with the flags of `pydoop script` or `pydoop submit`."""
    from pydoop_jobs.styles.pydoop import flags

    flags.main(raw_arguments)
