"""From an installed wheel, a type checker knows a job's `context`."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import CHECKOUT, copy_checkout

README_JOB = re.search(r"(?s)```python\n(.*?)```", (CHECKOUT / "README.md").read_text())[1]


@pytest.fixture(scope="module")
def mypy(tmp_path_factory):
    """Checks a folder's files with nothing of ours in sight but the wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, folder / "site", copy_checkout(folder / "source")], check=True)

    def check(jobs):
        command = [sys.executable, "-P", "-m", "mypy", "--check-untyped-defs", "."]
        env = {"PYTHONPATH": str(folder / "site"), "MYPY_CACHE_DIR": str(folder / "cache")}
        return subprocess.run(command, cwd=jobs, env=env, capture_output=True, text=True).stdout

    return check


def test_the_readmes_job_and_the_examples_pass(mypy, tmp_path):
    jobs = shutil.copytree(
        CHECKOUT / "examples", tmp_path / "jobs", ignore=shutil.ignore_patterns("starter")
    )
    (jobs / "count.py").write_text(README_JOB)
    assert mypy(jobs).startswith("Success")


def test_a_misspelt_member_is_flagged(mypy, tmp_path):
    annotated = README_JOB.replace("context):", "context: Context):").replace(".emit(", ".emitt(")
    (tmp_path / "count.py").write_text(f"from pydoop.mapreduce.api import Context\n{annotated}")
    assert '"Context" has no attribute "emitt"' in mypy(tmp_path)


def test_the_stubs_promise_only_what_the_context_has():
    from pydoop_jobs import Job, Step, testing

    stub = (CHECKOUT / "pydoop-stubs/mapreduce/api.pyi").read_text()
    body = stub[stub.index("class Context:") : stub.index("class Component")]
    promised = set(re.findall(r"(?m)^    (?:def )?(\w+)[:(]", body))

    class Members:
        def __init__(self, context):
            pass

        def map(self, context):
            for name in promised - set(dir(context)):
                context.emit(name, None)
            context.emit("checked", "emit" in promised)

        def close(self):
            pass

    assert testing.run(Job(Step(Members)), ["a"]).pairs == [("checked", True)]
