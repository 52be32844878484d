"""Defines the commands that run the tests and the benchmarks."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from invoke import Context, Exit, task

from hdfs_tools.errors import UserError

CHECKOUT = Path(__file__).parents[2]


@task(
    positional=["paths"],
    iterable=["paths"],
    help={
        "paths": "test files or folders, such as a job's own (default: the project's tests)",
        "match": "run only the tests whose names match, as pytest -k does",
        "all": "run every test that needs no cluster and no other platform, and not only the quick",
        "cluster": "run the slow tests instead, on a master and two workers in network namespaces",
        "platforms": "run the slow tests instead, on a bare Debian 13 and other Pythons and JDKs",
    },
)
def test(
    _: Context,
    paths: Sequence[str] = (),
    match: str | None = None,
    all: bool = False,
    cluster: bool = False,
    platforms: bool = False,
) -> None:
    """Run the quick tests, or some that you name."""
    import importlib.util

    if not importlib.util.find_spec("pytest"):
        raise UserError("pytest is missing: install this project with its [test] extra")
    if not paths and not (CHECKOUT / "tests/conftest.py").exists():
        raise UserError("the project's own tests are in its checkout: name a test file of yours")
    command = [sys.executable, "-m", "pytest", *paths]
    command += ["-k", match] if match else []
    if cluster or platforms:
        command += ["-m", "cluster" if cluster else "platforms"]
    elif not paths:  # Most tests wait on one JVM, so two files run at a time.
        command += ["--numprocesses=2", "--dist=loadfile"]
        command += [] if all or match else ["-m", "unit or quick"]
    raise Exit(
        code=subprocess.run(command, cwd=None if paths else CHECKOUT, check=False).returncode
    )


@task(
    iterable=["suite"],
    help={
        "books": "a folder of books to build the corpus from (default: ../shared/data/gutenberg)",
        "suite": "what to measure (default: index); `all`, or any that docs/benchmarks.md lists",
        "runs": "how many alternating runs the median is taken of",
        "chart": "also chart the cases that include PySpark, in this .png or .svg file",
    },
)
def benchmark(
    _: Context,
    books: str = "../shared/data/gutenberg",
    suite: Sequence[str] = (),
    runs: int = 3,
    chart: str | None = None,
) -> None:
    """Time whole commands beside Java, PySpark and plain Pydoop, and check that they agree."""
    if not (CHECKOUT / "benchmarks/main.py").exists():
        raise UserError(
            "the benchmarks are in the project's checkout: run ./invoke benchmark there"
        )
    sys.path.append(str(CHECKOUT))

    from benchmarks import main

    main.run(Path(books), suite or ["index"], runs, chart)
