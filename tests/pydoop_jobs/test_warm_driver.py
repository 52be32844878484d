"""The driver that stays up between jobs, and the two forms of a mapper."""

import os
import re
import signal
import subprocess

import psutil
import pytest
from pydoop.mapreduce.api import Mapper

from hdfs_tools.toolchain.tools import jdk
from pydoop_jobs import Step, run, testing
from pydoop_jobs.jobs.wordcount import CountTokens
from tests.support import is_running, listeners, wait_until

LOOKS = """
    import random, string

    class Looks(Mapper):
        def map(self, context):
            mine = context.job_conf.get("mapred.mine")
            seen = os.environ.get("SECRET"), mine, hasattr(string, "x")
            string.x = context.emit(repr(seen), random.random())
"""


def test_nothing_of_one_job_reaches_the_next(user):
    job = ["--job", user.job(LOOKS), "--input", user.write("1.txt", "a")]
    user.env["SECRET"] = "first"
    first = user.result(*job, "--set", "mapred.mine=set")
    engine = user.sandbox.pid("engine")
    del user.env["SECRET"]
    second = user.result(*job)
    assert first.startswith("('first', 'set', False)")
    assert second.startswith("(None, None, False)")
    assert user.sandbox.pid("engine") == engine
    assert "SECRET" not in psutil.Process(engine).environ()
    assert {address.ip for address in listeners(engine)} == {"127.0.0.1"}


def test_a_killed_engine_is_replaced_and_none_outlives_the_sandbox(newcomer):
    printed = newcomer.result("--job", "wordcount")
    os.kill(newcomer.sandbox.pid("engine"), signal.SIGKILL)
    assert newcomer.result("--job", "wordcount") == printed
    engine = newcomer.sandbox.pid("engine")
    os.kill(newcomer.sandbox.pid("hdfs"), signal.SIGTERM)
    wait_until(lambda: not is_running(engine))


def test_many_jobs_leave_no_threads_files_or_objects(here):
    def after(jobs):
        for _ in range(jobs):
            run("wordcount", book)
        engine = psutil.Process(here.sandbox.pid("engine"))
        return engine.num_threads(), engine.num_fds(), psutil.Process().num_fds()

    def hadoops_objects():
        command = [jdk() / "bin/jcmd", str(here.sandbox.pid("engine")), "GC.class_histogram"]
        counts = re.findall(rb"(\d+) +\d+ +org\.apache\.hadoop\.", subprocess.check_output(command))
        assert counts
        return sum(map(int, counts))

    book = here.write("1.txt", "a")
    early, early_objects = after(5), hadoops_objects()
    late, late_objects = after(25), hadoops_objects()
    assert all(then < first + 10 for first, then in zip(early, late, strict=True)), (early, late)
    assert late_objects < early_objects + 200


@pytest.mark.unit
def test_the_two_forms_of_a_mapper_are_held_equal():
    class Lengths(Mapper):
        def map(self, context):
            context.emit("letters", len(context.value))

        def map_block(self, context):
            for line in context.value.to_pylist():
                context.emit("letters", len(line.encode()))

    assert testing.run(Step(Lengths), ["abc"]).pairs == [("letters", 3)]
    with pytest.raises(testing.InconsistentJob, match="`map_block` gives another answer"):
        testing.run(Step(Lengths), ["é"])


def test_profile_names_the_slow_line(user):
    job = user.job("""
        class Slow(Mapper):
            def map(self, context):
                time.sleep(1)
    """)
    told = user.invoke(
        "submit", "--job", job, "--input", user.write("1.txt", "a"), "--profile"
    ).stderr
    first, second = told.partition("time went:\n")[2].splitlines()[:2]
    assert first.endswith("Slow.map")
    assert second.endswith("job.py:8  time.sleep(1)")


def test_a_subclass_that_changes_map_alone_is_obeyed(here):
    class Letters(CountTokens):
        def map(self, context):
            context.emit(context.value[0], 1)

    assert list(run(Step(Letters), here.write("1.txt", "ab cd")).pairs) == [("a", 1)]
