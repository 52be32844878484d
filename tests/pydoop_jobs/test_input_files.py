"""Files as people have them: in any encoding, in archives, and with any names."""

import bz2
import tarfile

import pyarrow as pa
import pytest

from tests.hdfs_tools.test_upload import zipped

COUNT = ["--job", "wordcount", "--input"]
RUSSIAN = "Привет мир, сказал он и пошёл домой через тёмный лес\n"


def keyed(*runs):
    lines = (line for line, times in runs for _ in range(times))
    return b"".join(b"1:%d\t%b\n" % numbered for numbered in enumerate(lines, 1))


@pytest.mark.parametrize("maps", [1, 3])
@pytest.mark.parametrize("end", [b"caf\xe9", "ć".encode()[:1]], ids=["mixed", "cut"])
def test_utf8_with_a_bad_end_is_refused_whatever_the_split(user, maps, end):
    book = user.write("book", keyed(("część".encode(), 1000), (end, 1))[:-1])
    message = user.refusal("submit", *COUNT, book, "--set", f"mapreduce.job.maps={maps}")
    assert "book, line 1001: " in message
    assert "--encoding" in message


@pytest.mark.parametrize("maps", [1, 3])
def test_a_file_has_one_encoding_in_every_split(user, maps):
    # Alone, the last line would pass for Western text.
    lines = (b"plain", 900), (RUSSIAN.strip().encode("cp1251"), 100), (b"plain", 900), (b"\xe0", 1)
    options = [user.write("book", keyed(*lines)), "--set", f"mapreduce.job.maps={maps}"]
    done = user.invoke("submit", *COUNT, *options, "--save", "-")
    assert {"Привет\t100", "а\t1", "plain\t1800"} < set(done.stdout.splitlines())
    assert "Read book as cp1251" in done.stderr


@pytest.mark.parametrize(
    "data", ["1,José\n".encode("cp1252"), "Işık\nGül\n".encode("cp1254"), "Łódź\n".encode("cp1250")]
)
def test_a_guess_that_chardet_doubts_is_a_message(user, data):
    message = user.refusal("trace", *COUNT, user.write("names.txt", data))
    assert "names.txt, line 1: this is not UTF-8" in message
    assert "--encoding" in message


@pytest.mark.parametrize("maps", [1, 3])
@pytest.mark.parametrize(
    "rubbish", [b"\xde\xad\xbe\xef\x01", b"GET\0/", RUSSIAN[:-1].encode("cp1251")]
)
def test_a_stray_line_in_a_log_is_one_bad_record(user, rubbish, maps):
    good = b"GET /\n" * 200_000
    log = user.write("access.log", good + rubbish + b"\n" + good + "GET /café\n".encode())
    command = ["submit", *COUNT, log, "--set", f"mapreduce.job.maps={maps}"]
    assert "access.log, line 200001: this is not " in user.refusal(*command)
    done = user.invoke(*command, "--skip-bad", "--output", user.own)
    assert done.stdout == "/\t400000\n/café\t1\nGET\t400001\n"
    [skipped] = user.invoke("show", "--skipped", user.own).stdout.splitlines()
    assert skipped.startswith("access.log, line 200001: ")


def test_one_accented_line_is_too_little_to_tell_an_encoding_by(user):
    log = user.write("access.log", b"GET /\nb \xe9\nGET /\n")
    refusal = user.refusal("submit", *COUNT, log)
    assert "access.log, line 2: this is not UTF-8" in refusal and "--encoding" in refusal


ECHO = """
    class Echoes(Mapper):
        def map(self, context):
            context.emit(context.key, context.value)
"""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"day.log": "09:15\tlogin\n\nend\n"}, "day:1\t09:15\tlogin\nday:2\t\nday:3\tend\n"),
        ({"s": "2:1\tOslo\n0:0\tRome\n"}, "s:1\t2:1\tOslo\ns:2\t0:0\tRome\n"),
        ({"mon/1.txt": "a\n", "tue/1.txt": "a\n"}, "mon_1.txt:1\ta\ntue_1.txt:1\ta\n"),
        ({"pg7.txt": "a\n", "7.txt": "b\n"}, "pg7.txt:1\ta\n7.txt:1\tb\n"),
        ({"all": "7:1\ta\n7:2\tb\n8:1\tc\n"}, "7:1\ta\n7:2\tb\n8:1\tc\n"),
        ({"tale.txt_gn": "tale:30\ta\n"}, "tale:30\ta\n"),
        ({"a.zip": zipped({"x/1.txt": "a", "y/1.txt": "a"})}, "x_1.txt:1\ta\ny_1.txt:1\ta\n"),
    ],
)
def test_a_step_with_no_reader_gets_every_line_of_every_file(user, files, expected):
    names = [user.write(name, text) for name, text in files.items()]
    assert user.result("--job", user.job(ECHO), "--input", *names) == expected


