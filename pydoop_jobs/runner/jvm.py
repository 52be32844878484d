"""Our Java, built for the Hadoop in use, and the command that starts its driver."""

import functools
import os
import re
import subprocess
from pathlib import Path

from hdfs_tools import engines
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox import settings
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop as jars
from hdfs_tools.toolchain import pydoop
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

SOURCES = sorted(Path(__file__).with_name("java").glob("*.java"))
DRIVER = "pydoopjobs.Driver"
HEAP_MB_A_TASK = 640


@functools.cache
def edition() -> str:
    """It is in the name of all that is built from our Java."""
    return fingerprint(pydoop.source().name, jars.build().name, *SOURCES)


def _of_jars(class_path: str) -> str:
    """The same wherever the cache is."""
    return fingerprint(*map(os.path.basename, class_path.split(":")))


def job_jar(class_path: str) -> Path:
    def make(folder: Path) -> None:
        jars.compile_jar(folder / "job.jar", [*SOURCES, *pydoop.protocol_sources()], class_path)

    name = f"java-{edition()}-{_of_jars(class_path)}"
    return Build(name, "Compiling our Java for this Hadoop", make).ensure() / "job.jar"


def cluster_class_path(command: str) -> str:
    try:
        answer = subprocess.run(
            [command, "classpath", "--glob"], capture_output=True, text=True, timeout=60, check=True
        )
    except subprocess.SubprocessError as failure:
        cause = str(getattr(failure, "stderr", None) or failure).strip()
        raise UserError(f"`{command} classpath --glob` failed: {cause}") from None
    return answer.stdout.strip().splitlines()[-1]


class Jvm:
    def __init__(self, hadoop: Hadoop, scratch: Path, *, handles_records: bool) -> None:
        self.scratch = scratch
        self.container_options: list[str] = []
        self.archive: Build | None = None
        if hadoop.engine == "cluster":
            command = engines.cluster_command()
            self.command = [command, "jar", str(job_jar(cluster_class_path(command))), DRIVER]
            # `hadoop jar` unpacks into Java's temporary folder, and the driver works in `scratch`.
            own_temporary = f"{os.environ.get('HADOOP_OPTS', '')} -Djava.io.tmpdir=."
            self.env = {**os.environ, "HADOOP_OPTS": own_temporary}
            return
        class_path = jars.class_path()
        self.class_path = f"{job_jar(class_path)}:{class_path}"
        options = [*settings.java_options(Sandbox().home), f"-Djava.io.tmpdir={scratch}"]
        # Where Java only moves bytes, the optimising compiler would cost more than it saves.
        options += [] if handles_records else ["-XX:TieredStopAtLevel=1"]
        options += ["-XX:+UseSerialGC", "-Xms128m", "-Xmn48m"]
        options += [f"-Xmx{256 + HEAP_MB_A_TASK * settings.cores()}m", "-Xlog:disable"]
        options += ["-XX:+UseTransparentHugePages"]
        name = f"classes-{hadoop.engine}-{edition()}-"
        name += fingerprint(self.class_path, str(os.stat(jars.java()).st_mtime))
        self.archive = Build(name, "Saving the classes that Java loaded", self._dump)
        if self.archive.path.exists():
            sharing = f"-XX:SharedArchiveFile={self.archive.path / 'classes.jsa'}"
        else:
            sharing = f"-XX:DumpLoadedClassList={scratch / 'classes-%p.txt'}"
        options += [sharing]
        # Java uses the archive only if the class path starts as it did when that was made.
        self.container_options = [sharing, "-cp", f"{self.class_path}:$CLASSPATH"]
        self.command = [jars.java(), *options, "-cp", f"{self.class_path}:{hadoop.conf}", DRIVER]
        self.env = guarded_environment()
        self.env["HADOOP_CONF_DIR"] = str(hadoop.conf)

    def remember_classes(self) -> None:
        """After a first job. Later JVMs map these classes instead of parsing and checking them."""
        if self.archive and any(self.scratch.glob("classes-*.txt")):
            self.archive.ensure()

    def _dump(self, folder: Path) -> None:
        lists = (file.read_text() for file in sorted(self.scratch.glob("classes-*.txt")))
        lines = (
            line for text in lists for line in text.split("\n")[:-1] if " source: " not in line
        )
        # Later JDKs number the classes, and each JVM in its own way.
        names = dict.fromkeys(re.sub(r" id: \d+.*", "", line) for line in lines)
        (folder / "classes.txt").write_text("".join(f"{name}\n" for name in names))
        options = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt"]
        options += ["-XX:SharedArchiveFile=classes.jsa", "-cp", self.class_path]
        run_tool("Java", [jars.java(), *options], folder)


def pydoop_format_jars(engine: str) -> list[str]:
    """Pydoop's own Java formats, with Avro's."""
    class_path = (
        cluster_class_path(engines.cluster_command()) if engine == "cluster" else jars.class_path()
    )
    tree = pydoop.source().ensure()

    def make(folder: Path) -> None:
        sources = list((tree / "src").rglob("*.java"))
        jars.compile_jar(
            folder / "formats.jar", sources, f"{class_path}:{tree}/lib/*", tree / "resources"
        )

    name = f"formats-{edition()}-{_of_jars(class_path)}"
    built = Build(name, "Compiling Pydoop's Java formats", make).ensure()
    return [str(built / "formats.jar"), *map(str, (tree / "lib").glob("*.jar"))]
