"""Saves the classes that a first job loaded as a JVM class-data archive, for quicker starts."""

import functools
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from hdfs_tools.toolchain import hadoop
from hdfs_tools.toolchain.builds import Build, run_tool


def archive(name: str, class_path: str = "") -> Build:
    """Return the cache entry that holds one JVM class-data archive."""
    return Build(name, "Saving the classes that Java loaded", functools.partial(_dump, class_path))


def option(build: Build, folder: Path) -> str:
    """Return the JVM option that uses a class-data archive, or that prepares a missing one."""
    if build.path.exists():
        return f"-XX:SharedArchiveFile={build.path / 'classes.jsa'}"
    return f"-XX:DumpLoadedClassList={folder / 'classes-%p.txt'}"


def make_in_background(build: Build, class_path: str, folder: Path) -> None:
    """Start a process that builds a JVM class-data archive from the class lists in `folder`."""
    if build.path.exists() or any(build.path.parent.glob(f"{build.name}.partial-*")):
        return
    lists = (file.read_text() for file in sorted(folder.glob("classes-*.txt")))
    lines = (line for text in lists for line in text.split("\n")[:-1] if " source: " not in line)
    # Later JDKs number the classes, and each JVM in its own way.
    if names := dict.fromkeys(re.sub(r" id: \d+.*", "", line) for line in lines):
        with tempfile.TemporaryFile("w+") as listed:
            print(*names, sep="\n", file=listed, flush=True)
            listed.seek(0)
            command = [sys.executable, "-P", "-m", __name__, build.name, class_path]
            quiet = subprocess.DEVNULL
            dumping = subprocess.Popen(
                command, stdin=listed, stdout=quiet, stderr=quiet, start_new_session=True
            )
            threading.Thread(target=dumping.wait, daemon=True).start()


def _dump(class_path: str, folder: Path) -> None:
    (folder / "classes.txt").write_text(sys.stdin.read())
    options = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt"]
    options += ["-XX:SharedArchiveFile=classes.jsa", "-cp", class_path]
    run_tool("Java", [hadoop.java(), *options], folder)


if __name__ == "__main__":
    os.nice(19)
    archive(*sys.argv[1:]).ensure()
