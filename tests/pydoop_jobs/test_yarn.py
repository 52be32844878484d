"""The sandbox's own YARN."""

import pytest

from hdfs_tools.sandbox.settings import cores
from tests import reference
from tests.pydoop_jobs.test_hazards import words_job
from tests.support import DATA, finish, listeners


def test_a_job_of_several_steps_with_every_port_on_loopback(user):
    user.invoke("sandbox.start", "--yarn")
    daemons = user.sandbox.pid("yarn")
    at_rest = listeners(daemons)
    command = user.start("submit", "--job", "donotcall", "--engine", "yarn")
    seen = set()
    while command.poll() is None and len(seen - at_rest) < 4:
        seen |= listeners(daemons)
    done = finish(command)
    assert done.stdout == reference.donotcall((DATA / "donotcall.txt").read_text()), done.stderr
    assert "Engine: yarn" in done.stderr
    assert "application_" in done.stderr
    assert seen > at_rest
    assert {address.ip for address in seen} == {"127.0.0.1"}


def test_a_traceback_reaches_the_terminal(user):
    message = user.refusal(*words_job(user, "reduce", "raise KeyError('x')"), "--engine", "yarn")
    assert f'File "{user.folder}/job.py", line 8, in fail' in message
    assert user.names(user.own) == []


@pytest.mark.skipif(cores() < 2, reason="it needs two cores")
def test_two_tasks_run_at_once(user):
    (meeting := user.folder / "meeting").mkdir()
    job = user.job(f"""
        import os, time

        class Meet(Mapper):
            def map(self, context):
                open(os.path.join({str(meeting)!r}, context.value), "w").close()
                deadline = time.monotonic() + 60
                while len(os.listdir({str(meeting)!r})) < 2 and time.monotonic() < deadline:
                    time.sleep(0.05)
                context.emit(context.value, len(os.listdir({str(meeting)!r})))
    """)
    books = ["--input", user.write("1.txt", "a\n"), "--input", user.write("2.txt", "b\n")]
    options = ["--engine", "yarn", "--set", "mapreduce.job.maps=2"]
    assert user.result("--job", job, *books, *options) == "a\t2\nb\t2\n"


def test_more_memory_lets_a_reducer_take_a_very_large_value(user):
    job = user.job("""
        class Large(Mapper):
            def map(self, context):
                context.emit("all", os.urandom(110 << 20))

        class Size(Reducer):
            def reduce(self, context):
                context.emit(context.key, sum(map(len, context.values)) >> 20)
    """)
    memory = [f"mapreduce.{kind}.memory.mb=4096" for kind in ("map", "reduce")]
    options = ["--input", user.write("1.txt", "a\n"), "--engine", "yarn", "--set", *memory]
    assert user.result("--job", job, *options) == "all\t110\n"
