"""The sandbox's life, and what it survives."""

import os
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from hdfs_tools.errors import known_cause
from tests.pydoop_jobs.test_hazards import stalled
from tests.support import User, failure_of, finish, is_running, listeners, wait_until


def test_eight_commands_at_once_on_a_cold_sandbox(newcomer, user):
    outputs = ["same", "same", *(f"out{number}" for number in range(6))]
    book = newcomer.write("1.txt", "a b a\n")
    submit = ["submit", "--job", "wordcount", "--input", book, "--output"]
    done = list(map(finish, [newcomer.start(*submit, output) for output in outputs]))
    assert sorted(each.returncode for each in done[:2]) == [0, 1], done[:2]
    assert [each.returncode for each in done[2:]] == [0] * 6, done
    assert {newcomer.read(f"{output}/part-r-00000") for output in outputs} == {b"a\t2\nb\t1\n"}
    assert user.names("same") == []  # Another sandbox runs beside it.
    assert {address.ip for address in listeners(newcomer.sandbox.pid("hdfs"))} == {"127.0.0.1"}
    assert newcomer.home.stat().st_mode & 0o777 == 0o700


def test_files_survive_a_kill_during_an_upload_and_a_job(newcomer):
    for number in range(600):
        newcomer.write(f"books/{number}.txt", f"book {number}\n" * 200)
    job, task = stalled(newcomer, "reduce")
    upload = newcomer.start("upload", "books", "--to", "keyed")
    before = wait_until(lambda: [name for name in newcomer.names("keyed") if name.endswith("_gn")])
    port = urlsplit(newcomer.sandbox.address()).port
    os.kill(pid := newcomer.sandbox.pid("hdfs"), signal.SIGKILL)
    wait_until(lambda: not is_running(pid))
    assert "error: " in failure_of(finish(upload))
    assert "the sandbox stopped" in failure_of(finish(job))
    assert not is_running(task)

    # Its old port is taken, and its lock file is left with a live process's number in it.
    (newcomer.home / "run/hdfs.lock").write_text(str(os.getpid()))
    assert newcomer.invoke("sandbox.stop").stdout.startswith("stopped")
    with socket.create_server(("127.0.0.1", port)):
        after = [name for name in newcomer.names("keyed") if name.endswith("_gn")]
    assert set(before) <= set(after)
    assert "result" not in newcomer.names(newcomer.own)
    assert f"{len(after)} unchanged" in newcomer.invoke("upload", "books", "--to", "keyed").stderr


def test_the_idle_stop_waits_for_a_job_and_for_hadoop_fs(newcomer):
    newcomer.env["PYDOOP_JOBS_IDLE_SECONDS"] = "1"
    job = newcomer.job("""
        class Slow(Mapper):
            def map(self, context):
                time.sleep(3)
                context.emit(context.value, None)
    """)
    assert newcomer.result("--job", job, "--input", newcomer.write("1.txt", "a")) == "a\n"
    newcomer.shell("(hadoop classpath >/dev/null; sleep 4; echo late) | hadoop fs -put - late")
    wait_until(lambda: newcomer.invoke("sandbox.status").stdout.startswith("stopped"))
    assert newcomer.shell("hadoop fs -cat late").stdout == "late\n"


def test_folders_that_are_not_ours_to_use(newcomer):
    newcomer.home.mkdir()
    (newcomer.home / "thesis.tex").touch()
    assert "holds other files" in newcomer.refusal("sandbox.start")
    (newcomer.home / "format").write_text("2\n")
    assert "has format 2" in newcomer.refusal("sandbox.start")


@pytest.fixture
def unshare():
    """Give the command that runs another in new namespaces, where it may mount a small disk."""
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this account may not make namespaces")
    return command


def test_yarn_uses_a_disk_that_is_nearly_full(tmp_path, unshare):
    script = """
        set -e; mkdir small; mount -t tmpfs -o size=300m tmpfs small
        head -c 275m /dev/zero > small/other
        eval "$(pydoop-jobs env)"
        start-yarn.sh >&2
        ls small/home/tmp/yarn/local
    """
    done = User(tmp_path / "small/home", tmp_path).invoke("bash", "-c", script, command=unshare)
    assert "usercache" in done.stdout  # A node makes its folders only on a disk that it will use.


