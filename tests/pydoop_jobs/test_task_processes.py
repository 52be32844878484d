"""A task is the process that it would be on Hadoop."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
from pydoop.mapreduce.api import Mapper

from pydoop_jobs import JobError, Step, run, testing
from pydoop_jobs.loading import modules

TALLY = """
    from pydoop_jobs.jobs.wordcount import Sum
    tally = {}

    class Tallies(Mapper):
        def map(self, context):
            tally[context.value] = tally.get(context.value, 0) + 1

        def close(self):
            for pair in tally.items():
                self.context.emit(*pair)

    job = Job(Step(Tallies, reducer=Sum))
"""


def apples(user):
    for number in range(10):
        user.write(f"apples/{number}.txt", "apple\n")
    return "apples"


def test_a_modules_tally_is_one_files_in_every_interface(here):
    job, folder = here.job(TALLY), apples(here)
    assert here.result("--job", job, "--input", folder) == "apple\t10\n"
    assert testing.run(job, Path(folder)).pairs == [("apple", 10)]
    script = TALLY + "\n    from pydoop_jobs import run\n    print(*run(job, 'apples').pairs)"
    printed = here.invoke(here.job(script, "script.py"), command=[sys.executable]).stdout
    assert printed == "('apple', 10)\n"
    here.write("cases/one.txt", "apple\n")
    here.shell("cp -r apples cases/ten")
    marks = here.invoke("grade", job, "--solution", "wordcount", "--cases", "cases", "--unconfined")
    assert marks.stdout.startswith("2/2")


@pytest.mark.unit
def test_a_test_leaves_its_callers_objects_alone():
    seen = []

    class Remembers(Mapper):
        def map(self, context):
            seen.append(context.value)
            context.emit(len(seen), None)

    assert testing.run(Step(Remembers), ["a"]).pairs == [(1, None)]
    assert seen == []


def test_each_file_runs_the_jobs_file_again(user):
    job = user.job("""
        import random
        import numpy as np
        random.seed(1)
        generator, words = np.random.default_rng(), open("words")

        class Draws(Mapper):
            def map(self, context):
                context.emit((random.random(), words.readline()), generator.random())
                context.emit("numpy", np.random.random())
    """)
    printed = user.result("--job", job, "--input", apples(user), "--file", user.write("words", "w"))
    lines = printed.splitlines()
    assert len(set(lines)) == 20
    assert {line.rpartition("\t")[0] for line in lines} == {
        f"{random.Random(1).random()}\tw",
        "numpy",
    }


def test_shared_random_functions_draw_anew_in_each_task(here):
    draw, numpy_draw = random.random, np.random.rand

    class Draws(Mapper):
        def map(self, context):
            context.emit(draw(), numpy_draw())

    pairs = list(run(Step(Draws), apples(here)).pairs)
    assert len({number for pair in pairs for number in pair}) == 20


@pytest.mark.parametrize("runner", [run, testing.run])
@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_from_outside_the_job_is_refused(here, runner, make):
    generator = make()

    class Draws(Mapper):
        def map(self, context):
            context.emit(generator.random(), None)

    with pytest.raises(JobError, match=r"the same numbers: make it in .*__init__"):
        runner(Step(Draws), Path(apples(here)))


def test_a_files_path_ends_as_the_users_does(user):
    job = user.job("""
        class Names(Mapper):
            def map(self, context):
                context.emit(context.split.filename, bool(context.get_work_path()))
    """)
    name = user.write("logs/2020/01/at 10:30.log", "a\n")
    for printed in (
        user.invoke("trace", "--job", job, "--input", name).stdout,
        user.result("--job", job, "--input", name),
    ):
        assert printed.endswith(f"{user.folder}/{name}\tTrue\n")


def test_a_scripts_functions_work_in_a_pool_and_under_a_cache(user):
    script = user.job("""
        import functools, multiprocessing
        from pydoop_jobs import run, testing

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def work(word):
            return fibonacci(len(word))

        class Pools(Mapper):
            def map(self, context):
                with multiprocessing.Pool(2) as pool:
                    context.emit(tuple(pool.map(work, context.value.split())), None)

        print(*run(Step(Pools), "1.txt").pairs, *testing.run(Step(Pools), ["abc abcde"]).pairs)
    """)
    user.write("1.txt", "abc abcde\n")
    assert user.invoke(script, command=[sys.executable]).stdout == "((2, 5), None) ((2, 5), None)\n"


@pytest.mark.parametrize("sign", ["echo reporter:status:alive >&2", "echo", "echo waiting >&2"])
def test_what_a_script_prints_is_progress(user, sign):
    user.write("slow.sh", f"for second in 1 2 3 4 5 6 7 8; do {sign}; sleep 0.5; done; cat")
    options = ["--input", user.write("in", "line\n"), "--set", "mapreduce.task.timeout=1500"]
    assert user.result("--mapper", "slow.sh", *options).endswith("line\n")


@pytest.mark.parametrize("task", ["trace", "submit"])
def test_one_of_many_files_is_named_when_its_process_fails(user, task):
    job = user.job("""
        class Fails(Mapper):
            def map(self, context):
                if context.key == "7:1":
                    eval(context.settings["by"])

        job = Job(Step(Fails), settings={"by": Setting("")})
    """)
    command = [task, "--job", job, "--input", apples(user), "--set"]
    assert "mapping apples/7.txt, at the key '7:1'" in user.refusal(*command, "by=1/0")
    assert "was killed by SIGKILL" in user.refusal(*command, "by=os.kill(os.getpid(), 9)")
    assert "exited with status 0 before" in user.refusal(*command, "by=os._exit(0)")


LEAVES_A_MARK = """
import collections, json, re, string
from pydoop.mapreduce.api import Mapper

