"""Looking up, listing, comparing and cleaning."""

import gzip
import json

import pytest

from tests import reference
from tests.support import User

QUERIES = ["white whale", "Ishmael", "“DON’T”", "the", "zoology", "0"]


@pytest.fixture(scope="module")
def reader(sandbox_home, tmp_path_factory, shared):
    """With an index of a raw book, a compressed one, and a keyed file that is split."""
    user = User(sandbox_home, tmp_path_factory.mktemp("library"))
    books = [
        shared / "gutenberg" / name for name in ("2701.txt", "11-0.txt", "345-8.txt", "4300-0.txt")
    ]
    user.lines = reference.keyed(books)
    user.write("books/2701.txt", books[0].read_bytes())
    user.write("books/11.txt.gz", gzip.compress(books[1].read_bytes()))
    user.put("keyed-pair", reference.identity(reference.keyed(books[2:])).encode())
    spread = ["--reducers", 3, "--set", "mapreduce.job.maps=4", "--output", "library-index"]
    user.invoke("submit", "--job", "index", "--input", "books", "keyed-pair", *spread)
    user.lines = [(line, reference.words(line[2])) for line in user.lines]
    return user


@pytest.mark.parametrize("query", QUERIES)
def test_lookup_equals_a_scan(reader, query):
    wanted = set(reference.words(query))
    expected = [line for line, words in reader.lines if wanted.issubset(words)]
    assert expected
    assert reader.invoke("lookup", query).stdout == reference.identity(expected)


def test_phrase_count_and_limit(reader):
    phrases = [line for line, words in reader.lines if " white whale " in f" {' '.join(words)} "]
    lookup = ["lookup", "white", "whale", "--index", "library-index", "--phrase"]
    assert reader.invoke(*lookup, "--count").stdout == f"{len(phrases)}\n"
    assert reader.invoke(*lookup, "--limit", 2).stdout == reference.identity(phrases[:2])
    assert "No line matches" in reader.refusal("lookup", "zzzz")


def test_a_terminal_gets_titles_and_highlights(reader):
    on_terminal = "import pty; pty.spawn(['pydoop-jobs', 'lookup', 'loomings'])"
    shown = reader.invoke("-c", on_terminal, command=["python"]).stdout
    assert "Moby Dick; or The Whale" in shown
    assert "\033[1;31mLoomings.\033[0m" in shown


def test_lookup_says_when_a_book_has_changed(user):
    user.invoke("submit", "--job", "index", "--input", user.write("1.txt", "one\ntwo\n"))
    user.write("1.txt", "two\none\n")
    assert "1.txt has changed since" in user.refusal("lookup", "two")


def test_results_show_diff_and_clean(user):
    one, three, other = (f"{user.own}/{name}" for name in ("one", "three", "other"))
    user.invoke("submit", "--job", "frequency", "--output", one, "--save", "saved")
    user.invoke("submit", "--job", "frequency", "--output", three, "--reducers", 3)
    user.invoke("submit", "--job", "wordcount", "--output", other)
    user.put(f"{user.own}/1.txt_gn", b"1:1\ta book\n")
    user.invoke("clean")
    assert user.names(".pydoop-jobs/uploads") == []
    assert user.names(user.own) == ["1.txt_gn", "one", "other", "three"]
    listed = [line.split() for line in user.invoke("results").stdout.splitlines()[-3:]]
    assert [row[:2] for row in listed] == [
        [one, "frequency"],
        [three, "frequency"],
        [other, "wordcount"],
    ]
    assert user.invoke("show", three).stdout == (user.folder / "saved").read_text()
    statuses = [user.invoke("diff", one, b, check=False) for b in (three, "saved", other, "absent")]
    assert [done.returncode for done in statuses] == [0, 0, 1, 2]
    assert "< the\t15" in statuses[2].stdout


def test_a_result_in_format_1_opens(user):
    """These bytes are what users have stored. A change that breaks this needs a migration."""

    def order(key, length):
        frame = b"".join(n.to_bytes(8, "little") for n in (1, len(key), length)) + key + bytes(8)
        return frame + json.dumps([[key.hex(), 0]]).encode() + len(frame).to_bytes(8, "little")

    user.put(f"{user.own}/7.txt", b"b a\n")
    book = user.hdfs.status(user.hdfs.absolute(f"{user.own}/7.txt"))
    entry = {"name": "7", "path": book.path, "local": False, "stamp": f"4-{book.modification_time}"}
    files = {
        "part-r-00000": b"b\t7:1\n",
        "part-r-00001": b"a\t7:1\n",
        "_order-r-00000": order(b"\x20b\0", 6),
        "_order-r-00001": order(b"\x20a\0", 6),
        "_books-m-00000": b'[["7", "7", "7", true, false, 1, 0, 4]]',
        "_result.json": json.dumps(
            {"format": 1, "run": "", "job": "index", "inputs": [entry]}
        ).encode(),
    }
    for name, content in files.items():
        user.put(f"{user.own}/index/{name}", content)
    assert user.invoke("show", f"{user.own}/index").stdout == "a\t7:1\nb\t7:1\n"
    assert user.invoke("lookup", "a", "--index", f"{user.own}/index").stdout == "7:1\tb a\n"
