"""Writes the two lock files again: `python -m hdfs_tools.toolchain.pinning`."""

import asyncio
import hashlib
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from hdfs_tools.toolchain import conda_forge, hadoop, packages, tools
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

POM = Path(__file__).with_name("pom.xml")
PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
HEADING = "# Written by pinning.py.\n"
# What to solve for, and which of the packages to keep.
GROUPS = {
    "jdk": (["openjdk=21"], "openjdk|libzlib|libgcc|libstdcxx"),  # No X11, and no fonts.
    "bubblewrap": (["bubblewrap"], "bubblewrap|libcap|attr|libattr|libgcc"),
    "maven": (["maven=3.9"], "maven"),
    "compiler": (["gxx_impl_linux-64=13", "sysroot_linux-64=2.17"], "(?!libsanitizer|tzdata).*"),
    "newest": (["python=3.15", "openjdk=25"], ".*"),  # For the tests.
    "java-8": (["openjdk=8"], "openjdk|libzlib|libgcc|libstdcxx"),  # For the tests.
    "glibc-2.28": (["sysroot_linux-64=2.28"], "sysroot_linux-64"),  # For the tests.
    "python2": (["python=2.7"], "(?!tk$|ld_impl|pip$|setuptools|wheel|certifi).*"),
    "python": (["python=3.13"], ".*"),
    **{f"headers-3.{minor}": ([f"python=3.{minor}"], "python") for minor in range(11, 16)},
    **{
        f"nodes-3.{minor}": ([f"python=3.{minor}"], "(?!tk$|ld_impl|pip$|setuptools|wheel).*")
        for minor in range(11, 16)
    },
}


def resolved(version: str) -> Build:
    """Return the build that has Maven resolve and download the jars of any version of Hadoop."""

    def make(folder: Path) -> None:
        shutil.copy(POM, folder)
        goals = [f"{PLUGIN}:copy-dependencies", f"{PLUGIN}:list"]
        options = [f"-Dhadoop.version={version}", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        options += ["-DoutputFile=list.txt", "--batch-mode", "--strict-checksums"]
        options += ["-Psandbox"] if version == hadoop.VERSION else []
        run_tool(
            "Maven", [tools.maven(), *options, *goals], folder, {"JAVA_HOME": str(tools.jdk())}
        )
        hadoop.add_web_folders(folder)

    return Build(f"resolved-{version}-{fingerprint(POM)}", f"Resolving Hadoop {version}", make)


def _jar_pins() -> Iterator[str]:
    folder = resolved(hadoop.VERSION).ensure()
    for name in sorted(
        re.findall(r"(\S+:jar:\S+):(?:compile|runtime)", (folder / "list.txt").read_text())
    ):
        _, artifact, _, *classifier, version = name.split(":")
        (jar,) = folder.rglob(f"{'-'.join([artifact, version, *classifier])}.jar")
        yield f"{name} {hashlib.sha256(jar.read_bytes()).hexdigest()}\n"


def _conda_pins() -> Iterator[str]:
    sys.path.append(str(packages.install([conda_forge.RATTLER])))
    import rattler

    oldest_system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}.items()
    ]
    for group, (specs, kept) in GROUPS.items():
        solving = rattler.solve(
            ["conda-forge"], specs, platforms=["linux-64", "noarch"], virtual_packages=oldest_system
        )
        for record in sorted(asyncio.run(solving), key=lambda record: record.file_name):
            if re.fullmatch(kept, record.name.normalized):
                fields = (record.subdir, record.file_name, record.size, record.sha256.hex())
                yield f"{group} {' '.join(map(str, fields))}\n"


if __name__ == "__main__":
    conda_forge.LOCK.write_text(HEADING + "".join(_conda_pins()))
    hadoop.LOCK.write_text(HEADING + "".join(_jar_pins()))
