"""Builds the tools that jobs need on first use. Importing Pydoop here would build it too early."""

import contextlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.places import disk_use, writable_cache_dir
from hdfs_tools.sandbox import daemons
from hdfs_tools.toolchain import ace, hadoop, pydoop, tools
from hdfs_tools.toolchain.builds import Build, fingerprint, side_by_side
from pydoop_jobs.engines.hadoop import jvm
from pydoop_jobs.worker import native

BUILD = re.compile(r"(?!packages-|resolved-)[\w.-]+-[0-9a-f]{16}|.*\.partial-\w+")


def builds(*, with_sandbox: bool) -> dict[str, Build]:
    """Return the builds that jobs need, by name. `with_sandbox` adds Hadoop and its daemons."""
    needed = {"Pydoop": pydoop.build(), "the worker": native.build()}
    if with_sandbox:
        needed |= {
            "Hadoop": hadoop.build(),
            "the guard": daemons.guard(),
            "the sandbox": daemons.launcher(),
        }
    return needed


def build_missing(*, with_sandbox: bool, libhdfs: bool = False, everything: bool = False) -> None:
    """Build the tools that are not yet in the cache, in parallel.

    `everything` adds those that few jobs need.
    """
    needed = builds(with_sandbox=with_sandbox)
    if libhdfs or everything:
        needed["libhdfs"] = pydoop.libhdfs()
    if everything:
        needed["pydoop.hdfs"] = pydoop.hdfs_library()
        needed["the editor"] = ace.build()
    work: dict[str, Callable[[], object]] = {
        name: build.ensure for name, build in needed.items() if not build.path.exists()
    }
    if "Hadoop" in work:
        work["Java"] = tools.jdk  # Beside Maven.
    if "Hadoop" in work or everything:
        work["the driver"] = lambda: jvm.job_jar(hadoop.class_path())
    if everything:
        work["Pydoop's formats"] = lambda: jvm.pydoop_format_jars(hadoop.class_path())
    try:
        if work:
            side_by_side(work)
    finally:
        tools.compiler.release()


def portable() -> Build:
    """Return the build of our compiled modules for nodes that have an older C library."""
    parts = [pydoop.build(), native.build(), pydoop.hdfs_library()]

    def make(folder: Path) -> None:
        tools.compiler.is_portable = True
        try:
            for part in parts:
                part.make(folder)
        finally:
            tools.compiler.release()

    name = f"portable-{fingerprint(*(part.name for part in parts))}"
    return Build(name, "Compiling for the nodes' older C library", make)


def remove_other_versions() -> int:
    """Delete other versions' unused builds from the cache, and return the bytes freed."""
    import psutil

    current = [*builds(with_sandbox=True).values(), pydoop.source(), pydoop.hdfs_library()]
    current += [pydoop.libhdfs(), portable(), ace.build()]
    kept = [build.name for build in [*current, *map(tools.fetched, tools.NAMES)]]
    in_use = str([process.info for process in psutil.process_iter(["cmdline", "environ"])])
    freed = 0
    for folder in filter(lambda entry: BUILD.fullmatch(entry.name), writable_cache_dir().glob("*")):
        builder = folder.name.partition(".partial-")[2]
        if builder.isdecimal():
            is_needed = psutil.pid_exists(int(builder))
        else:
            is_needed = (
                folder.name in kept or jvm.build_hash() in folder.name or folder.name in in_use
            )
        if not is_needed:
            freed += disk_use(folder)
            shutil.rmtree(folder, ignore_errors=True)
    return freed


if __name__ == "__main__":
    # `./invoke` runs this while pip installs. The task meets any failure again, and reports it.
    with contextlib.suppress(UserError, OSError, KeyboardInterrupt):
        build_missing(with_sandbox=True)