def test_a_plain_file_that_is_cut_keeps_its_line_numbers(user):
    lines = [f"line {number}" * (number % 5) for number in range(1, 3000)]
    options = ["--input", user.write("log", "\r\n".join(lines)), "--set", "mapreduce.job.maps=7"]
    expected = "".join(f"log:{number}\t{line}\n" for number, line in enumerate(lines, 1))
    assert user.result("--job", user.job(ECHO), *options, "--output", user.own) == expected
    assert "part-m-00006" in user.names(user.own)


def test_an_encoding_is_named_or_declared_and_utf8_stays_utf8(user):
    named = user.write("1.txt", "część\n".encode("cp1250")), user.write("2.txt", "część\n")
    assert user.result(*COUNT, *named, "--encoding", "cp1250") == "część\t2\n"
    declared = user.write("3.txt", "Character set encoding: ISO-8859-2\nczęść\n".encode("latin2"))
    assert "część\t1\n" in user.invoke("trace", *COUNT, declared).stdout
    assert "unknown encoding" in user.refusal("submit", *COUNT, declared, "--encoding", "klingon")


def test_an_archive_reads_as_its_folder_would(user):
    files = dict.fromkeys(["a.txt", "b.md", "c.log", "d.csv", "in/a.txt", "_draft"], "word\n")
    done = user.invoke("submit", *COUNT, user.write("all.zip", zipped(files)))
    assert done.stdout == "word\t5\n"
    assert "Left out all.zip/_draft" in done.stderr
    with tarfile.open(user.folder / "all.tgz", "w:gz") as archive:
        for name in files:
            archive.add(user.folder / user.write(f"all/{name}", "word\n"), name)
    assert user.result(*COUNT, "all.tgz") == "word\t5\n"
    done = user.invoke("submit", *COUNT, "all")
    assert done.stdout == "word\t4\n"
    assert "Left out all/in: a folder" in done.stderr
    assert user.result(*COUNT, "all", "--set", "mapred.input.dir.recursive=true") == "word\t5\n"


def test_other_compressions_and_standard_input(user):
    with pa.CompressedOutputStream(user.folder / "a.zst", "zstd") as stream:
        stream.write(b"word\n")
    files = "a.zst", user.write("empty.bz2", bz2.compress(b"")), "-"
    assert user.invoke("submit", *COUNT, *files, stdin=b"word\n").stdout == "word\t2\n"


def test_files_that_are_not_books_are_never_copies(user):
    names = ["access.log.1", "access.log.2", "mon/log.txt", "tue/log.txt"]
    files = [user.write(name, "GET\n") for name in names]
    listed = "access.log.1:1, access.log.2:1, mon_log.txt:1, tue_log.txt:1"
    assert user.result("--job", "index", "--input", *files) == f"get\t{listed}\n"
    results = [f"{user.own}/{name}" for name in ("one", "two")]
    for result in results:
        user.invoke("submit", *COUNT, files[0], "--output", result)
    assert user.result(*COUNT, *results) == "1\t2\nGET\t2\n"


@pytest.mark.parametrize("flag", ["--input", "--output", "--save"])
def test_another_file_system_is_never_taken_for_the_sandbox(user, flag):
    user.put(f"/{user.own}/x", b"word\n")
    place = f"hdfs://other.invalid:8020/{user.own}/{'x' if flag == '--input' else 'y'}"
    assert place in user.refusal("submit", "--job", "wordcount", flag, place)
    assert user.names(f"/{user.own}") == ["x"]
