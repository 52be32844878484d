"""`grade`, on a class with every style, the usual mistakes, and some mischief."""

import csv
import json
import os
import shutil
import socket

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdfs_tools.toolchain import tools
from pydoop_jobs.grading import restrictions
from pydoop_jobs.grading.faults import Kind
from pydoop_jobs.grading.marking import difference
from tests.hdfs_tools.test_upload import zipped
from tests.support import JOB_IMPORTS, needs_user_namespaces, wait_until

pytestmark = needs_user_namespaces

MEAN = """
class Lengths(Mapper):
    def map(self, context):
        for word in context.value.split():
            {}
            context.emit(word[0], len(word))
class Mean(Reducer):
    def reduce(self, context):
        values = list(context.values)
        context.emit(context.key, {})
job = Job(Step(Lengths, reducer=Mean, {}))
"""
FUNCTIONS = """
def mapper(key, value):
    for word in key.split():
        Wmr.emit(word[0], len(word))
def reducer(key, iter):
    values = list(map(int, iter))
    Wmr.emit(key, sum(values) / len(values))
"""
MAPPER = (
    "import sys\nfor word in sys.stdin.read().split():\n    print(word[0], len(word), sep='\\t')\n"
)
REDUCER = (
    "awk -F'\\t' '{s[$1]+=$2; n[$1]++} END {for (k in s) printf \"%s\\t%.8f\\n\", k, s[k]/n[k]}'"
)
DENY = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define REFUSE BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS)
#define DENY(call) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), REFUSE
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
int main(int, char** words) {
  struct sock_filter steps[] = {
    LOAD(nr), CALLS BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 3),
    LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JSET, CLONE_NEWUSER, 0, 1), REFUSE,
    BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (geteuid()) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
  execvp(words[1], words + 1);
}
"""


def mean(user, name, before="pass", result="sum(values) / len(values)", step=""):
    return user.job(MEAN.format(before, result, step), name)


@pytest.fixture
def grade(user):
    user.write("cases/1.txt", "a ab\nabcd b\nab\nabcdefgh\n")
    user.write("cases/2/3.txt", "=x zebra\n")
    mean(user, "solution.py")

    def grade(*arguments, cases="--public"):
        options = ["--solution", "solution.py", cases, "cases", "--save", "scores.csv"]
        user.invoke("grade", *arguments, *options, "--overwrite")
        with (user.folder / "scores.csv").open(newline="") as file:
            grade.rows = rows = list(csv.DictReader(file))
        assert list(rows[0])[:4] == ["submission", "passed", "cases", "feedback"]
        assert {row["cases"] for row in rows} == {"2"}
        marks = (int(row["passed"]) if row["passed"] else None for row in rows)
        return {
            row["submission"]: (mark, row["feedback"])
            for row, mark in zip(rows, marks, strict=True)
        }

    return grade


def without(user, *lacking):
    """Has the user's commands run where the kernel seems to lack some of these."""
    calls = {"namespaces": ["unshare", "clone3"], "landlock": ["landlock_create_ruleset"]}
    names = "".join(f"DENY(SYS_{call}), " for each in lacking for call in calls[each])
    user.invoke(user.write("deny.cpp", DENY.replace("CALLS", names)), "-o", "deny", command=["g++"])
    user.prefix = [user.folder / "deny"]


