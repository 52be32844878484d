"""What earlier releases stored opens whole.

Each archive in `tests/stored` is the `format` file and the `hdfs` folder of a sandbox in which that
release, as root, ran `upload 7.txt 8.txt`, then `index` into `index` with three reducers, and then
`wordcount` of book 7 with no `--output`. 0.2.0 also emitted tuples and dates into `typed`, and
0.3.0 wrote two rows as a partitioned table in each format.
"""

import os
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pydoop_jobs import Result
from tests.support import CHECKOUT

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="the stored sandboxes are root's")


def unpack(release, user):
    user.home.mkdir(parents=True, exist_ok=True)
    archive = CHECKOUT / f"tests/stored/release-{release}.tar.xz"
    subprocess.run(["tar", "-xf", archive, "-C", user.home], check=True)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_a_releases_sandbox_books_and_results_open_whole(newcomer, release):
    unpack(release, newcomer)
    index = "a\t7:1, 8:1\nb\t7:1\ncafé\t8:1\n"
    newcomer.invoke("clean")
    assert newcomer.invoke("show", "index").stdout == index
    assert newcomer.invoke("lookup", "a").stdout == "7:1\tb a\n8:1\ta café\n"
    listed = [row.split()[0] for row in newcomer.invoke("results").stdout.splitlines()]
    [unnamed] = (name for name in listed if "/wordcount-" in name)
    assert "index" in listed
    assert newcomer.invoke("show", unnamed).stdout == "a\t1\nb\t1\n"
    again = ["--job", "index", "--input", "7.txt_gn", "8.txt_gn", "--output", "index"]
    assert newcomer.result(*again, "--overwrite") == index


def test_pairs_in_format_2_keep_their_types(newcomer):
    unpack("0.2.0", newcomer)
    script = "from pydoop_jobs import Result; print(list(Result.open('typed').pairs)[2:])"
    assert newcomer.invoke("-c", script, command=[sys.executable]).stdout == (
        "[((1, 'b'), datetime.date(2020, 1, 1)), ((4, 'café'), datetime.date(2020, 1, 4))]\n"
    )


def test_tables_in_format_3_keep_their_values(newcomer, monkeypatch):
    unpack("0.3.0", newcomer)
    monkeypatch.setenv("PYDOOP_JOBS_HOME", str(newcomer.home))
    empty = {"price": None, "at": None, "tags": [], "ok": False, "in": None, "raw": None}
    full = {"price": Decimal("1.50"), "at": datetime(2020, 1, 2, 3, tzinfo=UTC), "tags": ["x"]}
    full |= {"ok": True, "in": {"n": 1.5}, "raw": "é".encode()}
    for kind in ("parquet", "csv", "jsonl"):
        result = Result.open(f"table.{kind}")
        assert list(result.pairs) == [
            ((2, None), empty | {"mixed": "two"}),
            ((1, "a/b"), full | {"mixed": "1"}),
        ]
        assert result.to_arrow()["shop"].to_pylist() == [None, "a/b"]
