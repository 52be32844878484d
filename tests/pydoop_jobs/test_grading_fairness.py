"""`grade` on seeded classes, whose work is changed in ways that keep its meaning."""

import csv
import io
import json
import os
import random
import signal
import tarfile
import time

import psutil
import pytest

from pydoop_jobs import Scripts, testing
from pydoop_jobs.grading import submissions
from pydoop_jobs.grading.marking import difference
from tests.hdfs_tools.test_upload import zipped
from tests.pydoop_jobs.test_grading import CLASSES, FUNCTIONS, MAPPER, MRJOB, SCRIPTS, notebook
from tests.support import needs_user_namespaces

pytestmark = needs_user_namespaces

MEAN = "sum(values) / len(values)"
REDUCER = f"""import sys, itertools
pairs = (line.strip().split("\\t") for line in sys.stdin if line.strip())
for key, group in itertools.groupby(pairs, lambda pair: pair[0]):
    values = [float(value) for _, value in group]
    print(key, {MEAN}, sep="\\t")
"""
STREAMING = {"mapper.py": MAPPER, "reducer.py": REDUCER}
# These two parse in both Pythons.
OLD_MAPPER = """import sys
for word in sys.stdin.read().decode("utf8").split():
    print("%s\\t%d" % (word[0], len(word)))
"""
OLD_REDUCER = """import sys
pairs = [line.split() for line in sys.stdin]
for key in set(key for key, _ in pairs):
    total = sum(int(value) for each, value in pairs if each == key)
    print("%s\\t%s" % (key, float(total) / [each for each, _ in pairs].count(key)))
"""
STOP_WORDS = "assert open('stopwords-100.txt').read() == 'the'\n"
RIGHT = {
    "classes": {"job.py": CLASSES},
    "functions": {"mean.py": FUNCTIONS},
    "streaming": STREAMING,
    "spaces": STREAMING
    | {"reducer.py": REDUCER.replace(f'{MEAN}, sep="\\t")', f'"\\t", {MEAN}, "")') + "print()\n"},
    "data": STREAMING | {"mapper.py": STOP_WORDS + MAPPER, "stopwords-100.txt": "the"},
    "python 2": {
        "mapper.py": "#!/usr/bin/env python\nimport sys\nfor line in sys.stdin:\n"
        "\tfor word in line.split():\n\t\tprint '%s\\t%d' % (word[0], len(word))\n",
        "reducer.py": REDUCER.replace(
            f'print(key, {MEAN}, sep="\\t")', f'print key + "\\t", {MEAN}'
        ),
    },
    "cs110": {
        "mapper.py": "import sys\nwith open(sys.argv[2], 'w') as out:\n"
        "    for word in open(sys.argv[1]).read().split():\n"
        "        print(word[0], len(word), file=out)\n",
        "reducer.py": "import sys\n_, source, target = sys.argv\nwith open(target, 'w') as out:\n"
        "    for key, *values in map(str.split, open(source)):\n"
        "        values = list(map(int, values))\n"
        f"        print(key, {MEAN}, sep='\\t', file=out)\n",
    },
    "mrjob": {
        "mean.py": "import sys\n"
        + MRJOB.replace(
            "        values =", "        print('at', key, file=sys.stderr)\n        values ="
        )
    },
}
WRONG_COMBINERS = [
    STREAMING | {"combiner.py": REDUCER},
    STREAMING
    | {"run.sh": "mapred streaming -mapper mapper.py -combiner reducer.py -reducer reducer.py"},
    {"mean.py": MRJOB.replace("Mean.run()", "    combiner = reducer\nMean.run()")},
]
HARMLESS_FILES = {
    "plot_heatmap.py": "import sys, matplotlib\nprint(sys.argv[1])\n",
    "README.md": "Run mapper.py with sys.argv[2]",
    "output.txt": "a\t1\n",
    "test_job.py": "import sys\nsys.stdin\n",
}
LEFTOVERS = {
    "word_count.py": MRJOB.replace(MEAN, "0"),
    "mapper_old.py": "import sys\nprint(sys.stdin.read())\n",
}
EXPORTS = {
    "Canvas": "{student}_{number}_77{number}_{file}",
    "anonymous": "LATE_anon_Ab{number:03d}_9001_{file}",
    "Moodle": "{student}_{number}_assignsubmission_file/{file}",
}


