"""Our Java, built for the Hadoop in use, and the command that starts its driver."""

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
from pydoop_jobs.runner import class_sharing

SOURCES = [*sorted(Path(__file__).with_name("java").glob("*.java")), PLACES]
HEAP_MB_A_TASK = 640


@functools.cache
def edition() -> str:
    """It is in the name of all that is built from our Java."""
    return fingerprint(pydoop.source().name, jars.build().name, *SOURCES)


def job_jar(class_path: str) -> Path:
    def make(folder: Path) -> None:
        jars.compile_jar(folder / "job.jar", [*SOURCES, *pydoop.protocol_sources()], class_path)

    name = f"java-{edition()}-{installation.edition_of(class_path)}"
    return Build(name, "Compiling our Java for this Hadoop", make).ensure() / "job.jar"


class Jvm:
    def __init__(self, hadoop: Hadoop, *, handles_records: bool, forks: bool) -> None:
        self.hadoop, self.handles_records = hadoop, handles_records
        # A job's own jars must not stay loaded, and only forked tasks get our environment.
        self.may_stay_warm = forks and not handles_records
        self.archive: Build | None = None
        if hadoop.engine == "cluster":
            self.env = installation.environment()
            return
        class_path = jars.class_path()
        self.class_path = f"{job_jar(class_path)}:{class_path}"
        self.edition = fingerprint(
            self.class_path, str(os.stat(jars.java()).st_mtime), str(settings.cores())
        )
        self.archive = class_sharing.archive(f"classes-{hadoop.engine}-{edition()}-{self.edition}")
        self.env = guarded_environment() | {"HADOOP_CONF_DIR": str(hadoop.conf)}

    def command(self, folder: Path, main_class: str = "Driver") -> list[str]:
        """To be run in `folder`."""
        if self.archive is None:
            jar = job_jar(installation.class_path())
            return [installation.command(), "jar", str(jar), f"pydoopjobs.{main_class}"]
        options = [*settings.java_options(Sandbox().home), f"-Djava.io.tmpdir={folder}"]
        # Where Java only moves bytes, the optimising compiler would cost more than it saves.
        options += [] if self.handles_records else ["-XX:TieredStopAtLevel=1"]
        options += [
            "-XX:+UseSerialGC",
            "-Xms128m",
            "-Xmn48m",
            "-XX:-ShrinkHeapInSteps",
            "-Xlog:disable",
        ]
        options += [
            f"-Xmx{256 + HEAP_MB_A_TASK * settings.cores()}m",
            "-XX:+UseTransparentHugePages",
        ]
        options += [
            class_sharing.option(self.archive, folder),
            "-cp",
            f"{self.class_path}:{self.hadoop.conf}",
        ]
        return [jars.java(), *options, f"pydoopjobs.{main_class}"]

    def container_options(self, folder: Path) -> list[str]:
        if self.archive is None:
            return []
        # Java uses the archive only if the class path starts as it did when that was made.
        return [class_sharing.option(self.archive, folder), "-cp", f"{self.class_path}:$CLASSPATH"]

    def remember_classes(self, folder: Path) -> None:
        if self.archive:
            class_sharing.make_in_background(self.archive, self.class_path, folder)


def pydoop_format_jars(engine: str) -> list[str]:
    """Pydoop's own Java formats, with Avro's."""
    class_path = installation.class_path() if engine == "cluster" else jars.class_path()
    tree = pydoop.source().ensure()

    def make(folder: Path) -> None:
        sources = list((tree / "src").rglob("*.java"))
        jars.compile_jar(
            folder / "formats.jar", sources, f"{class_path}:{tree}/lib/*", tree / "resources"
        )

    name = f"formats-{edition()}-{installation.edition_of(class_path)}"
    built = Build(name, "Compiling Pydoop's Java formats", make).ensure()
    return [str(built / "formats.jar"), *map(str, (tree / "lib").glob("*.jar"))]
