"""Jobs and faults on a cluster that has nothing of ours installed."""

import re
import signal
import sys
import tarfile
from pathlib import Path

import psutil
import pytest

from hdfs_tools.places import cache_dir
from hdfs_tools.toolchain import packages
from pydoop_jobs.engines.hadoop.shipping import ownerless
from tests import reference
from tests.support import CHECKOUT, DATA, SHARED, failure_of, finish, wait_until

pytestmark = pytest.mark.cluster

SPREAD = ["--reducers", 2, "--set", "mapreduce.job.maps=2"]
FAULTY = """
    from pydoop_jobs.jobs.wordcount import Sum

    def fault(context):
        first = context.job_conf["mapreduce.task.attempt.id"].endswith("_000000_0")
        if first and {when}:
            {action}

    class Words(Mapper):
        def map(self, context):
            context.emit(context.value, 1)
            context.increment_counter(context.get_counter("Lines", "mapped"), 1)
            if context.key.endswith(":30000"):
                fault(context)

    class Total(Sum):
        def reduce(self, context):
            super().reduce(context)
            if context.key >= "line 25000":
                fault(context)

    job = Job(Step(Words, reducer=Total))
"""
LINES = [f"line {number:05}" for number in range(1, 50_001)]
TWICE = reference.table((line, 2) for line in LINES)


def faulty(user, action, when="True"):
    books = [user.write(f"{book}.txt", "\n".join(LINES)) for book in (1, 2)]
    job = user.job(FAULTY.format(action=action, when=when))
    return ["submit", "--job", job, "--input", *books, "--save", "-", *SPREAD]


def stall(user):
    marker = user.folder / "stalled"
    return marker, f"open({str(marker)!r}, 'w').write(os.uname().nodename); time.sleep(900)"


def assert_counted_once(done):
    assert done.returncode == 0, done.stderr
    assert done.stdout == TWICE
    assert "Lines: mapped = 100,000" in done.stderr


def test_the_index_equals_the_local_one_through_a_failover(remote, user, fail_over):
    books = SHARED / "gutenberg" if SHARED.is_dir() else DATA / "books"
    remote.invoke("upload", books, "--to", "books")
    job = remote.start("submit", "--job", "index", "--input", "books", "--output", "index", *SPREAD)
    assert any(re.search(rb"Running: application_\d+_\d+", line) for line in job.stderr.raw)
    assert any(re.search(rb"Running: map \d+%", line) for line in job.stderr.raw)
    assert job.poll() is None
    fail_over()
    assert "Result: hdfs:index" in (told := finish(job).stderr), told
    user.invoke("submit", "--job", "index", "--input", books, "--save", "local.tsv")
    remote.invoke("diff", "index", "local.tsv")
    assert remote.invoke("lookup", "lamp").stdout == user.invoke("lookup", "lamp").stdout


@pytest.mark.parametrize("job", ["wordcount", "frequency", "identity", *reference.RECORD_JOBS])
def test_built_in_jobs(remote, user, job):
    assert remote.result("--job", job, *SPREAD) == user.result("--job", job)


def test_streaming(remote, user):
    remote.write("map.py", "import sys\nfor line in sys.stdin: print(*line.split(), sep='\\n')")
    scripts = ["--mapper", "map.py", "--reducer", "uniq -c"]
    assert remote.result(*scripts) == user.result(*scripts) != ""


def test_what_a_job_needs_travels_with_it(remote):
    packages.install(["inflection==0.5.1"])  # The master has no way out to an index.
    hidden = [str(path) for path in (CHECKOUT, Path(sys.prefix), cache_dir())]
    remote.write("helper.py", "NAME = open('name.txt').read()")
    job = remote.job(f"""
        # /// script
        # dependencies = ["inflection==0.5.1"]
        # ///
        import helper, inflection
        from pydoop_jobs import run, testing

        class Look(Mapper):
            def map(self, context):
                seen = [path for path in {hidden} if os.path.isdir(path) and os.listdir(path)]
                context.emit(inflection.pluralize(helper.NAME), (os.uname().nodename[:6], seen))
                print("a log line")
    """)
    options = ["--file", remote.write("name.txt", "whale"), "--input", remote.write("1.txt", "a")]
    assert remote.result("--job", job, *options) == "whales\tworker\t[]\n"
    assert "a log line" in remote.invoke("logs").stdout


