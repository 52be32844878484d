"""Each example, run as its docstring says, against a plain computation."""

import itertools
import math
import re
import sys
from collections import Counter

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

from pydoop_jobs import testing, trace
from tests import reference
from tests.support import CHECKOUT

EXAMPLES = CHECKOUT / "examples"
LINES = reference.keyed((EXAMPLES / "data/notes").iterdir())


def table(name):
    return pd.read_csv(EXAMPLES / f"data/{name}.csv")


def printed(user, name):
    source = (EXAMPLES / f"{name}.py").read_text()
    usage = re.search(r"(?m)^    ((?:python|--\w+) .*)", source)[1]
    arguments = [word.replace("examples/", f"{EXAMPLES}/") for word in usage.split()]
    if arguments[0] == "python":
        text = user.invoke(*arguments[1:], command=[sys.executable]).stdout
    else:
        text = user.result("--job", EXAMPLES / f"{name}.py", *arguments)
        traced = user.invoke("trace", "--job", EXAMPLES / f"{name}.py", *arguments).stdout
        assert traced.partition("== Output\n")[2] == text
    return [line.split("\t") for line in text.splitlines()]


def averages():
    return dict(table("ratings").merge(table("movies")).groupby("title").rating.mean())


def test_the_joins(user):
    assert {title: float(mean) for title, mean in printed(user, "reduce_side_join")} == averages()
    joined = table("ratings").merge(table("movies"))[["title", "userId", "rating"]]
    assert sorted(printed(user, "map_side_join")) == sorted(joined.astype(str).values.tolist())
    files = {name: EXAMPLES / f"data/{name}.csv" for name in ("movies", "ratings")}
    assert dict(testing.run(EXAMPLES / "reduce_side_join.py", files).pairs) == averages()


def test_top_n_and_secondary_sort(user):
    counts = Counter(word for *_, text in LINES for word in text.split())
    top = sorted(counts.items(), key=lambda pair: pair[::-1], reverse=True)[:3]
    assert printed(user, "top_n") == [[word, str(count)] for word, count in top]
    films = table("ratings").sort_values("day").groupby("userId").movieId.apply(list)
    assert printed(user, "secondary_sort") == [list(map(str, pair)) for pair in films.items()]


def test_tf_idf(user):
    books = {
        str(n): " ".join(text for book, _, text in LINES if book == n).split() for n in (1, 2, 3)
    }
    expected = {
        (word, book): text.count(word)
        / len(text)
        * math.log(3 / sum(word in each for each in books.values()))
        for book, text in books.items()
        for word in text
    }
    assert {(w, b): float(weight) for w, b, weight in printed(user, "tf_idf")} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("name", ["pairs", "stripes"])
def test_co_occurrence(user, name):
    lines = [set(text.split()) for *_, text in LINES]
    twos = itertools.product(sorted(set().union(*lines)), repeat=2)
    counts = [[a, b, str(sum({a, b} <= line for line in lines))] for a, b in twos if a != b]
    assert printed(user, name) == [row for row in counts if row[2] != "0"]


def test_total_order_sort(user):
    expected = sorted(text for *_, text in LINES)
    assert printed(user, "total_order_sort") == [[text] for text in expected]
    job = ["--job", EXAMPLES / "total_order_sort.py", "--input", EXAMPLES / "data/notes"]
    user.invoke("submit", *job, "--output", user.own)
    parts = [user.read(f"{user.own}/part-r-0000{n}").decode().splitlines() for n in range(3)]
    assert all(parts) and list(itertools.chain(*parts)) == expected


def test_order_inversion(user):
    lines = [set(text.split()) for *_, text in LINES]
    counts = Counter(two for line in lines for two in itertools.permutations(line, 2))
    totals = Counter(word for word, _ in counts.elements())
    shares = {two: count / totals[two[0]] for two, count in counts.items()}
    assert {(a, b): float(share) for a, b, share in printed(user, "order_inversion")} == shares


def test_the_daily_table(user):
    assert printed(user, "daily_table")[0] == ["2024-03-01", "NO", "/", "2", "992"]
    first_day = user.names("traffic/day=2024-03-01")
    user.write("late/day=2024-03-02/web.jsonl", '{"country": "FJ", "page": "/", "bytes": 1}')
    script = [sys.executable, EXAMPLES / "daily_table.py"]
    user.invoke("late", "traffic", "2024-03-02", command=script)
    assert user.names("traffic/day=2024-03-01") == first_day  # Its marker names its run.
    assert user.invoke("show", "traffic").stdout.splitlines() == [
        "/\t2\t992\t2024-03-01\tNO",
        "/map\t1\t2048\t2024-03-01\tPE",
        "/\t1\t1\t2024-03-02\tFJ",
    ]


def test_matrix_product(user):
    left, right = (
        table(name).pivot(index="row", columns="column", values="value").fillna(0).values
        for name in ("left", "right")
    )
    assert [float(value) for *_, value in printed(user, "matrix_product")] == list(
        (left @ right).flat
    )


def test_pagerank(user):
    links = pd.crosstab(table("links").target, table("links").page, normalize="columns")
    links = links.reindex(index=list("abcde"), columns=list("abcde"), fill_value=0).values
    exact = np.linalg.solve(np.eye(5) - 0.85 * links, np.full(5, 0.15))
    assert [float(rank) for _, rank in printed(user, "pagerank")] == pytest.approx(exact, abs=0.01)


def test_k_means(user):
    means = table("points").groupby(table("points").x > 5).mean().values
    assert np.array(printed(user, "k_means"), float) == pytest.approx(means, abs=0.001)


def test_the_notebook(here):
    notebook = nbformat.read(EXAMPLES / "join.ipynb", 4)
    options = {"resources": {"metadata": {"path": EXAMPLES}}, "timeout": 300}
    nbclient.NotebookClient(notebook, extra_arguments=["--ip=127.0.0.1"], **options).execute()
    for cell in notebook.cells[3::2]:
        shown = cell.outputs[-1].data["text/html"]
        assert all(f">{title}<" in shown for title in averages())


def test_the_streaming_notebook(here):
    notebook = nbformat.read(EXAMPLES / "streaming.ipynb", 4)
    del notebook.cells[1]  # It installs the project.
    nbclient.NotebookClient(notebook, extra_arguments=["--ip=127.0.0.1"], timeout=300).execute()
    traced, on_hdfs, standalone = (cell.outputs for cell in notebook.cells[-5::2])
    assert "<b>worst</b>" in traced[-1].data["text/html"]
    for outputs in (on_hdfs, standalone):
        assert "times\t2\r\nwas\t2\r\nworst\t1" in "".join(each.text for each in outputs)
    assert (here.folder / "counts/_SUCCESS").exists()


@pytest.mark.unit
def test_trace_from_python():
    traced = trace("wordcount", ["b <a> b"])
    assert traced.pairs == [("<a>", 1), ("b", 2)]
    assert str(traced).endswith("== Output\n<a>\t1\nb\t2")
    assert "&lt;a&gt;" in traced._repr_html_() and "<a>" not in traced._repr_html_()


def test_a_notebooks_shell_works_after_pandas_has_read_from_hdfs(here):
    here.put("/for-pandas.csv", b"a\n1\n")
    reads = "import pandas; pandas.read_csv('hdfs:///for-pandas.csv')"
    cells = map(nbformat.v4.new_code_cell, ["%load_ext pydoop_jobs", reads, "!echo alive"])
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    nbclient.NotebookClient(notebook, extra_arguments=["--ip=127.0.0.1"], timeout=90).execute()
    assert notebook.cells[-1].outputs[0].text == "alive\r\n"