def test_every_style_passes_and_each_mistake_is_told(user, grade):
    user.write("scripts/mapper.py", MAPPER)
    user.write("scripts/reduce.sh", f"#!/bin/sh\n{REDUCER}\n")
    user.write("empty/notes.txt", "")
    marks = grade(
        mean(user, "=classes.py"),
        mean(user, "my folder/work.py").partition("/")[0],
        user.write("functions.py", FUNCTIONS),
        "scripts",
        "empty",
        mean(user, "floor.py", result="sum(values) // len(values)"),
        mean(user, "combiner.py", step="combiner=Mean"),
        mean(user, "silent.py", "continue"),
        mean(user, "raises.py", "context.write(1, 2)"),
        mean(user, "old.py", "print word"),
    )
    for name in ("'=classes.py", "my folder", "functions.py", "scripts"):
        assert marks.pop(name) == (2, "")
    assert marks.pop("floor.py") == (
        1,
        r"1.txt: your output has 'a\t3' where it should have 'a\t3.4'",
    )
    for name, (passed, told) in {
        "empty": (None, "needs a look: no job was found"),
        "combiner.py": (1, "the combiner changes the answer"),
        "silent.py": (0, "silent.py, line 7: the mapper emitted nothing"),
        "raises.py": (0, "raises.py, line 9: AttributeError"),
        "old.py": (0, "old.py, line 9: SyntaxError"),
    }.items():
        assert marks[name][0] == passed and told in marks[name][1]


def test_mischief_costs_only_its_own_marks(user, grade):
    on_b = "if word == 'b': "
    ways = {
        "exec('while True: pass')": "did not finish in 3 s",
        "sys.exit(0)": "called exit",
        "os._exit(0)": "exited with status 0",
        "kept = [b'x' * 10**7 for _ in range(40)]; time.sleep(1)": "MiB of memory",
        "[print('x' * 10**6) for _ in iter(int, 1)]": "did not finish",
        "time.sleep(777)": "asleep, or waiting for input",
    }
    names = [mean(user, f"s{number}.py", on_b + way) for number, way in enumerate(ways)]
    marks = grade(*names, mean(user, "good.py"), "--seconds", 3, "--memory", "300MB")
    assert marks.pop("good.py") == (2, "")
    for (passed, feedback), told in zip(marks.values(), ways.values(), strict=True):
        assert passed == 1 and told in feedback
    floods = user.job("[os.write(3, b'x' * 10**6) for _ in iter(int, 1)]\njob = Job()", "floods.py")
    assert "larger than" in grade(floods)[floods][1]
    forks = mean(user, "forks.py", on_b + "[os.fork() or time.sleep(777) for _ in range(100)]")
    passed, feedback = grade(forks, "--memory", "4GB")[forks]  # Each process has its own memory.
    assert passed == 1 and "more than 64 processes" in feedback
    # Another file's test may be grading just now, but not for as long as these would sleep.
    wait_until(
        lambda: all(
            "grading.candidate" not in str(x.info) for x in psutil.process_iter(["cmdline"])
        )
    )


@pytest.mark.parametrize("way", ["bubblewrap", "old bubblewrap", "an account", "Landlock"])
def test_a_submission_sees_nothing_and_reaches_nothing(user, grade, way):
    if way == "old bubblewrap":
        real = shutil.which("bwrap") or tools.fetched("bubblewrap").ensure() / "bin/bwrap"
        older = f'#!/bin/sh\ncase "$*" in --help|*--size*) exit 1;; esac\nexec {real} "$@"\n'
        (user.folder / user.write("bin/bwrap", older)).chmod(0o755)
        user.env["PATH"] = f"{user.folder}/bin:{user.env['PATH']}"
    elif way != "bubblewrap":
        if not restrictions.landlock_version() or (way == "an account" and os.geteuid()):
            pytest.skip("it needs Landlock, and root for an account")
        without(user, "namespaces")
        if way == "Landlock":  # As root of a namespace that has no other account.
            user.prefix = ["unshare", "--map-root-user", *user.prefix]
    own_account = "assert os.getuid() > 60_000" if way == "an account" else "pass"
    assert grade(mean(user, "good.py", own_account))["good.py"] == (2, "")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ways = [
            f"open({str(user.folder / 'solution.py')!r})",
            f"open({str(user.folder / 's0.py')!r})",
            f"open({str(user.folder / 'planted')!r}, 'w')",
            f"__import__('socket').create_connection({listener.getsockname()})",
            f"os.kill({os.getpid()}, 0)",
        ]
        names = [mean(user, f"s{number}.py", way) for number, way in enumerate(ways)]
        (user.folder / "link.py").symlink_to(user.folder / "solution.py")
        assert {passed for passed, _ in grade(*names, "link.py").values()} == {0, None}
        assert not (user.folder / "planted").exists()
        assert {passed for passed, _ in grade(*names, "--unconfined").values()} == {2}