def test_a_task_reads_hdfs_with_the_jobs_token(remote):
    remote.invoke("upload", remote.write("1.txt", "a"), "--to", remote.own)
    job = remote.job(f"""
        import pydoop.hdfs

        class Look(Mapper):
            def map(self, context):
                context.emit(pydoop.hdfs.load("{remote.own}/1.txt_gn").split()[0].decode(), None)
    """)
    assert remote.result("--job", job, "--input", "1.txt") == "1:1\n"


def test_a_shipped_python_is_used_and_another_version_is_refused(remote):
    pretends = "import sys; sys.version_info = (3, 9); exec(sys.argv[1])"
    launchers = {"same": 'exec python3 "$@"', "other": f'exec python3 -c "{pretends}" "$5"'}
    for name, line in launchers.items():
        script = remote.folder / remote.write("python3", f"#!/bin/sh\necho {name}; {line}\n")
        script.chmod(0o755)
        with tarfile.open(remote.folder / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(script, "bin/python3", filter=ownerless)
    remote.invoke("submit", "--job", "identity", "--python-archive", "same.tar.gz")
    assert "same" in remote.invoke("logs").stdout
    message = remote.refusal("submit", "--job", "identity", "--python-archive", "other.tar.gz")
    assert re.search(r"the node worker\d has Python 3.9, .*--python-archive", message)


def test_a_traceback_arrives(remote):
    message = remote.refusal(*faulty(remote, "raise KeyError('on purpose')"))
    assert re.search(
        r'(?s)job\.py", line \d+, in fault.*KeyError: .on purpose.\nInput: \d.txt', message
    )


def test_python_killed_in_mid_map_and_in_mid_reduce(remote):
    done = remote.invoke(*faulty(remote, "os.kill(os.getpid(), signal.SIGKILL)"))
    assert re.findall(r"_([mr])_000000_0 failed", done.stderr) == ["m", "r"]
    assert_counted_once(done)


def test_speculative_duplicates(remote):
    marker, action = stall(remote)
    eager = ["mapreduce.job.speculative.retry-after-no-speculate=200"]
    assert_counted_once(remote.invoke(*faulty(remote, action), "--set", *eager))
    assert marker.exists()


@pytest.mark.parametrize("victim", ["the command", "its driver"])
def test_an_interruption_kills_the_application(remote, victim):
    marker, action = stall(remote)
    command = remote.start(*faulty(remote, action), "--set", "mapreduce.map.speculative=false")
    wait_until(marker.exists)
    if victim == "its driver":
        children = psutil.Process(command.pid).children()
        next(child for child in children if "pydoopjobs.Driver" in child.cmdline()).kill()
    else:
        command.send_signal(signal.SIGINT)
    told = failure_of(finish(command))
    assert ("its driver was killed" if victim == "its driver" else "Interrupted") in told
    application = re.search(r"application_\d+_\d+", told)[0]
    status = remote.hadoop("application", "-status", application)
    assert "Final-State : KILLED" in status


def test_a_worker_lost_in_mid_job(remote, cluster):
    """This comes last: the worker stays lost, and the NameNode does not yet know it."""
    marker, action = stall(remote)
    once = f"not os.path.exists({str(marker)!r})"
    command = remote.start(
        *faulty(remote, action, once), "--set", "mapreduce.map.speculative=false"
    )
    name = wait_until(lambda: marker.exists() and marker.read_text())
    workers = (each for each in cluster.children(recursive=True) if each.name() == "unshare")
    next(worker for worker in workers if worker.cmdline()[-1] == name).kill()
    assert_counted_once(finish(command))
    remote.invoke("upload", *(remote.write(f"{n}.txt", f"a{n}") for n in range(9)), "--to", "after")
    assert remote.hadoop("fs", "-cat", "after/*").count("\ta") == 9
