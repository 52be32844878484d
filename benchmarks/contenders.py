"""The command of each contender, for a job, its input and its output."""

import importlib.util
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from hdfs_tools.engines import Hadoop
from hdfs_tools.sandbox import layout
from hdfs_tools.sandbox.daemons import Sandbox
from hdfs_tools.sandbox.settings import cores
from hdfs_tools.toolchain import hadoop as jars
from hdfs_tools.toolchain import pydoop
from hdfs_tools.toolchain.tools import jdk

PEERS = Path(__file__).with_name("peers")
INVOKE = [sys.executable, "-P", "-m", "pydoop_jobs"]
Command = Callable[[str], list[str]]  # From the output folder.
PLAIN_PYDOOP = """\
from pydoop.mapreduce import pipes
from benchmarks.peers.student_index import EmitWords, ListLocations
pipes.run_task(pipes.Factory(EmitWords, reducer_class=ListLocations))
"""
FIRST_USE = """
rm -rf "$2"; mkdir -p "$2/clone"; git -C "$0" archive "$1" | tar -xC "$2/clone"; cd "$2/clone"
export HOME=$2 PYDOOP_JOBS_HOME=$2/sandbox PYDOOP_JOBS_CACHE=$2/cache XDG_CACHE_HOME=$2/cache
MAVEN_OPTS=-Dmaven.repo.local=$2/maven PYTHON=/usr/bin/python3 ./invoke submit --job index
./invoke sandbox.stop >&2
"""
# The least that lets Pydoop's Java compile on Hadoop 3.5, and run two tasks in one JVM.
PYDOOP_EDITS = [
    ("TaskLog.java", "IOUtils.cleanup(LOG,", "IOUtils.closeStreams("),
    ("Application.java", '"jobTokenPassword"', '"secret" + context.getTaskAttemptID()'),
]


def ours(job: str, source: str, *options: str) -> Command:
    """Return the command that submits a built-in job, or a file in `peers`."""
    job = job if "." not in job else str(PEERS / job)
    return lambda out: [
        *INVOKE,
        "submit",
        "--job",
        job,
        "--input",
        source,
        "--output",
        out,
        *options,
    ]


def scripts(mapper: str, reducer: str, source: str) -> Command:
    """Return the command that submits two Streaming scripts in `peers`."""
    files = [f"{shlex.quote(str(PEERS))}/{each}" for each in (mapper, reducer)]
    options = ["--mapper", files[0], "--reducer", files[1], "--reducers", str(cores())]
    return lambda out: [*INVOKE, "submit", *options, "--input", source, "--output", out]


def without_hadoop(job: str, package: str, copy: Callable[[], str]) -> Command | None:
    """Return the command that does the job with a library, or None if it is not installed."""
    if not importlib.util.find_spec(package):
        return None
    command = [sys.executable, "-P", str(PEERS / "one_machine.py"), job, copy(), "local-output"]
    return lambda _: command


def fresh_clone(folder: Path, commit: str) -> Command:
    """Return the command that runs the README's first job in a new clone.

    With nothing cached for pip, Maven or us.
    """
    return lambda _: [
        "bash",
        "-ec",
        FIRST_USE,
        str(PEERS.parents[1]),
        commit,
        str(folder / "newcomer"),
    ]


