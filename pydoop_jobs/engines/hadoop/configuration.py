"""Gives the Hadoop settings that a job has on every engine. Each engine adds more."""

import platform
import sys
from pathlib import Path

from hdfs_tools.toolchain.tools import OLDEST_GLIBC
from pydoop_jobs.engines import task_python
from pydoop_jobs.engines.hadoop.jvm import HEAP_MB_A_TASK
from pydoop_jobs.job import Step
from pydoop_jobs.programs.program import Translation
from pydoop_jobs.runner.plan import PlannedStep
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.worker.map_runners import map_runner_of

Conf = dict[str, object]
PYTHON = "pydoop.jobs.python"  # The programs that a task tries, a line each.
FILE_COMMITTER = "org.apache.hadoop.mapreduce.lib.output.FileOutputCommitterFactory"
SORT_MB, COMBINED_SORT_MB = 256, 24  # A combiner seldom leaves much of a split.
VERSION = "{}.{}".format(*sys.version_info)

# Runs before any import, since Pydoop and Arrow were built for one Python and a newer C library.
BOOTSTRAP = f"""\
import os, sys
sys.path[:1] = os.environ["PYDOOP_JOBS_PATH"].split(":")
folder = os.environ["PYDOOP_JOBS_ATTEMPT"]
with open(folder + "/pid.partial", "w") as file:
    file.write(str(os.getpid()))
os.rename(folder + "/pid.partial", folder + "/pid")

def refuse(cause):
    with open(folder + "/report", "w") as report:
        report.write("the node %s has %s" % (os.uname().nodename, cause))
    sys.exit(1)

glibc = os.confstr("CS_GNU_LIBC_VERSION")
if tuple(map(int, glibc.split()[1].split(".")[:2])) < {OLDEST_GLIBC}:
    refuse(glibc + ", and tasks need glibc %d.%d or later" % {OLDEST_GLIBC})
if sys.version_info[:2] != {sys.version_info[:2]}:
    refuse("Python %d.%d, and the job was built for {VERSION}: submit it with the nodes' version, "
           "or use --python-archive" % sys.version_info[:2])
from pydoop_jobs.worker.pipes import main
main()
"""


def for_job(prepared: Prepared) -> Conf:
    """Return the Hadoop settings that all of a job's steps share."""
    environment = task_python.TUNING | task_python.HASH_SEED
    return {
        **{f"pydoop.jobs.env.{name}": value for name, value in environment.items()},
        "mapreduce.job.name": prepared.program.name,
        "pydoop.jobs.old.names": str(prepared.translation.is_foreign).lower(),
        "pydoop.jobs.processor": platform.machine(),
        "pydoop.jobs.python.bootstrap": BOOTSTRAP,
        # With version 2, an attempt that dies as it commits leaves files in the result.
        "mapreduce.fileoutputcommitter.algorithm.version": 1,
        # Other committers, such as S3's, drop the files that tasks write beside their parts.
        "mapreduce.outputcommitter.factory.class": FILE_COMMITTER,
        "mapreduce.task.io.sort.factor": 64,
        "mapreduce.map.sort.spill.percent": 0.95,
        "io.file.buffer.size": 128 << 10,
        # A reducer's Java needs no heap of its own, so what was shuffled may stay in memory.
        "mapreduce.reduce.memory.totalbytes": (HEAP_MB_A_TASK // 2) << 20,
        "mapreduce.reduce.shuffle.memory.limit.percent": 0.5,
        "mapreduce.reduce.shuffle.merge.percent": 0.9,
        "mapreduce.reduce.input.buffer.percent": 0.9,
    }


def for_step(number: int, step: Step, split_bytes: int, plan: Path, output: str) -> Conf:
    """Return the Hadoop settings that one step adds. `plan` is the file of its splits."""
    shuffled = int(split_bytes * map_runner_of(step.mapper).shuffled_share)
    most_mb = COMBINED_SORT_MB if step.combiner else SORT_MB
    return {
        "pydoop.jobs.step": number,
        "pydoop.jobs.splits": plan,
        "pydoop.jobs.output": output,
        # Room for one spill of a split's output. Java clears it all, which a small job would feel.
        "mapreduce.task.io.sort.mb": min(most_mb, 2 + (shuffled >> 20)),
    }


def for_java(translation: Translation, planned: PlannedStep) -> Conf:
    """Return the Hadoop settings that a job adds if Java classes play a part in it."""
    conf: Conf = {f"pydoop.jobs.java.{role}": name for role, name in translation.java.items()}
    if translation.java_reads:
        paths = (planned.paths.get(file.name, file.path) for file in planned.files)
        conf["pydoop.jobs.inputs"] = "\n".join(paths)
        conf["pydoop.jobs.input.names"] = "\n".join(file.name for file in planned.files)
    return conf | dict(translation.java_settings)