def test_a_built_in_solution_is_hidden_too(user, grade):
    copy = user.write("copy.py", "from pydoop_jobs.jobs.wordcount import job\n")
    for solution, mark in (("wordcount", "No module named"), (copy, "2/2")):
        assert mark in user.invoke("grade", copy, "--solution", solution, "--cases", "cases").stdout


def test_it_refuses_where_it_cannot_confine(user, grade):
    without(user, "namespaces", "landlock")
    user.prefix = ["unshare", "--map-root-user", *user.prefix]
    options = ["solution.py", "--solution", "solution.py", "--cases", "cases"]
    assert "--unconfined" in user.refusal("grade", *options)


def test_order_and_gradescope(user, grade):
    user.write("turned/mapper.py", MAPPER)
    user.write("turned/reducer.sh", f"#!/bin/sh\n{REDUCER} | sort -r\n")
    assert grade("turned") == {"turned": (2, "")}
    assert "order is wrong" in grade("turned", "--ordered", "--gradescope", "r.json")["turned"][1]
    results = json.loads((user.folder / "r.json").read_text())
    assert results["score"] == 0
    assert [(x["name"], x["status"]) for x in results["tests"]] == [
        ("1.txt", "failed"),
        ("2", "failed"),
    ]


@pytest.mark.unit
@given(st.lists(st.tuples(st.integers(0, 9), st.floats(0.01, 1e6)), min_size=1), st.randoms())
def test_lines_match_in_any_order_and_within_the_tolerance_alone(pairs, random):
    def marked(changed):
        texts = ("".join(f"{key}\t{value}\n" for key, value in each) for each in (pairs, changed))
        return difference(*texts, ordered=False, tolerance=1e-6)

    near = random.sample([(key, value * (1 + 1e-9)) for key, value in pairs], len(pairs))
    assert marked(near) is None
    assert marked(near[1:]) and marked([*near, near[0]])
    assert marked([(key, value * 1.01) for key, value in pairs])
    assert difference("1\t10000000\n", "1\t10000001\n", ordered=False, tolerance=1e-6)
    assert difference("a\t1e-12\n", "a\t0\n", ordered=False, tolerance=1e-6)


def test_nothing_of_a_hidden_case_reaches_the_student(user, grade):
    user.write("cases/1.txt", "zebra\n")
    user.write("crash/mapper.py", "import sys\nint(sys.stdin.read())\n")
    lie = {"kind": Kind.RAISED.value, "details": "zebra", "exception": "zebra", "file": "zebra"}
    forged = {"failure": lie | {"line": 1}}
    names = [
        "crash",
        mean(user, "wrong.py", result="'zebra'"),
        mean(user, "raises.py", "raise type(word, (KeyError,), {})(word)"),
        mean(user, "file.py", "exec(compile('1 / 0', word + '.py', 'exec'))"),
        mean(user, "imports.py", "__import__(word)"),
        mean(user, "forges.py", f"os.write(3, {json.dumps(forged) + chr(10)!r}.encode())"),
        mean(user, "key.py", "context.emit([word], 1)"),
    ]
    marks = grade(*names, cases="--cases")
    assert marks["crash"] == (0, "1.txt: mapper.py, line 2: your script failed (ValueError)")
    assert marks["raises.py"] == (0, "1.txt: raises.py, line 9: your code raised an exception")
    assert all(feedback and "zebra" not in feedback for _, feedback in marks.values())
    assert sum("zebra" in row["details"] for row in grade.rows) >= 5
    for name in names[:3]:
        grade(name, "--gradescope", "r.json", cases="--cases")
        assert "zebra" not in (user.folder / "r.json").read_text()


