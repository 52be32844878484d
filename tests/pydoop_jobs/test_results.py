"""Looking up, listing, comparing and cleaning."""

import gzip
import io

import pyarrow as pa
import pytest

from hdfs_tools import codecs
from pydoop_jobs import Result, run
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
    assert "No line matches in hdfs:library-index" in reader.refusal("lookup", "zzzz")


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


def test_a_result_holds_its_lines_alone_and_opens_wherever_it_goes(user):
    books = user.write("9.txt", "b b a\n"), user.write("10.txt", "c b c\n")
    for job in ("frequency", "index"):
        options = ["--reducers", 3, "--output", f"{user.own}/{job}"]
        user.invoke("submit", "--job", job, "--input", *books, *options)
    printed = user.shell(f"""
        cd_() {{ echo {user.own}/$1; }}
        hadoop fs -cat "$(cd_ 'frequency/*')" | sort
        hadoop fs -cp $(cd_ frequency) /{user.own}
        hadoop fs -rm -r $(cd_ frequency) >&2
        hadoop fs -mv $(cd_ index) $(cd_ moved)
    """)
    assert printed.stdout == "a\t1\nb\t3\nc\t2\n"
    user.invoke("clean")
    assert user.invoke("show", f"/{user.own}").stdout == "b\t3\nc\t2\na\t1\n"
    assert user.invoke("lookup", "c", "--index", f"{user.own}/moved").stdout == "10:1\tc b c\n"
    kept = user.names(".pydoop-jobs/results")
    user.hdfs.delete(f"/{user.own}")
    user.invoke("clean")
    assert len(user.names(".pydoop-jobs/results")) == len(kept) - 1


def test_lookup_in_other_scripts_and_encodings(user):
    chinese = user.write("1.txt", "白鲸是一本书\n我读了白鲸，很好\n白，鲸\n")
    russian = user.write("2.txt", "Привет мир\nи так далее\n".encode("cp1251"))
    user.invoke("submit", "--job", "index", "--input", chinese, russian, "--encoding", "cp1251")
    assert user.invoke("lookup", "白鲸").stdout == "1:1\t白鲸是一本书\n1:2\t我读了白鲸，很好\n"
    assert user.invoke("lookup", "白鲸", "--phrase", "--count").stdout == "2\n"
    assert user.invoke("lookup", "мир").stdout == "2:1\tПривет мир\n"


def test_a_copy_among_the_unnamed_results_outlives_the_original(here):
    result = run("wordcount", here.write("1.txt", "a a"))
    here.shell(f"hadoop fs -cp {result.path} {result.path}-copy")
    result.remove()
    assert list(Result.open(f"{result.path}-copy").pairs) == [("a", 2)]


@pytest.mark.parametrize("kind", "mr")
def test_another_programs_parts_may_lack_their_last_line_end(here, kind):
    here.put(f"{here.own}/part-{kind}-00000", b"a\t10")
    here.put(f"{here.own}/part-{kind}-00001", b"b\t20")
    assert list(Result.open(here.own).pairs) == [("a", "10"), ("b", "20")]


@pytest.mark.unit
@pytest.mark.parametrize(("suffix", "codec"), [(".snappy", "snappy"), (".lz4", "lz4_raw")])
def test_blocks_are_read_whatever_the_writers_buffer_was(suffix, codec):
    plain = b"".join(b"%d\n" % number for number in range(50_000))
    chunks = (
        pa.compress(plain[at : at + 54_582], codec, True) for at in range(0, len(plain), 54_582)
    )
    block = len(plain).to_bytes(4) + b"".join(len(x).to_bytes(4) + x for x in chunks)
    assert codecs.decompressed(f"a{suffix}", io.BytesIO(block * 2)).read() == plain * 2
