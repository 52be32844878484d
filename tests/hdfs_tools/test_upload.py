import gzip
import io
import zipfile

import pytest

from tests import reference


def insert_gn(user, *arguments, **options):
    return user.invoke(*arguments, "--to", user.own, command=["insert_gn"], **options)


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as package:
        for name, content in files.items():
            package.writestr(name, content)
    return archive.getvalue()


@pytest.mark.quick
def test_a_pile_of_books(user):
    user.write("pile/1-0.txt", "one\n\n")
    user.write("pile/2.txt.gz", gzip.compress(b"two\n"))
    user.write("pile/3.zip", zipped({"3/3.txt": "three\n", "3/cover.jpg": b"\0"}))
    user.write("pile/keyed", "4:1\tfour\n")
    user.write("pile/é [x], y: z.txt", "five\n")
    user.write("pile/.DS_Store", b"\0")
    user.write("pile/6.epub", zipped({"mimetype": "application/epub+zip"}))
    user.write("pile/7.png", b"\x89PNG\0")
    done = insert_gn(user, "pile", check=False)
    assert done.returncode == 1
    assert "6.epub: this is an EPUB" in done.stderr
    assert "7.png, line 1: this is not text" in done.stderr
    assert "5 books written" in done.stderr
    assert user.names(user.own) == [f"{book}.txt_gn" for book in (1, 2, 3, 4, "é_[x]__y__z")]
    expected = "1:1\tone\n1:2\t\n2:1\ttwo\n3:1\tthree\n4:1\tfour\né_[x]__y__z:1\tfive\n"
    assert user.result("--job", "identity", "--input", user.own) == expected


def test_a_second_run_skips_and_a_change_needs_overwrite(user):
    insert_gn(user, user.write("1.txt", "old\n"))
    assert "1 unchanged" in insert_gn(user, "1.txt", user.write("2.txt", "more\n")).stderr
    changed = insert_gn(user, user.write("1.txt", "new\n"), check=False)
    assert (changed.returncode, user.read(f"{user.own}/1.txt_gn")) == (1, b"1:1\told\n")
    assert "--overwrite" in changed.stderr
    insert_gn(user, "1.txt", "--overwrite")
    assert user.read(f"{user.own}/1.txt_gn") == b"1:1\tnew\n"
    rivals = insert_gn(user, "1.txt", user.write("pg1.txt", "rival\n"), "--overwrite", check=False)
    assert "pg1.txt and 1.txt are different texts" in rivals.stderr


def test_a_book_that_goes_bad_half_way_leaves_no_file(user):
    insert_gn(user, user.write("1.txt", b"fine\n" * 500_000 + b"\0"), check=False)
    assert user.names(user.own) == []


def test_standard_input_and_local_files_need_no_hadoop(newcomer):
    book = b"header\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\nbody\n"
    book += b"*** END OF THE PROJECT GUTENBERG EBOOK X ***\n"
    assert "needs --id" in newcomer.refusal("upload", "-", "--local")
    newcomer.invoke("upload", "-", "--id", "9", "--local", "--body-only", stdin=book)
    assert (newcomer.folder / "9.txt_gn").read_text() == "9:3\tbody\n"
    assert not newcomer.home.exists()


def test_the_labs_names(user):
    assert "invoke download --books group3/33" in user.refusal("upload", "group3/33")
    user.invoke("download", "--books", "group3/33", "--from", user.write("book", "text\n"))
    assert user.read("/shared/gutenberg/all/group3/33.txt") == b"text\n"
    insert_gn(user, "group3/33")
    assert user.read(f"{user.own}/33.txt_gn") == b"33:1\ttext\n"


def test_the_labs_own_way(user):
    latin = b"Character set encoding: ISO-8859-1\r\ncaf\xe9\r\n"
    books = {1: "\ufeffCafé one\r\n\r\ntwo\r\n".encode(), 2: latin, 3: "é\n\tx".encode()}
    for number, book in books.items():
        user.write(f"{number}.txt", book)
    user.shell(rf"""
        me=$(id -un)
        hadoop fs -mkdir -p {user.own}/raw {user.own}/awk
        hadoop fs -put 1.txt 2.txt 3.txt {user.own}/raw
        for id in 1 2 3; do
            hadoop fs -cat {user.own}/raw/$id.txt |
                LC_ALL=C awk -v id=$id '{{print id ":" NR "\t" $0}}' |
                hadoop fs -put - /user/$me/{user.own}/awk/$id.txt_gn
        done
        insert_gn {user.own}/raw --to {user.own}/ours
        hadoop fs -cp {user.own}/ours/3.txt_gn {user.own}/copy
        hadoop fs -get {user.own}/copy
        hadoop fs -ls {user.own} | grep " $me .*/copy$"
    """)
    assert (user.folder / "copy").read_bytes() == user.read(f"{user.own}/awk/3.txt_gn")
    expected = reference.identity(reference.keyed(user.folder.glob("*.txt")))
    for folder in ("raw", "awk", "ours"):
        assert user.result("--job", "identity", "--input", f"{user.own}/{folder}") == expected


def test_a_book_whose_lines_are_scattered_is_stored_whole(user):
    insert_gn(user, user.write("7.txt", "old\n"))
    insert_gn(user, user.write("mixed.txt", "7:1\ta\n8:1\tb\n7:2\tc\n"), "--overwrite")
    assert user.read(f"{user.own}/7.txt_gn") == b"7:1\ta\n7:2\tc\n"
    assert user.read(f"{user.own}/8.txt_gn") == b"8:1\tb\n"
