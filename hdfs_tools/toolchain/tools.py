"""Finds a JDK, Maven and a C++ compiler on the machine, or fetches them from conda-forge."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from hdfs_tools.console import say, size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.places import is_a_sandboxes, writable_cache_dir
from hdfs_tools.toolchain import conda_forge, packages
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

OLDEST_JDK = 17
OLDEST_GLIBC = (2, 28)  # The oldest that a cluster's nodes may have, as Arrow's wheels need.
OLD_LIBRARIES = Path(__file__).with_name("old_libraries.h")
HEADERS = "headers-{}.{}".format(*sys.version_info)
NODES_PYTHON = "nodes-{}.{}".format(*sys.version_info)
NAMES = {
    NODES_PYTHON: "a Python for the nodes",
    "jdk": "a JDK",
    "maven": "Maven",
    "python2": "Python 2.7",
    "bubblewrap": "bubblewrap",
    "compiler": "a C++ compiler",
    HEADERS: "Python's headers",
}


def _described(groups: Sequence[str]) -> str:
    size = sum(int(pin.size) for pin in conda_forge.pins(*groups))
    names = " and ".join(NAMES.get(each, each) for each in groups)
    return f"Fetching {names} from conda-forge, {size_in_words(size)}"


def fetch(groups: Sequence[str], prefix: Path) -> None:
    """Install some groups of conda-forge's packages into a folder."""
    for group in groups:
        if not conda_forge.pins(group):
            raise UserError(f"install {NAMES[group]}: it cannot be fetched on {platform.machine()}")
    rattler = {"PYTHONPATH": str(packages.install([conda_forge.RATTLER]))}
    command = [sys.executable, "-P", conda_forge.__file__, str(prefix), str(prefix), *groups]
    run_tool(_described(groups), command, prefix, rattler)


@functools.cache
def fetched(group: str) -> Build:
    """Return the build that fetches one tool from conda-forge."""

    def make(folder: Path) -> None:
        fetch([group], folder)
        shutil.rmtree(folder / "lib/jvm/jmods", ignore_errors=True)
        (folder / "lib/jvm/lib/src.zip").unlink(missing_ok=True)

    name = f"{group}-{fingerprint(repr(conda_forge.pins(group)))}"
    return Build(name, _described([group]), make)


def jdk_version(home: Path) -> int:
    """Return the major version of the JDK in a folder, or 0 if there is none."""
    release = home / "release"
    found = release.is_file() and re.search(r'(?m)^JAVA_VERSION="(\d+)', release.read_text())
    return int(found[1]) if found and (home / "bin/javac").is_file() else 0


@functools.cache
def system_jdk() -> Path | None:
    """Return the machine's JDK, if it has one that is new enough."""
    homes = [Path(home) for home in [os.environ.get("JAVA_HOME")] if home]
    homes += [Path(javac).resolve().parents[1] for javac in [shutil.which("javac")] if javac]
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    return next((home for home in homes if jdk_version(home) >= OLDEST_JDK), None)


def jdk() -> Path:
    """Return the JDK to use, which is fetched if the machine has none."""
    return system_jdk() or fetched("jdk").ensure() / "lib/jvm"


def maven() -> Path:
    """Return the `mvn` to use, which is fetched if the machine has none."""
    return Path(shutil.which("mvn") or fetched("maven").ensure() / "bin/mvn")


def python2() -> str:
    """Return the path of a Python 2 for old scripts. It is fetched if the machine has none."""
    # A sandbox's own `python2` leads back here, also by way of a version manager's.
    path = ":".join(each for each in os.get_exec_path() if not is_a_sandboxes(Path(each)))
    for found in filter(None, (shutil.which(name, path=path) for name in ("python2", "python2.7"))):
        asking = [found, "-c", "import sys; sys.stdout.write(sys.executable)"]
        answer = subprocess.run(asking, capture_output=True, env=os.environ | {"PATH": path})
        if not answer.returncode:  # A version manager may have one that only fails.
            return os.fsdecode(answer.stdout)
    return str(fetched("python2").ensure() / "bin/python2")


def system_headers() -> list[Path]:
    """Return the folders with this Python's C headers. Empty if they are not installed."""
    folders = [Path(sysconfig.get_path(name)) for name in ("include", "platinclude")]
    return folders if (folders[0] / "Python.h").exists() else []


class _Compiler:
    """The C++ compiler. A fetched one takes 1 GB, so it is kept only while builds need it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_portable = False  # Whether conda-forge's is used, which builds for any glibc.
        self.borrowed: tempfile.TemporaryDirectory[str] | None = None

    def _prefix(self, missing: list[str]) -> Path:
        with self.lock:
            if self.borrowed is None:
                say(_described(missing))
                folder = tempfile.TemporaryDirectory(
                    f".partial-{os.getpid()}", "compiler-", writable_cache_dir()
                )
                fetch(missing, Path(folder.name))
                self.borrowed = folder
            return Path(self.borrowed.name)

    def make_library(self, library: Path, sources: Sequence[Path], *options: str | Path) -> None:
        """Compile C and C++ sources, which may include Python.h, into a shared library."""
        command: list[str | Path] = [shutil.which("g++") or ""]
        if self.is_portable:
            command = [""]
        headers = system_headers()
        present = {"compiler": command[0], HEADERS: headers}
        if missing := [group for group, found in present.items() if not found]:
            prefix = self._prefix(missing)
            headers = headers or list(prefix.glob("include/python3*"))
            if not command[0]:
                command = [*prefix.glob("bin/*-conda-*-g++"), "-static-libstdc++", "-static-libgcc"]
        command += ["-O2", "-shared", "-fPIC", "-DNDEBUG", *(f"-I{folder}" for folder in headers)]
        # Debian's pyconfig.h includes a file from /usr/include, which conda-forge's g++ lacks.
        command += ["-idirafter", headers[0].parent, "-include", OLD_LIBRARIES]
        for source in sources:
            command += ["-x", "c" if source.suffix == ".c" else "c++", source]
        command += ["-x", "none", "-Wl,--as-needed", *options, "-o", library]
        run_tool("The compiler", command, library.parent, {"TMPDIR": str(library.parent)})

    def release(self) -> None:
        if self.borrowed:
            self.borrowed.cleanup()
        self.borrowed = None
        self.is_portable = False


compiler = _Compiler()
