"""WebMapReduce, CS 110, and Pydoop's own commands."""

import zipfile

import pytest

from pydoop_jobs import Scripts, testing
from tests.pydoop_jobs.test_streaming_command import parts
from tests.support import failure_of

WMR = {
    "count.py": "def mapper(key, value):\n    for word in key.split():\n        Wmr.emit(word, 1)",
    "sum.py": "def reducer(key, iter):\n    Wmr.emit(key, sum(map(int, iter)))",
    "flip.py": "def mapper(key, value):\n    Wmr.emit(value, key)",
}
CS110 = {
    "map.py": "import sys\nwords = open(sys.argv[1]).read().split()\n"
    "open(sys.argv[2], 'w').writelines(f'{word} 1\\n' for word in words)",
    "reduce.py": "import sys\nlines = [line.split() for line in open(sys.argv[1])]\n"
    "open(sys.argv[2], 'w').writelines(f'{key} {len(rest)}\\n' for key, *rest in lines)",
}


@pytest.fixture
def course(user, monkeypatch):
    for name, text in (WMR | CS110).items():
        user.write(name, text)
    user.write("1.txt", "a " * 10 + "b\r\nb\n")
    monkeypatch.chdir(user.folder)
    return user


def test_a_webmapreduce_result_is_the_next_jobs_input(course):
    counting = ["--mapper", "count.py", "--reducer", "sum.py", "--input", "1.txt"]
    course.invoke("submit", *counting, "--combiner", "sum.py", "--output", course.own)
    assert parts(course, course.own) == {"part-00000": "a\t10\nb\t2\n"}
    flipping = ["--mapper", "flip.py", "--input", course.own]
    assert course.result(*flipping) == "10\ta\n2\tb\n"
    assert course.result(*flipping, "--sort", "numeric", "--reducers", 3) == "2\tb\n10\ta\n"
    assert "the key 'a' is not one" in course.refusal("trace", *counting, "--sort", "numeric")
    assert course.result(*counting, "--grouped").endswith("reducer 0\tb\t['1', '1']\n")


def test_a_function_goes_with_a_script(course):
    assert testing.run(Scripts("count.py", "uniq"), ["b a b"]).pairs == [("a", "1"), ("b", "1")]
    assert testing.run(Scripts("cat", "sum.py"), ["a\t2", "a\t3"]).pairs == [("a", "5")]


def test_cs110(course):
    job = ["--style", "cs110", "--mapper", "map.py", "--reducer", "reduce.py", "--input", "1.txt"]
    printed = course.result(*job, course.write("2.txt", "b c\n"), "--reducers", 3)
    assert printed == "a 10\nb 3\nc 1\n"
    assert "b\t['1', '1']\n== Output\na 10\n" in course.invoke("trace", *job).stdout
    outcome = testing.run(Scripts("map.py", "reduce.py", style="cs110"), ["b a b"])
    assert outcome.pairs == [("a", "1"), ("b", "2")]


def test_a_script_shows_its_own_pairs_and_sees_no_cr_or_bom(user):
    text = user.write("in", "\ufeffIt\t1\r\nIt\t1\n")
    shown = user.invoke("trace", "--mapper", "cat", "--reducer", "uniq", "--input", text).stdout
    assert shown.split("\n")[1::3] == ["It\t1", "It\t['1', '1']", ""]
    assert shown.endswith("== Output\nIt\t1\n")


def test_a_script_names_its_packages(user):
    script = '# /// script\n# dependencies = ["inflection==0.5.1"]\n# ///\nimport inflection\n'
    mapper = user.write("map.py", script + "print(inflection.pluralize(input()))")
    assert user.result("--mapper", mapper, "--input", user.write("in", "whale")) == "whales\n"


def test_pydoop_script(user):
    user.write(
        "wc.py",
        """if True:
        def mapper(offset, line, writer, conf):
            for word in line.split():
                writer.emit(word + conf["suffix"], 1)
        def reducer(word, counts, writer):
            writer.count("words", 1)
            writer.emit(word, sum(counts))
        """,
    )
    user.put(f"{user.own}/in", b"a b a\n")
    done = user.shell(f"""
        pydoop script -D suffix=! -t , wc.py {user.own}/in {user.own}/1
        pydoop script -D suffix=- -t '' --num-reducers 0 wc.py {user.own}/in {user.own}/2
    """)
    assert "words=2" in done.stderr
    assert parts(user, f"{user.own}/1") == {"part-r-00000": "a!,2\nb!,1\n"}
    assert parts(user, f"{user.own}/2") == {"part-m-00000": "a-1\nb-1\na-1\n"}


def test_pydoop_submit_through_a_sequence_file_and_avro(user):
    user.job(
        """
        class Lengths(Mapper):
            def map(self, context):
                context.emit(context.value, len(context.value))
        class Records(Mapper):
            def map(self, context):
                context.emit("", {"word": context.key, "length": int(context.value)})
        class Fields(Mapper):
            def map(self, context):
                context.emit(context.value["word"], context.value["length"] + 1)

        def entry(mapper):
            return lambda: pipes.run_task(pipes.Factory(mapper))

        lengths, records, fields = map(entry, (Lengths, Records, Fields))
        """,
        "steps.py",
    )
    user.put(f"{user.own}/0", b"whale\n")
    fields = '[{"name": "word", "type": "string"}, {"name": "length", "type": "int"}]'
    user.shell(f"""
        step() {{
            pydoop submit --upload-file-to-cache steps.py --num-reducers 0 --entry-point $1 \\
                steps {user.own}/$2 {user.own}/$3 "${{@:4}}"
        }}
        lib=org.apache.hadoop.mapreduce.lib
        schema='{{"type": "record", "name": "Word", "fields": {fields}}}'
        step lengths 0 1 --output-format $lib.output.SequenceFileOutputFormat
        step records 1 2 --input-format $lib.input.SequenceFileInputFormat --avro-output v \\
            -D "pydoop.mapreduce.avro.value.output.schema=$schema"
        step fields 2 3 --avro-input v
    """)
    assert user.read(f"{user.own}/2/part-m-00000.avro").startswith(b"Obj")
    assert parts(user, f"{user.own}/3") == {"part-m-00000": "whale\t6\n"}


def test_pydoop_submit_with_a_folder_of_jars_and_no_entry_point(user):
    user.job("""
        class Lengths(Mapper):
            def map(self, context):
                context.emit(context.value, len(context.value))

        pipes.run_task(pipes.Factory(Lengths))
    """)
    user.put(f"{user.own}/in", b"whale\n")
    user.write("lib/notes.txt", "no jar")
    zipfile.ZipFile(user.folder / "lib/empty.jar", "w").close()
    user.put(f"{user.own}/lib/empty.jar", (user.folder / "lib/empty.jar").read_bytes())
    submit = "pydoop submit --upload-file-to-cache job.py --num-reducers 0"
    submit += f" job {user.own}/in {user.own}/out --libjars"
    twins = user.shell(f"{submit} 'lib/*,{user.own}/lib/*'", check=False)
    assert "would both be empty.jar" in failure_of(twins)
    assert "Left out nowhere/*" in user.shell(f"{submit} 'lib/*,nowhere/*'").stderr
    assert parts(user, f"{user.own}/out") == {"part-m-00000": "whale\t5\n"}