class Marks(Mapper):
    def map(self, context):
        {leave}
        context.emit(len({mark}), None)
"""


@pytest.mark.parametrize(
    ("leave", "mark"),
    [
        ("re.marks = [1, *re.marks] if hasattr(re, 'marks') else [1]", "re.marks"),
        ("Mapper.marks = [1, *Mapper.marks] if hasattr(Mapper, 'marks') else [1]", "Mapper.marks"),
        ("type(context).marks = 'x' + getattr(context, 'marks', '')", "context.marks"),
        ("json.encoder.ESCAPE_DCT[len(json.encoder.ESCAPE_DCT)] = ''", "json.encoder.ESCAPE_DCT"),
        ("re.compile.__dict__[len(re.compile.__dict__)] = ''", "re.compile.__dict__"),
        ("module = string; module.digits += '0'", "string.digits"),
        ("context.job_conf[f'a{len(context.job_conf)}'] = ''", "context.job_conf"),
        ("context.settings[len(context.settings)] = ''", "context.settings"),
    ],
)
def test_a_mark_outside_the_jobs_module_is_seen_by_no_other_file(here, leave, mark):
    source = LEAVES_A_MARK.format(leave=leave, mark=mark)
    seen = here.result("--job", here.write("marks.py", source), "--input", apples(here)).split()
    assert len(seen) == 10 and len(set(seen)) == 1


def test_a_type_hint_in_quotes_means_each_files_own_class(here):
    source = """if True:
        import typing
        from pydoop.mapreduce.api import Mapper

        class Hinted(Mapper):
            def map(self, context: typing.List["Hinted"]):
                hint = typing.get_type_hints(Hinted.map)["context"]
                context.emit(typing.get_args(hint)[0] is Hinted, None)
    """
    job = here.write("hints.py", source)
    assert here.result("--job", job, "--input", apples(here)) == "True\n" * 10


def test_a_values_module_may_have_a_name_from_python_2(user):
    user.write("commands.py", "class Use:\n    def __init__(self):\n        self.times = 1\n")
    job = user.job("""
        from commands import Use

        class Uses(Mapper):
            def map(self, context):
                context.emit(context.value, Use())

        class Adds(Reducer):
            def reduce(self, context):
                context.emit(context.key, sum(use.times for use in context.values))
    """)
    assert user.result("--job", job, "--input", apples(user)) == "apple\t10\n"


@pytest.mark.unit
def test_only_the_modules_that_a_package_imports_count_as_the_jobs(tmp_path):
    texts = {"p/__init__.py": "", "p/job.py": "from . import a", "p/a.py": "import p.q.b, top"}
    texts |= {"p/q/__init__.py": "", "p/q/b.py": "from ..c import x", "p/c.py": "", "top.py": ""}
    for name, text in (texts | {"p/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = modules.files_imported_by(tmp_path / "p/job.py", tmp_path)
    assert found == {tmp_path / name for name in texts}
