"""Installs the Python packages that a job or a build needs, into the cache."""

import sys
import sysconfig
from pathlib import Path

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", "--no-cache-dir"]


def install(requirements: list[str]) -> Path:
    """Install packages into a folder of the cache, once, and return that folder."""

    def make(folder: Path) -> None:
        command = [*PIP, "install", "--no-user", "--target", "."]
        try:
            run_tool("pip", [*command, "--only-binary=:all:", "--", *requirements], folder)
        except UserError as failure:
            if "disk is full" in str(failure):
                raise
            say("There is no wheel of one of these, so it is built from source, which may be slow")
            run_tool("pip", [*command, "--", *requirements], folder)

    name = f"packages-{fingerprint(sysconfig.get_config_var('SOABI'), *sorted(requirements))}"
    return Build(name, f"Installing {', '.join(requirements)}", make).ensure()
