"""Hadoop's jars, resolved with Maven, and Java compiled against them."""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool
from hdfs_tools.toolchain.prerequisites import jdk

VERSION = "3.5.0"
POM = Path(__file__).with_name("pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


@functools.cache
def build(version: str = VERSION) -> Build:
    def resolve(folder: Path) -> None:
        shutil.copy(POM, folder)
        options = [f"-Dhadoop.version={version}", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        command = ["mvn", "--batch-mode", "--update-snapshots", "--strict-checksums", COPY_JARS]
        run_tool("Maven", [*command, *options], folder, {"JAVA_HOME": str(jdk())})
        # The HDFS daemons want these on the class path, and Maven's jars lack them.
        for name in ("hdfs", "datanode", "static"):
            (folder / "web/webapps" / name).mkdir(parents=True)

    name = f"hadoop-{version}-{fingerprint(POM)}"
    return Build(name, f"Resolving Hadoop {version} with Maven, about a minute", resolve)


def class_path(version: str = VERSION) -> str:
    """Hadoop's own jars come first, since most classes are found there."""
    jars = (build(version).ensure() / "lib").glob("*.jar")
    return ":".join(map(str, sorted(jars, key=lambda jar: (jar.name[:7] != "hadoop-", jar.name))))


def java() -> str:
    return str(jdk() / "bin/java")


def compile_jar(
    jar: Path, sources: Sequence[Path], against: str, resources: Path | None = None
) -> None:
    classes = jar.with_suffix(".classes")
    if resources:
        shutil.copytree(resources, classes)
    # Release 11 is the oldest that a cluster's nodes may run.
    options: list[str | Path] = ["--release", "11", "-proc:none", "-encoding", "UTF-8", "-nowarn"]
    options += ["-classpath", against, "-d", classes]
    run_tool("javac", [jdk() / "bin/javac", *options, *sources], jar.parent)
    run_tool("jar", [jdk() / "bin/jar", "cf", jar, "-C", classes, "."], jar.parent)
    shutil.rmtree(classes)
