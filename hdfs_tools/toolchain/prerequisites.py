"""The system packages that the builds need."""

import functools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hdfs_tools.console import say
from hdfs_tools.errors import UserError

TIRPC_HEADERS = Path("/usr/include/tirpc")


@functools.cache
def find_jdk() -> Path | None:
    homes = [Path(home) for home in [os.environ.get("JAVA_HOME")] if home]
    homes += [Path(javac).resolve().parents[1] for javac in [shutil.which("javac")] if javac]
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    for home in homes:
        release = home / "release"
        usable = release.is_file() and (home / "bin/javac").is_file()
        if usable and re.search(r'^JAVA_VERSION="17\b', release.read_text(), re.MULTILINE):
            return home
    return None


def jdk() -> Path:
    if find_jdk() is None:
        require_all()
    home = find_jdk()
    assert home
    return home


def _existing(path: Path) -> Path | None:
    return path if path.exists() else None


class Prerequisite(NamedTuple):
    name: str
    find: Callable[[], object]
    debian: str
    fedora: str


PREREQUISITES = [
    Prerequisite("JDK 17", find_jdk, "openjdk-17-jdk-headless", "java-17-openjdk-devel"),
    Prerequisite("Maven", lambda: shutil.which("mvn"), "maven", "maven"),
    Prerequisite("C++ compiler", lambda: shutil.which("g++"), "g++", "gcc-c++"),
    Prerequisite(
        "Python headers",
        lambda: _existing(Path(sysconfig.get_path("include"), "Python.h")),
        f"python3.{sys.version_info.minor}-dev",
        "python3-devel",
    ),
    Prerequisite(
        "libtirpc",
        lambda: _existing(TIRPC_HEADERS / "rpc/types.h"),
        "libtirpc-dev",
        "libtirpc-devel",
    ),
]


def missing() -> list[Prerequisite]:
    find_jdk.cache_clear()
    return [needed for needed in PREREQUISITES if not needed.find()]


def advice(absent: list[Prerequisite]) -> str:
    names = ", ".join(needed.name for needed in absent)
    debian = " ".join(needed.debian for needed in absent)
    if shutil.which("apt-get"):
        return f"missing: {names}. Run: sudo apt-get install {debian}"
    fedora = " ".join(needed.fedora for needed in absent)
    return f"missing: {names}. The packages are {fedora} on Fedora, and {debian} on Debian."


def require_all() -> None:
    """Install what is missing where apt can, and name it elsewhere."""
    absent = missing()
    if absent and shutil.which("apt-get"):
        _install([needed.debian for needed in absent])
        absent = missing()
    if absent:
        raise UserError(advice(absent))


def _install(packages: list[str]) -> None:
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    if os.geteuid() != 0:
        if not (sys.stdin.isatty() and shutil.which("sudo")):
            return
        say(f"Install {', '.join(packages)} with sudo? [y/N]")
        if not sys.stdin.readline().strip().lower().startswith("y"):
            return
        apt.insert(0, "sudo")
    say(f"Installing {', '.join(packages)}")
    for action in (["update"], ["-o", "DPkg::Lock::Timeout=300", "install", "-y", *packages]):
        subprocess.run([*apt, *action], stdin=subprocess.DEVNULL, stdout=2, check=False)
