"""The jobs on books, on real Hadoop."""

import gzip

import pytest

from pydoop_jobs import testing
from tests import reference
from tests.support import DATA

SAMPLE = reference.keyed((DATA / "books").iterdir())
MANY = ["--reducers", 3, "--set", "mapreduce.job.maps=4"]


def test_index_of_the_real_books(user, shared):
    user.invoke("submit", "--job", "index", "--input", shared / "gutenberg", "--save", "index.tsv")
    expected = reference.index(reference.keyed((shared / "gutenberg").iterdir()))
    assert (user.folder / "index.tsv").read_bytes() == expected.encode()


def test_the_labs_line_numbers(user, shared):
    printed = user.result("--job", "index", "--input", shared / "gutenberg-2701-lab")
    index = {w: p.split(", ") for w, p in (line.split("\t") for line in printed.splitlines())}
    assert "2701:516" in index["loomings"]
    assert "2701:519" in index["ishmael"]
    assert "2701:519" in index["never"]


@pytest.mark.quick
def test_two_lines(user):
    lines = "500:1\tIt was the best of times,\n500:2\tit was the worst of times.\n"
    both = [(word, "500:1, 500:2") for word in ("it", "of", "the", "times", "was")]
    expected = reference.table([("best", "500:1"), *both, ("worst", "500:2")])
    assert user.result("--job", "index", "--input", user.write("two", lines)) == expected


@pytest.mark.parametrize("job", reference.BOOK_JOBS)
def test_hadoop_and_the_simulation_equal_the_plain_computation(user, job):
    keyed = reference.identity(SAMPLE)
    expected = reference.BOOK_JOBS[job](SAMPLE)
    assert user.result("--job", job) == expected
    assert user.result("--job", job, "--input", user.write("keyed", keyed), *MANY) == expected
    assert testing.run(job, keyed).text == expected


def test_splits_lose_and_repeat_no_line(user):
    lines = [(1, number, "word " * (number**3 % 97)) for number in range(1, 6000)]
    lines[3000] = (1, 3001, "long " * 200_000)
    keyed = reference.identity(lines)
    book = user.write("book", keyed.replace("\n", "\r\n"))
    split_up = ["--set", "mapreduce.job.maps=11"]
    assert user.result("--job", "identity", "--input", book, *split_up) == keyed


def test_the_form_of_a_book_never_changes_the_result(user):
    text = "Où est le café? Il était là-bas, près de la forêt.\n\n"
    text += "“Ça dépend,” répondit l’élève, très fâché après la fête de Noël.\n"
    forms = [
        text.encode(),
        text.encode("utf-8-sig"),
        text.encode("cp1252"),
        text.encode("utf-16"),
        text.replace("\n", "\r\n").encode(),
        text.replace("\n", "\r").encode(),
        text.rstrip().encode(),
        gzip.compress(text.encode()),
    ]
    for number, form in enumerate(forms):
        user.write(f"books/{number}.txt", form)
    user.write("books/.DS_Store", b"\0")
    user.write("books/_notes", "not a book")
    user.write("books/empty.txt", "")
    user.write("books/inner/9.txt", "not read")
    odd = "A tale, [draft]: café 100%"
    user.write(f"books/{odd}.txt", text)
    ids = [*range(len(forms)), "A_tale__[draft]__café_100%"]
    lines = [(book, n, line) for book in ids for n, line in enumerate(text.splitlines(), 1)]
    assert user.result("--job", "identity", "--input", "books") == reference.identity(lines)


def test_copies_count_once(user):
    user.write("books/7.txt", "one two\n")
    user.write("books/pg7.txt", "one two\r\n")
    user.write("books/7.txt_gn", "7:1\tone two\n")
    user.write("books/collected", "7:1\tone two\n8:1\tthree\n")
    user.write("books/continued", "8:2\tthree\n")
    assert (
        user.result("--job", "identity", "--input", "books")
        == "7:1\tone two\n8:1\tthree\n8:2\tthree\n"
    )
    counts = "8:2\t1\none\t4\nthree\t2\ntwo\t4\n"  # The last file does not start at line 1.
    assert user.result("--job", "wordcount", "--input", "books") == counts


@pytest.mark.parametrize(("name", "text"), [("7-0.txt", "other\n"), ("keyed", "7:1\tother\n")])
def test_two_texts_with_one_id_are_refused(user, name, text):
    files = user.write("7.txt", "one\n"), user.write(name, text)
    message = user.refusal("submit", "--job", "index", "--input", *files)
    assert "different texts with one ID, 7" in message
    assert all(file in message for file in files)


def test_a_line_without_a_key_is_named_whatever_the_split(user):
    lines = [f"1:{number}\ttext\n" for number in range(1, 1001)]
    lines[10], lines[899] = "  \n", "no key here\n"
    book = user.write("book", "".join(lines))
    message = user.refusal("submit", "--job", "index", "--input", book, *MANY)
    assert "book, line 900: " in message
    assert "no key here" in message


def test_a_picture_is_refused(user):
    picture = user.write("cover.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert "cover.png, line 1: this is not " in user.refusal(
        "submit", "--job", "index", "--input", picture
    )