class Peers:
    """Makes the commands of the tools that we are compared with."""

    def __init__(self, hadoop: Hadoop, folder: Path) -> None:
        self.hdfs, self.folder = hadoop.hdfs, folder
        self.hadoop = str(layout.install_commands(Sandbox()) / "hadoop")
        self.jar = folder / "textbook.jar"
        jars.compile_jar(
            self.jar, [PEERS / "Textbook.java", PEERS / "Shapes.java"], jars.class_path()
        )

    def _tuning(self, source: str) -> list[str]:
        """Return Java's settings: every core, few splits, and a sort buffer as large as ours."""
        size = self.hdfs.size(self.hdfs.absolute(source))
        small = size < 1 << 20
        settings = {
            "mapreduce.job.reduces": 1 if small else cores(),
            "mapreduce.task.io.sort.mb": 8 if small else 256,
            "mapreduce.input.fileinputformat.split.minsize": size if small else size // cores() + 1,
            "io.file.buffer.size": 128 << 10,
        }
        return [word for name, value in settings.items() for word in ("-D", f"{name}={value}")]

    def java(
        self,
        job: str,
        source: str,
        *,
        main: str = "Textbook",
        yarn: bool = False,
        memory_percent: int = 25,
    ) -> Command:
        """Return the command that runs a job's textbook Java version on the same Hadoop."""
        command = ["env", f"HADOOP_OPTS=-XX:MaxRAMPercentage={memory_percent}"]
        command += [self.hadoop, "jar", str(self.jar), main, *self._tuning(source)]
        if yarn:
            command += ["-D", "mapreduce.framework.name=yarn"]
            command += [f"-Dmapreduce.{kind}.memory.mb=2560" for kind in ("map", "reduce")]
        return lambda out: [*command, job, source, out]

    def streaming(self, source: str, jar: str) -> Command:
        """Return the command that runs the Streaming word count through a given jar."""
        script = PEERS / "streaming_count.py"
        command = [self.hadoop, "jar", jar, *self._tuning(source), "-input", source]
        for role, argument in (("-mapper", "map"), ("-reducer", "reduce")):
            command += [role, f'"{sys.executable}" "{script}" {argument}']
        return lambda out: [*command, "-output", out]

    def spark(self, job: str, source: str) -> Command | None:
        """Return the command that runs a job in PySpark, or None if that is not installed."""
        if not importlib.util.find_spec("pyspark"):
            return None
        command = ["env", f"JAVA_HOME={jdk()}", "SPARK_LOCAL_IP=127.0.0.1"]
        command += [f"HADOOP_CONF_DIR={Sandbox().conf}", f"PYSPARK_PYTHON={sys.executable}"]
        command += [sys.executable, "-P", str(PEERS / "spark.py"), job, str(cores())]
        return lambda out: [*command, self.hdfs.absolute(source), self.hdfs.absolute(out)]

    def plain_pydoop(self, source: str) -> Command:
        """Return the command that runs the student's classes under Pydoop's own runner."""
        (folder := self.folder / "pydoop").mkdir()
        tree = pydoop.download(folder)
        for name, old, new in PYDOOP_EDITS:
            file = tree / pydoop.PIPES / name
            file.write_text(file.read_text().replace(old, new))
        sources = [*(tree / pydoop.PIPES).glob("*.java"), PEERS / "LocalPipes.java"]
        jar = folder / "pydoop.jar"
        jars.compile_jar(jar, sources, f"{jars.class_path()}:{tree}/lib/*")
        properties = (tree / "pydoop.properties").rename(tree / pydoop.PIPES / "pydoop.properties")
        packing = [f"{jdk()}/bin/jar", "uf", str(jar), str(properties.relative_to(tree / "src"))]
        subprocess.run(packing, cwd=tree / "src", check=True)
        launcher = folder / "launch"
        python = shlex.join(["env", f"PYTHONPATH={pydoop.site()}", sys.executable])
        launcher.write_text(f'#!/bin/bash\nexec {python} "${{1#file:}}"\n')
        launcher.chmod(0o700)
        self.hdfs.write(program := self.hdfs.absolute("plain.py"), [PLAIN_PYDOOP.encode()])
        command = ["env", f"HADOOP_CLASSPATH={jar}"]
        command += [f"HADOOP_CLIENT_OPTS={shlex.quote(f'-Dyarn.app.container.log.dir={folder}')}"]
        command += [self.hadoop, "jar", str(jar), "LocalPipes", *self._tuning(source)]
        command += [f"-Dmapreduce.pipes.isjavarecord{role}=true" for role in ("reader", "writer")]
        command += [f"-Dmapreduce.pipes.executable.interpretor={launcher}", "-program", program]
        command += ["-inputformat", "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat"]
        return lambda out: [*command, "-input", source, "-output", out]
