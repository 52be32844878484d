"""The examples that `help` shows."""

import sys

import pytest

READERS = ["books", "csv.reader", "json_lines", "lines", "parquet", "whole_files"]
OTHERS = ["blocks", "job", "notebook", "results.result", "submitting", "testing"]
RUN = """
import doctest, sys, {0}
done = doctest.testmod({0})
sys.exit(done.failed or not done.attempted)
"""


@pytest.mark.parametrize("module", [*OTHERS, *(f"readers.{name}" for name in READERS)])
def test_each_example_gives_what_it_shows(user, module):
    done = user.invoke(
        "-c", RUN.format(f"pydoop_jobs.{module}"), command=[sys.executable], check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