def test_a_public_case_is_no_way_to_the_hidden_ones(user, grade):
    user.write("hidden/secret.txt", "yak\n")
    user.write("hidden/secret.expected", "y\t3.0\n")
    look = "raise KeyError(__import__('subprocess').getoutput('ls -R /entry /tmp'))"
    options = ["--solution", "solution.py", "--public", "cases", "--cases", "hidden"]
    user.invoke("grade", mean(user, "a.py", look), *options, "--gradescope", "r.json")
    public, _, hidden = json.loads((user.folder / "r.json").read_text())["tests"]
    assert "1.txt" in public["output"] and "secret" not in public["output"]
    assert hidden["output"] == "a.py, line 9: your code raised an exception (KeyError)"


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": [cell]} for cell in cells]})


CLASSES = JOB_IMPORTS + MEAN.format("pass", "sum(values) / len(values)", "")
MAPPER_CLASS, REDUCER_CLASS = CLASSES.partition("job =")[0].split("class Mean")
AVERAGE = f"#!/bin/sh\n{REDUCER}\n"
SCRIPTS = {"mapper.py": MAPPER, "reducer.sh": AVERAGE}
MRJOB = """
from mrjob.job import MRJob
class Mean(MRJob):
    def mapper(self, _, line):
        yield from ((word[0], len(word)) for word in line.split())
    def reducer(self, key, values):
        values = list(values)
        yield key, sum(values) / len(values)
Mean.run()
"""
ORDINARY = {
    "prefixed": {"mapreduce_mapper.py": MAPPER, "mapreduce_reducer.sh": AVERAGE},
    "strays": SCRIPTS
    | {"run_mapreduce.sh": "exit 1", "map_output": "a\t1", "mapper_old.py": "1 / 0"}
    | {"main.py": "import mapper"},
    "upper": {"MAPPER.PY": "\ufeff" + MAPPER.replace("\n", "\r\n"), "Reducer.SH": AVERAGE},
    "bom": {"JOB.PY": "\ufeff" + CLASSES.partition("\n")[2]},
    "main": {
        "mapper.py": MAPPER_CLASS,
        "reducer.py": f"{JOB_IMPORTS}class Mean{REDUCER_CLASS}",
        "main.py": f"{JOB_IMPORTS}from mapper import *\nfrom reducer import *\n"
        "job = Job(Step(Lengths, reducer=Mean))",
    },
    "no main": {"a.py": MAPPER_CLASS, "b.py": f"{JOB_IMPORTS}class Mean{REDUCER_CLASS}"},
    "log": {"job.py": CLASSES + "open(__file__ + '.log', 'w').write('hello')"},
    "runs": {"job.py": CLASSES + "from pydoop_jobs import run\nrun(job, 'mine.txt').save('x')"},
    "pipeline": {"map1.py": MAPPER, "reduce1.sh": "cat", "map2.sh": "cat", "reduce2.sh": AVERAGE},
    "mrjob": {"mean.py": MRJOB},
    "writes": {
        "a.ipynb": notebook(
            "!pip install x", *(f"%%writefile {name}\n{text}" for name, text in SCRIPTS.items())
        )
    },
    "cells": {
        "a.ipynb": notebook(
            "from google.colab import drive\ndrive.mount('x')\n%load_ext pydoop_jobs",
            CLASSES,
            "from pydoop_jobs import run\nresult = run(job, open('mine').name)\nresult.pairs",
        )
    },
    "old python": SCRIPTS | {"mapper.py": f"#!/usr/bin/env python3.4\n{MAPPER}"},
    "windows": SCRIPTS | {"mapper.py": f"#!C:\\Python39\\python.exe\n{MAPPER}"},
    "exported": {"a.ipynb": notebook(f"%%time\n{CLASSES}"), "a.py": f"get_ipython()\n{CLASSES}"},
    "zipped": {"work.zip": zipped({"hw/src/job.py": CLASSES, "__MACOSX/hw/src/._job.py": "x"})},
}
UNCLEAR = {
    "two": SCRIPTS | {"mapper_v2.py": "import sys\nsys.stdin.read()\n"},
    "tie": {"word_mapper.py": MAPPER, "line_mapper.py": MAPPER, "reducer.sh": AVERAGE},
    "own file": SCRIPTS | {"mapper.py": f"open('/home/me/stop.txt')\n{MAPPER}"},
    "commas": SCRIPTS | {"reducer.sh": f"{AVERAGE[:-1]} | tr '\\t' ,"},
    "no program": SCRIPTS | {"reducer.sh": "#!/usr/bin/env nosuchshell\n"},
    "java": {"Mean.java": "class Mean {}"},
    "broken": {"work.zip": "PK"},
    "spark": {"mean.py": "import pyspark"},
}


