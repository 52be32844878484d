import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdfs_tools import text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.gutenberg.body import body_only
from hdfs_tools.gutenberg.ids import assign_ids, id_from_name
from hdfs_tools.gutenberg.keying import read_books
from tests import reference

line = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))


def keyed(raw, name="7.txt"):
    return b"".join(
        passage.data for passage in read_books(name, io.BytesIO(raw), Decoding())
    ).decode()


@pytest.mark.unit
@pytest.mark.parametrize(
    ("name", "book"),
    [
        *((name, "2701") for name in ("2701.txt", "2701-0.txt", "2701-8.txt", "a/pg2701.txt.gz")),
        ("2701.txt_gn", "2701"),
        ("2701-h.txt", "2701-h"),
        ("Mr. Dick: one, two.txt", "Mr._Dick__one__two"),
    ],
)
def test_ids(name, book):
    assert id_from_name(name) == book


@pytest.mark.unit
@given(
    st.lists(line),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(2, 40),
)
def test_encoding_line_ends_and_chunking_change_nothing(lines, end, encoding, chunk):
    lines = ["Title", *lines]
    expected = reference.identity((7, n, each) for n, each in enumerate(lines, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK", chunk)
        assert keyed("".join(each + end for each in lines).encode(encoding)) == expected
        assert keyed(expected.replace("\n", end).encode(encoding), "other") == expected


@pytest.mark.unit
def test_latin1_that_looks_like_utf8_in_places():
    book = "Character set encoding: ISO-8859-1\n»Ich weiß«, sagte er.\nEr weiß« es.\nSchön.\n"
    assert keyed(book.encode("latin-1")) == keyed(book.encode())


@pytest.mark.unit
def test_a_cut_off_archive_is_named():
    with pytest.raises(BadInput, match=r"7\.txt: the file is damaged"):
        keyed(b"\x1f\x8b\x08\0\0\0\0\0\0\x03abc")


@pytest.mark.quick
def test_the_body_of_every_real_book(shared):
    for file in shared.glob("gutenberg*/*"):
        lines = reference.lines_of(file.read_bytes())
        marks = ("*** START OF", "*END*THE SMALL PRINT")
        first = next((n for n, each in enumerate(lines, 1) if each.startswith(marks)), 0)
        ends = ("End of Project Gutenberg", "End of the Project Gutenberg", "*** END OF")
        last = next((n for n, each in enumerate(lines) if each.lstrip().startswith(ends)), None)
        whole = keyed(file.read_bytes()).encode().splitlines(keepends=True)
        body = b"".join(body_only(whole))
        assert body == b"".join(whole[first:last]), file
        assert len(body) > file.stat().st_size * 0.8
        assert b"Literary Archive Foundation" not in body
        assert b"small print" not in body.lower() or b"Gutenberg-tm" not in body


@pytest.mark.unit
@given(
    st.sets(
        st.lists(st.sampled_from(["a", "a b", "a_b", "log.1", "log.2"]), min_size=1).map("/".join)
    )
)
def test_files_that_are_not_books_never_share_an_id(paths):
    assert len(set(assign_ids(paths).values())) == len(paths)


@pytest.mark.unit
def test_small_print_at_the_end_is_not_the_body():
    lines = ["header", "*** START OF THE PROJECT GUTENBERG EBOOK X ***", "one", "two"]
    lines += ["***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN", "terms", "*END*THE SMALL PRINT! FOR"]
    whole = keyed("\n".join(lines).encode()).encode()
    assert b"".join(body_only([whole])) == b"7:3\tone\n7:4\ttwo\n"