def as_tar(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def changed(files, chance, leftovers):
    """Return the files with other comments, line ends, names, neighbours and wrapping."""
    prefix = chance.choice(["", "", "hw2_", "WordLength"]) if "run.sh" not in files else ""
    new = {}
    for name, text in files.items():
        if name.endswith(".py"):
            text += chance.choice(["", "# sys.argv[2], Wmr.emit\n", '"""\nclass A(MRJob):\n"""\n'])
            text = text.replace("\n", chance.choice(["\n", "\r\n"]))
            name = prefix + (name.capitalize() if prefix else name)
        new[name] = text
    new |= chance.sample(sorted(HARMLESS_FILES.items()), 2)
    new |= chance.sample(sorted(leftovers.items()), len(leftovers) and chance.random() < 0.3)
    inside = {f"hw/src/{name}": text for name, text in new.items()}
    wrappings = [new, new, {"work.zip": zipped(inside)}, {"work.tar.gz": as_tar(inside)}]
    return chance.choice(wrappings)


def graded(user, *arguments):
    user.write("cases/1.txt", "a ab abcd b ab abcdefgh\n")
    user.write("cases/1.expected", "a\t3.4\nb\t1.0\n")
    user.invoke("grade", *arguments, "--cases", "cases", "--save", "marks.csv", "--overwrite")
    with (user.folder / "marks.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("seed", "platform"), list(enumerate(EXPORTS)))
def test_right_work_is_never_low_and_wrong_work_is_never_full(user, seed, platform):
    chance = random.Random(seed + int(os.environ.get("SEED", 0)))
    wrong = [
        {n: x.replace(MEAN, "max(values)") for n, x in each.items()} for each in RIGHT.values()
    ]
    works = [changed(files, chance, LEFTOVERS) for files in RIGHT.values()]
    works += [changed(files, chance, {}) for files in [*wrong, *WRONG_COMBINERS]]
    export = {
        EXPORTS[platform].format(student=f"s{number}", number=number, file=name): content
        for number, files in enumerate(works)
        for name, content in files.items()
    }
    rows = graded(user, user.write("class.zip", zipped(export)))
    by_number = {int(row["id"].removeprefix("Ab")): row for row in rows}
    assert len(rows) == len(by_number) == len(works)
    right, others = ([by_number[x] for x in range(len(works))][part] for part in PARTS)
    assert [row["details"] for row in right if row["passed"] == "0"] == []
    assert sum(not row["passed"] for row in right) <= 1, right
    assert [row for row in others if row["passed"] != "0"] == []
    assert all(" under Python " in row["ran"] for row in rows if row["passed"])


PARTS = (slice(len(RIGHT)), slice(len(RIGHT), None))


def test_a_guess_that_fails_names_the_other_reading(user):
    nothing = "import sys\nsys.stdin.read()\n"
    works = {
        "drafts": {"mapper1.py": MAPPER, "mapper2.py": nothing, "reducer.py": REDUCER},
        "later": {"mapper1.py": nothing, "mapper2.py": MAPPER, "reducer.py": REDUCER},
        "leftover": STREAMING | {"count.py": MRJOB.replace(MEAN, "0")},
        "starter": {"mapper.py": nothing, "reducer.py": nothing, "mean.py": MRJOB},
        "unnamed": {"mapper.py": MAPPER, "average.py": REDUCER},
        "options": STREAMING
        | {"mapper.py": nothing, "run.sh": "hadoop jar x -mapper a -cmdenv A=1"},
        "old": {"mapper.py": OLD_MAPPER, "reducer.py": OLD_REDUCER},
        "divides": {
            "mapper.py": OLD_MAPPER.replace('.decode("utf8")', ""),
            "reducer.py": OLD_REDUCER.replace("total)", "total + 1 / 2)"),
        },
        "aggregate": {
            "mapper.py": MAPPER,
            "run.sh": "mapred streaming -mapper mapper.py -reducer aggregate",
        },
        "improved": {
            "wc_mapper.py": nothing,
            "wc_mapper_improved.py": MAPPER,
            "wc_reducer.py": REDUCER,
        },
        "two cases": STREAMING | {"mapper.py": nothing, "Mapper.py": MAPPER},
        "slip": STREAMING | {"mapper.py": f"import syss\n{MAPPER}"},
        "package": STREAMING | {"mapper.py": f"import nltk_of_mine\n{MAPPER}"},
        "notebook": {"a.ipynb": notebook(*(f"%%writefile {n}\n{x}" for n, x in SCRIPTS.items()))},
    }
    for student, files in works.items():
        for name, text in files.items():
            user.write(f"{student}/{name}", text)
    rows = {row["submission"]: row for row in graded(user, *works)}
    for student, (passed, told) in {
        "drafts": ("", "mapper1.py could also be the mapper"),
        "later": ("1", ""),
        "leftover": ("1", ""),
        "starter": ("", "the job could also be mean.py"),
        "unnamed": ("", "average.py was not run"),
        "options": ("", "run.sh starts the job with -cmdenv"),
        "old": ("1", ""),
        "divides": ("", "more cases under Python 2"),
        "aggregate": ("", "with -reducer aggregate"),
        "improved": ("1", ""),
        "slip": ("0", "ModuleNotFoundError"),
        "package": ("", "not installed"),
    }.items():
        assert (rows[student]["passed"], told in rows[student]["feedback"]) == (passed, True), rows
    assert rows["two cases"]["passed"] != "0" and "Mapper.py" in str(rows["two cases"])
    assert rows["later"]["ran"] == "mapper2.py + reducer.py as Streaming scripts under Python 3"
    assert rows["notebook"]["ran"].startswith("mapper.py + reducer.sh in a.ipynb")


def test_time_that_the_machine_takes_away_costs_no_marks(user):
    user.write("cases/1.txt", "a\n")
    user.write("cases/1.expected", "a\t1.0\n")
    user.write("s/job.py", CLASSES.replace("pass", "time.sleep(0.2)"))
    process = user.start("grade", "s", "--cases", "cases", "--seconds", 3)
    tasks = []
    while not tasks:
        family = psutil.Process(process.pid).children(recursive=True)
        tasks = [
            x for x in family if x.is_running() and "task_server" in str(x.as_dict(["cmdline"]))
        ]
        assert process.poll() is None
    tasks[0].send_signal(signal.SIGSTOP)
    time.sleep(5)
    tasks[0].send_signal(signal.SIGCONT)
    assert str(process.communicate(timeout=60)[0]).count("1/1") == 1


def test_the_results_are_written_when_the_budget_runs_out(user):
    for number in range(3):
        user.write(f"cases/{number}.txt", "a\n")
        user.write(f"cases/{number}.expected", "a\t1.0\n")
    user.write("cases/grading.toml", "budget = 3\n")
    user.write("job.py", CLASSES.replace("pass", "exec('while True: pass')"))
    user.invoke("grade", "job.py", "--cases", "cases", "--gradescope", "r.json")
    told = json.loads((user.folder / "r.json").read_text())["output"]
    assert "Ran job.py as classes under Python 3" in told and "3 s for all the cases" in told


@pytest.mark.unit
@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["LATE_anon_Ab3xZ_9001_job.py", "anon_12345_9002_job.py"], ["anon_12345", "anon_Ab3xZ"]),
        (["a_101_7_job.py", "b_102_text.html", "c_LATE_103_link.html"], ["a", "b", "c"]),
        (
            ["Default group_assignsubmission_file/a.py", "B_7_assignsubmission_file/a.py"],
            ["B", "Default group"],
        ),
        (["a_1_7_job.py", "b_2_8_job.py", "x.txt", "y.txt"], ["a", "b", "x.txt", "y.txt"]),
        (["sales_2020_01_a.csv", "sales_2021_01_a.csv", "job.py"], ["class.zip"]),
    ],
)
def test_each_student_of_an_export_has_one_row(tmp_path, monkeypatch, names, students):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "class.zip").write_bytes(zipped(dict.fromkeys(names, "")))
    assert sorted(each.name for each in submissions.find(["class.zip"], tmp_path)) == students


@pytest.mark.unit
def test_content_is_compared_and_not_spacing():
    def fault(output, **rules):
        return difference("a\t1\nb c\t2\n", output, ordered=True, tolerance=0, **rules)

    assert fault("a \t 1 \n\nb c\t2\t\n\n") is None
    assert not fault("a\t1 \nb c\t2\n", exact=True).needs_a_look
    for separator in (" ", ",", ": ", " - ", " -> "):
        assert fault(f"a{separator}1\nb c{separator}2\n").needs_a_look
        assert not fault(f"a{separator}1\nb c{separator}3\n").needs_a_look


def test_a_scripts_values_are_split_among_combiner_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (STREAMING | {"sum.py": REDUCER.replace(MEAN, "sum(values)")}).items():
        (tmp_path / name).write_text(text)
    with pytest.raises(testing.InconsistentJob, match="combiner changes"):
        testing.run(Scripts("mapper.py", "reducer.py", combiner="reducer.py"), "a ab abcdef")
    adding = Scripts(mapper="cat", combiner="sum.py", reducer="sum.py")
    assert testing.run(adding, ["a\t0.1", "a\t0.2", "a\t0.3"]).text.startswith("a\t0.6")
