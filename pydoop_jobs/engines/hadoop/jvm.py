"""Compiles our Java for the Hadoop in use, and makes the command that starts the job's driver."""

import functools
import os
from pathlib import Path

from hdfs_tools.cluster import installation
from hdfs_tools.cluster.agent import PLACES
from hdfs_tools.engines import Hadoop
from hdfs_tools.sandbox import settings
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop as jars
from hdfs_tools.toolchain import pydoop
from hdfs_tools.toolchain.builds import Build, fingerprint
from pydoop_jobs.engines.hadoop import class_sharing

SOURCES = [*sorted(Path(__file__).parents[2].rglob("*.java")), PLACES]  # With the styles' own.
HEAP_MB_A_TASK = 640


@functools.cache
def build_hash() -> str:
    """Return a hash of our Java sources and their libraries, for naming what is built from them."""
    return fingerprint(pydoop.source().name, jars.build().name, *SOURCES)


def job_jar(class_path: str) -> Path:
    """Return the path of the jar of our Java, compiled against a Hadoop class path."""

    def make(folder: Path) -> None:
        sources = [*SOURCES, *pydoop.protocol_sources()]
        jars.compile_jar(folder / "job.jar", sources, class_path, release=jars.OLDEST_JAVA)

    name = f"java-{build_hash()}-{installation.build_hash_of(class_path)}"
    return Build(name, "Compiling our Java for this Hadoop", make).ensure() / "job.jar"


class Jvm:
    """Describes how to start the driver: the JVM that submits a job to Hadoop and reports on it."""

    env: dict[str, str]

    def command(self, folder: Path, main_class: str = "Driver") -> list[str]:
        """Return the command that starts the driver's JVM in `folder`."""
        raise NotImplementedError

    def warm_build_hash(self) -> str | None:
        """Return the ID that an already running driver must have to take this job.

        None means that the job needs a new JVM.
        """
        return None

    def container_options(self, folder: Path) -> list[str]:
        """Return the options for the JVMs that YARN starts."""
        return []

    def remember_classes(self, folder: Path) -> None:
        """Archive the classes that the driver has loaded, so that the next JVM starts sooner."""


class ClusterJvm(Jvm):
    """Starts the driver with the `hadoop jar` command of the user's cluster."""

    def __init__(self) -> None:
        self.env = installation.environment()

    def command(self, folder: Path, main_class: str = "Driver") -> list[str]:
        jar = job_jar(installation.class_path())
        return [installation.command(), "jar", str(jar), f"pydoopjobs.{main_class}"]


class SandboxJvm(Jvm):
    """Starts the driver on the sandbox's Hadoop, with options that make it start quickly."""

    def __init__(self, hadoop: Hadoop, *, works_hard: bool, may_stay_warm: bool) -> None:
        """Choose the options. `works_hard` means that Java classes handle each of many records."""
        self.hadoop, self.works_hard, self.may_stay_warm = hadoop, works_hard, may_stay_warm
        hadoops = jars.class_path()
        self.class_path = f"{job_jar(hadoops)}:{hadoops}"
        java_version = str(os.stat(jars.java()).st_mtime)
        self.hash = fingerprint(self.class_path, java_version, str(settings.cores()))
        self.archive = class_sharing.archive(f"classes-{hadoop.engine}-{build_hash()}-{self.hash}")
        self.env = guarded_environment() | Sandbox().variables(hadoop.conf)

    def command(self, folder: Path, main_class: str = "Driver") -> list[str]:
        options = [
            *settings.java_options(Sandbox().home),
            f"-Djava.io.tmpdir={folder}",
            "-XX:+UseSerialGC",
            "-Xms128m",
            "-Xmn48m",
            f"-Xmx{256 + HEAP_MB_A_TASK * settings.cores()}m",
            "-XX:-ShrinkHeapInSteps",
            "-XX:+UseTransparentHugePages",
            "-Xlog:disable",
            class_sharing.option(self.archive, folder),
        ]
        if not self.works_hard:  # The optimising compiler would cost more than it saves.
            options.append("-XX:TieredStopAtLevel=1")
        class_path = f"{self.class_path}:{self.hadoop.conf}"
        return [jars.java(), *options, "-cp", class_path, f"pydoopjobs.{main_class}"]

    def warm_build_hash(self) -> str | None:
        if not self.may_stay_warm:
            return None
        return f"{self.hash}-{self.hadoop.sandbox_pid}-{'optimising' if self.works_hard else ''}"

    def container_options(self, folder: Path) -> list[str]:
        # Java uses the archive only if the class path starts as it did when that was made.
        return [class_sharing.option(self.archive, folder), "-cp", f"{self.class_path}:$CLASSPATH"]

    def remember_classes(self, folder: Path) -> None:
        class_sharing.make_in_background(self.archive, self.class_path, folder)


def pydoop_format_jars(class_path: str) -> list[str]:
    """Return the jars of Pydoop's Java input and output formats, compiled for a class path."""
    tree = pydoop.source().ensure()

    def make(folder: Path) -> None:
        sources = list((tree / "src").rglob("*.java"))
        jars.compile_jar(
            folder / "formats.jar",
            sources,
            f"{class_path}:{tree}/lib/*",
            tree / "resources",
            release=jars.OLDEST_JAVA,
        )

    name = f"formats-{build_hash()}-{installation.build_hash_of(class_path)}"
    built = Build(name, "Compiling Pydoop's Java formats", make).ensure()
    return [str(built / "formats.jar"), *map(str, (tree / "lib").glob("*.jar"))]