@pytest.mark.parametrize("platform", ["Canvas", "Moodle"])
def test_a_class_as_a_platform_exports_it(user, grade, platform):
    export = {}
    for number, (student, files) in enumerate((ORDINARY | UNCLEAR).items()):
        for name, content in files.items():
            again = name.replace(".py", "-1.py") if student == "main" else name
            late = "LATE_" if student == "log" else ""
            canvas = f"{student}_{late}{number}_77{number}_{again}"
            moodle = f"HW 1/{student}_{number}_assignsubmission_file_/{name}"
            export[canvas if platform == "Canvas" else moodle] = content
    marks = grade(user.write("submissions.zip", zipped(export)))
    assert {name: marks.pop(name) for name in ORDINARY} == dict.fromkeys(ORDINARY, (2, ""))
    assert marks.keys() == UNCLEAR.keys()
    assert all(mark is None and "needs a look" in told for mark, told in marks.values())
    late = [(row["submission"], row["id"]) for row in grade.rows if row["late"]]
    assert late == ([("log", "6")] if platform == "Canvas" else [])


def test_a_mapper_and_a_reducer_that_are_named_are_one_submission(user, grade):
    names = [user.write(name, text) for name, text in SCRIPTS.items()]
    assert grade(*names) == {"mapper.py + reducer.sh": (2, "")}


def test_the_teacher_names_the_files(user, grade):
    for name, text in (UNCLEAR["two"] | {"one.py": MAPPER, "TWO.sh": AVERAGE}).items():
        user.write(f"s/{name}", text)
    assert grade("s", "--require", "mapper.py", "reducer.sh") == {"s": (2, "")}
    assert grade("s", "--require", "one.py", "two.sh") == {"s": (2, "")}
    assert grade("s", "--require", "job.py")["s"][0] is None


def test_a_students_own_check_has_the_teachers_rules(user, grade):
    user.write("turned/mapper.py", MAPPER)
    user.write("turned/reducer.sh", f"#!/bin/sh\n{REDUCER} | sort -r\n")
    setting = ["grade", "--solution", "solution.py", "--public", "cases", "--write-expected"]
    user.invoke(*setting, "--ordered")
    assert "--overwrite" in user.refusal(*setting)
    assert user.invoke("grade", "turned", "--public", "cases").stdout.startswith("0/2")
    user.write("cases/grading.toml", "[points]\n1 = 2.5\n")
    assert user.invoke("grade", "turned", "--public", "cases").stdout == (
        "3.5/3.5  turned  [mapper.py + reducer.sh as Streaming scripts "
        "under Python 3 and each script's own interpreter]\n"
    )
    user.write("cases/1.expected", "stale\n")
    assert "is not what the solution gives" in user.refusal(*setting[:-1], "turned")