def test_a_full_disk(tmp_path, unshare):
    user = User(tmp_path / "small/home", tmp_path)
    user.write("1.txt", "a b a\n")
    user.write("2.txt", "a line of a large book\n" * 3_000_000)
    script = """
        mkdir small; mount -t tmpfs -o size=200m tmpfs small
        eval "$(pydoop-jobs env)"
        pydoop-jobs upload 1.txt || exit
        head -c 160m /dev/zero > small/other
        pydoop-jobs upload 2.txt && exit 1
        until hdfs dfsadmin -safemode get | grep -q ON; do :; done  # Now the NameNode knows too.
        pydoop-jobs upload 2.txt && exit 1
        pydoop-jobs submit --job identity --input hdfs:1.txt_gn --output result && exit 1
        head -c 160m /dev/zero >> small/other
        pydoop-jobs submit --job identity --input hdfs:1.txt_gn --output result && exit 1
        rm small/other; sleep 5  # The DataNode reports its room every three seconds.
        pydoop-jobs submit --job identity --input 'hdfs:*_gn' --output result
    """
    done = user.invoke("bash", "-c", script, command=unshare)
    assert done.stdout == "1:1\ta b a\n"
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 4
    assert all("disk is full" in line for line in errors), errors


def test_a_disk_that_fills_during_a_job_is_named_and_freed(tmp_path, unshare):
    user = User(tmp_path / "small/home", tmp_path)
    user.write("1.txt", "a\n" * 2_000_000)
    user.job("""
        class Floods(Mapper):
            def map(self, context):
                context.emit(context.key, "x" * 500)

        job = Job(Step(Floods, sort_values=os.environ["SORTS"] == "yes"))
    """)
    script = """
        mkdir small tiny; mount -t tmpfs -o size=300m tmpfs small; mount -t tmpfs -o size=1m x tiny
        eval "$(pydoop-jobs env)"
        for SORTS in yes no; do
            export SORTS; pydoop-jobs submit --job job.py --input 1.txt && exit 1
            du -sm small/home/tmp | cut -f1
        done
        # HDFS frees the blocks, and then allows writes again.
        for _ in $(seq 40); do hadoop fs -put 1.txt /1.txt && break; sleep 1; done
        hadoop fs -get /1.txt tiny/ && exit 1
        ls -A tiny
    """
    done = user.invoke("bash", "-c", script, command=unshare)
    assert [int(size) < 10 for size in done.stdout.split()] == [True, True]
    errors = [line for line in done.stderr.splitlines() if line.startswith(("error: ", "get: "))]
    assert ["disk is full" in line for line in errors[:2]] == [True, True], done.stderr
    assert errors[2:] == ["get: No space left on device"]


def test_output_that_hdfs_refuses_is_not_blamed_on_the_job(newcomer):
    job = newcomer.job("""
        class Floods(Mapper):
            def map(self, context):
                context.emit(context.key, "x" * 500)

        job = Job(Step(Floods))
    """)
    newcomer.shell("hadoop fs -mkdir /tight; hdfs dfsadmin -setSpaceQuota 1m /tight")
    for lines in (20, 200_000):  # Python has ended by then, or is still writing.
        book = newcomer.write(f"{lines}.txt", "a\n" * lines)
        said = newcomer.refusal(
            "submit", "--job", job, "--input", book, "--output", "hdfs:/tight/x"
        )
        assert "the quota of hdfs:/tight is used up" in said


def test_a_write_that_breaks_within_a_block_is_explained():
    assert "DataNode has stopped" in known_cause(
        "java.io.IOException: All datanodes [DatanodeInfoWithStorage[127.0.0.1:1]] are bad."
    )


def test_safe_mode_that_was_asked_for_is_named_with_its_end(newcomer):
    book = newcomer.write("1.txt", "a\n")
    newcomer.shell("hdfs dfsadmin -safemode enter")
    for words in (["upload"], ["submit", "--job", "wordcount", "--input"]):
        assert "hdfs dfsadmin -safemode leave" in newcomer.refusal(*words, book)
