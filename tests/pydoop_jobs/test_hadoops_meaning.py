"""Unless it says otherwise, a job sees what it would see on Hadoop."""

import subprocess
import sys
import venv

import pytest

from pydoop_jobs import testing

TOP_WORD = """
    class Words(Mapper):
        def map(self, context):
            for word in context.value.split():
                context.emit(word, 1)

    class Top(Reducer):
        best = (0, "")
        def reduce(self, context):
            self.best = max(self.best, (sum(context.values), context.key))
        def close(self):
            self.context.emit(*self.best)

    job = Job(Step(Words, reducer=Top{more}))
"""


@pytest.mark.parametrize(
    "asking", ["context.input_split.filename", 'context.job_conf["mapreduce.map.input.file"]']
)
def test_a_mapper_sees_one_file_however_it_asks(user, asking):
    job = user.job(f"""
        class Names(Mapper):
            def __init__(self, context):
                self.name = os.path.basename({asking})
            def map(self, context):
                context.emit(self.name, context.value)
    """)
    files = [user.write(f"{name}.txt", name) for name in "abc"]
    assert user.result("--job", job, "--input", *files) == "a.txt\ta\nb.txt\tb\nc.txt\tc\n"


def test_a_script_sees_one_file_and_all_of_it(user):
    files = user.write("1.csv", "name\n" + "a\n" * 5_000_000), user.write("2.csv", "name\nb\n")
    printed = user.result("--mapper", "tail -n +2", "--reducer", "wc -l", "--input", *files)
    assert printed == "5000001\n"


def test_one_reducer_unless_the_job_allows_more(user):
    book = ["--input", user.write("1.txt", ("b" * 999 + " a a\n") * 35_000)]
    assert user.result("--job", user.job(TOP_WORD.format(more="")), *book) == "70000\ta\n"
    fixed = user.job(TOP_WORD.format(more=", reducers=1"), "fixed.py")
    assert user.result("--job", fixed, *book, "--reducers", 4) == "70000\ta\n"
    any_number = user.job(TOP_WORD.format(more=', reducers="auto"'), "any.py")
    assert user.result("--job", any_number, *book).count("\n") > 1
    for job in ("job.py", fixed):
        assert testing.run(user.folder / job, ["a b a c d"]).pairs == [(2, "a")]
    with pytest.raises(testing.InconsistentJob, match="number of splits or reducers"):
        testing.run(user.folder / any_number, ["a b a c d"])


def test_settings_hold_under_their_old_names(user):
    settings = ["--set", "mapred.reduce.tasks=3", "mapred.textoutputformat.separator=,"]
    book = ["--input", user.write("1.txt", "b a b"), "--output", user.own]
    assert user.result("--job", "wordcount", *book, *settings) == "a,1\nb,2\n"
    assert "part-r-00002" in user.names(user.own)


@pytest.mark.parametrize(
    "setting",
    [
        "mapreduce.job.output.key.comparator.class=a.B",
        "mapred.input.format.class=a.B",
        "mapreduce.job.outputformat.class=a.B",
        "mapreduce.job.partitioner.class=a.B",
        "textinputformat.record.delimiter=x",
        "stream.num.map.output.key.fields=2",
        "mapreduce.map.failures.maxpercent=50",
        "fs.defaultFS=hdfs://other.invalid",
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(user, setting):
    message = user.refusal("trace", "--job", "wordcount", "--set", setting)
    assert f"the setting {setting.partition('=')[0]} " in message


def test_a_script_may_name_its_streams_while_ours_are_redirected(user):
    user.write("copy.py", "import sys\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read())")
    user.write("in.txt", "line\n")
    user.shell("""
        pydoop-jobs submit --input in.txt --mapper 'copy.py /dev/stdin /dev/stdout' <copy.py >out
    """)
    assert (user.folder / "out").read_text() == "line\n"


def test_a_named_python_is_the_one_that_runs(user):
    venv.create(user.folder / "own", symlinks=True)
    user.write("prefix.py", "import os, sys\nprint(sys.prefix, os.environ.get('PYTHONPATH'))")
    user.env.pop("PYTHONPATH", None)
    mapper = ["--mapper", f"{user.folder}/own/bin/python prefix.py"]
    assert user.result(*mapper, "--input", user.write("in", "a")) == f"{user.folder}/own None\n"


def test_each_job_gets_its_own_helper(user):
    for name in ("alice", "bob"):
        user.write(f"{name}/helper.py", f"NAME = {name!r}")
        job = user.job(
            """
            class Signs(Mapper):
                def map(self, context):
                    import helper
                    context.emit(helper.NAME, None)
            """,
            f"{name}/job.py",
        )
        assert testing.run(user.folder / job, ["a line"]).text == f"{name}\n"
    assert "helper" not in sys.modules


def test_a_job_in_a_package_whose_own_class_goes_through_text(user):
    user.write("course/__init__.py", "")
    user.write("course/shapes.py", "class Box:\n    def __init__(self, size): self.size = size")
    job = user.job(
        """
        from datetime import date
        from ..shapes import Box

        class Packs(Mapper):
            def map(self, context):
                context.emit(date(2020, 1, len(context.value)), Box(len(context.value)))

        class Unpacks(Reducer):
            def reduce(self, context):
                context.emit(context.key, sum(box.size for box in context.values))
        """,
        "course/week1/job.py",
    )
    assert testing.run(user.folder / job, ["abc"]).text == "2020-01-03\t3\n"
    user.result(
        "--job", job, "--input", user.write("1.txt", "abc"), "--map-only", "--output", user.own
    )
    assert user.result("--job", job, "--reduce-only", "--input", user.own) == "2020-01-03\t3\n"


def test_a_sum_near_zero_is_consistent(user):
    job = user.job("""
        from pydoop_jobs.jobs.wordcount import Sum

        class Numbers(Mapper):
            def map(self, context):
                context.emit("sum", float(context.value))

        job = Job(Step(Numbers, combiner=Sum, reducer=Sum))
    """)
    [(_, total)] = testing.run(user.folder / job, ["0.1", "0.2", "0.7", "-0.3", "-0.7"]).pairs
    assert abs(total) < 1e-15


def test_pydoop_imports_first_in_any_script(user):
    user.invoke("new", "lengths")
    subprocess.run([sys.executable, "lengths.py"], cwd=user.folder, check=True, timeout=300)
