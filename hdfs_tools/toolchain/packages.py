"""Python packages that a job asks for."""

import sysconfig
from pathlib import Path

from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool
from hdfs_tools.toolchain.pydoop import PIP


def install(requirements: list[str]) -> Path:
    def make(folder: Path) -> None:
        run_tool(
            "pip", [*PIP, "install", "--no-user", "--target", ".", "--", *requirements], folder
        )

    name = f"packages-{fingerprint(sysconfig.get_config_var('SOABI'), *sorted(requirements))}"
    return Build(name, f"Installing {', '.join(requirements)}", make).ensure()
