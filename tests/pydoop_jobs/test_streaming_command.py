"""`mapred streaming`. The expected parts are those that Apache's own Streaming wrote.

Where APACHE_STREAMING_JAR names its jar, each case is run on it again.
"""

import gzip
import os
import shlex
import sys

import pytest

from tests.hdfs_tools.test_upload import zipped
from tests.support import failure_of

LIB = "org.apache.hadoop.mapred.lib"
COMPARATOR = f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
OLD_COMPARATOR = f"-D mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
ORDER = "mapreduce.partition.keycomparator.options"
CAT = "-mapper cat -reducer cat"
FILES = {
    "sum.py": """#!/usr/bin/env python3
import itertools, sys
pairs = (line.rstrip("\\n").split("\\t") for line in sys.stdin)
for key, group in itertools.groupby(pairs, lambda pair: pair[0]):
    print(key, sum(int(pair[1]) for pair in group), sep="\\t")
""",
    "second.py": "import sys\nfor line in sys.stdin: print(line[:-1].split(',')[1], 1, sep='\\t')",
    "look.sh": "cat >/dev/null; echo $GREETING $my_setting ${map_input_file##*/} $(cat w z/in.txt)",
    "word.txt": "word\n",
    "some.zip": zipped({"in.txt": "zipped\n"}),
}
CASES = {
    "text order": (
        "a\t1\nb\t1\na\t10\nb\t10\na\t2\n",
        f"{COMPARATOR} -D {ORDER}=-k1,1 -files sum.py -mapper cat -reducer sum.py",
        ["a\t13\nb\t11\n"],
    ),
    "numbers, falling": (
        "9\tx\n100\ty\n25\tz\n3000\tw\n",
        f"{OLD_COMPARATOR} -D mapred.text.key.comparator.options=-k1,1nr {CAT}",
        ["3000\tw\n100\ty\n25\tz\n9\tx\n"],
    ),
    "secondary sort": (
        "2020\t5\n2020\t30\n2021\t7\n2020\t12\n",
        f"{COMPARATOR} -D '{ORDER}=-k1,1 -k2,2nr' -D stream.num.map.output.key.fields=2 "
        f"-D mapred.text.key.partitioner.options=-k1,1 -D mapred.reduce.tasks=2 {CAT} "
        f"-partitioner {LIB}.KeyFieldBasedPartitioner",
        ["2020\t30\t\n2020\t12\t\n2020\t5\t\n", "2021\t7\t\n"],
    ),
    "another separator": (
        "a,1\nb,1\na,2\nb,2\na,3\n",
        "-D stream.map.output.field.separator=, -mapper cat -reducer sort -numReduceTasks 3",
        ["b\t1\nb\t2\n", "", "a\t1\na\t2\na\t3\n"],
    ),
    "CRLF and a BOM": (
        "\ufeffx,north\r\nz,north\n",
        "-file second.py -file sum.py -mapper 'python3 second.py' -combiner sum.py -reducer sum.py",
        ["north\t2\n"],
    ),
    "aggregate, lazily": (
        "LongValueSum:a\t2\nLongValueSum:a\t3\n",
        "-mapper cat -reducer aggregate -numReduceTasks 3 -lazyOutput",
        {"part-00000": "a\t5\n"},
    ),
    "a mapper for each line": (
        "b\na\n",
        f"-inputformat {LIB}.NLineInputFormat -mapper cat -reducer NONE",
        ["2\ta\n", "0\tb\n"],
    ),
    "Java's mapper": (
        "b\tx\na\ty\n",
        f"-inputformat KeyValueTextInputFormat -mapper {LIB}.IdentityMapper -reducer 'cut -c 1'",
        ["a\t\nb\t\n"],
    ),
    "no reducer named": (
        "b\na b\n",
        "-jobconf 'mapred.textoutputformat.separator=|' -mapper cat",
        ["a b|\nb|\n"],
    ),
    "the task's folder and environment": (
        "a\n",
        "-D my.setting=set -files look.sh,word.txt#w -archives some.zip#z -cmdenv GREETING=hello "
        "-mapper 'sh look.sh' -numReduceTasks 0",
        ["hello set input word zipped\t\n"],
    ),
    "a failure that is allowed": (
        "a\n",
        "-D stream.non.zero.exit.is.failure=false -mapper 'grep b'",
        [""],
    ),
}


def parts(user, folder):
    names = [name for name in user.names(folder) if name.startswith("part")]
    return {name: user.read(f"{folder}/{name}").decode() for name in names}


@pytest.mark.parametrize("case", CASES)
def test_the_parts_have_apaches_names_and_bytes(user, case):
    text, options, expected = CASES[case]
    if isinstance(expected, list):
        expected = {f"part-{number:05}": part for number, part in enumerate(expected)}
    for name, content in FILES.items():
        user.write(name, content)
    user.put(f"{user.own}/input", text.encode())
    commands = ["mapred streaming"]
    if jar := os.environ.get("APACHE_STREAMING_JAR"):
        commands += [f"hadoop jar {shlex.quote(jar)}"]
    for number, command in enumerate(commands):
        user.shell(f"{command} {options} -input {user.own}/input -output {user.own}/{number}")
        assert parts(user, f"{user.own}/{number}") == expected, command


def test_compressed_and_sequence_files_by_any_name_of_the_jar(user):
    user.put(f"{user.own}/in [1].gz", gzip.compress(b"b\t1\na\t2\n"))
    user.shell(f"""
        hadoop jar /usr/lib/hadoop/hadoop-streaming-2.7.3.jar {CAT} -input '{user.own}/*' \\
            -output {user.own}/1 -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat
        $HADOOP_HOME/bin/hadoop jar $HADOOP_HOME/share/hadoop/tools/lib/hadoop-streaming-*.jar \\
            -D mapred.output.compress=true \\
            -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec {CAT} \\
            -inputformat SequenceFileAsTextInputFormat -input {user.own}/1/part-00000 \\
            -output {user.own}/2
    """)
    assert user.read(f"{user.own}/1/part-00000").startswith(b"SEQ")
    assert gzip.decompress(user.read(f"{user.own}/2/part-00000.gz")) == b"a\t2\nb\t1\n"
    assert user.invoke("show", f"{user.own}/1").stdout == "a\t2\nb\t1\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-io typedbytes", "typedbytes is not supported"),
        ("-inputreader StreamXmlRecordReader", "-inputreader is not supported"),
        ("-partitioner no.Such", "there is no Java class no.Such"),
        ("-reducer missing.py", "missing.py: no such script"),
        ("-reducer 'python3 missing.py'", "missing.py: no such script"),
        ("\N{EN DASH}files x", "type - and quotation marks again"),
        ("-fs hdfs://other.invalid:8020", "names another file system"),
    ],
)
def test_what_cannot_be_done_is_named(user, options, message):
    user.put(f"{user.own}/input", b"a\n")
    command = f"mapred streaming -mapper cat {options} -input {user.own} -output {user.own}/out"
    assert message in failure_of(user.shell(command, check=False))
    assert user.names(user.own) == ["input"]


def test_utf16_is_refused(user):
    user.put(f"{user.own}/wide.txt", "a cat\r\n".encode("utf-16"))
    command = f"mapred streaming {CAT} -input {user.own} -output {user.own}/out"
    message = failure_of(user.shell(command, check=False))
    assert "is UTF-16" in message and "wide.txt" in message


def test_many_equal_lines_in_several_files_and_their_counters(user):
    for name in "123":
        user.put(f"{user.own}/in/{name}", b"a\tb\n" * 20_001)
    user.shell(f"mapred streaming {CAT} -input {user.own}/in -output {user.own}/out")
    assert parts(user, f"{user.own}/out") == {"part-00000": "a\tb\n" * 60_003}
    report = user.invoke("report", f"{user.own}/out").stdout
    for name in ("Bytes Read = 240,012", "Bytes Written = 240,012", "input records = 60,003"):
        assert name in report
    assert "0 map tasks" not in report


def test_a_failing_script_has_its_own_path_and_its_input(user):
    user.write("code/reduce.py", "import sys\nfor line in sys.stdin:\n    int(line)\n")
    user.put(user.own, b"first\n")
    options = f"-file code/reduce.py -mapper cat -reducer reduce.py -output {user.own}-out"
    message = failure_of(user.shell(f"mapred streaming -input {user.own} {options}", check=False))
    assert f'File "{user.folder}/code/reduce.py", line 3' in message
    assert "'first\\t'" in message


def test_python3_is_the_callers(user):
    (python := user.folder / user.write("bin/python3", "#!/bin/sh\necho theirs\n")).chmod(0o755)
    user.write("map.py", "")
    user.put(user.own, b"a\n")
    user.shell(f"""
        PATH={python.parent}:$PATH
        mapred streaming -input {user.own} -output {user.own}-out -mapper 'python3 map.py'
    """)
    assert user.read(f"{user.own}-out/part-00000") == b"theirs\t\n"


def test_the_settings_mean_the_same_under_submit(user):
    job = ["--mapper", "cat", "--input", user.write("in", "9\tx\n100\ty\n9\tx\n"), "--set"]
    job += [COMPARATOR.split()[1], f"{ORDER}=-k1,1nr"]
    assert user.result(*job, "--reducer", "cat") == "100\ty\n9\tx\n9\tx\n"
    assert user.result(*job, "--grouped") == "reducer 0\t100\t['y']\nreducer 0\t9\t['x', 'x']\n"
    assert "need a JVM" in user.refusal("trace", *job)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="mrjob needs distutils")
def test_mrjob(user):
    user.write("stop.txt", "the\n")
    user.write("in.txt", "b the a b\nc b a\n")
    user.write(
        "job.py",
        """if True:
        from mrjob.job import MRJob
        from mrjob.step import MRStep

        class Ranks(MRJob):
            FILES, SORT_VALUES = ["stop.txt"], True

            def words(self, _, line):
                self.increment_counter("Lines", "read")
                stop = open("stop.txt").read().split()
                yield from ((word, 1) for word in line.split() if word not in stop)

            def add(self, word, counts):
                yield word, sum(counts)

            def together(self, word, count):
                yield "all", [count, word]

            def rank(self, key, pairs):
                yield key, [word for _, word in pairs]

            def steps(self):
                return [MRStep(mapper=self.words, combiner=self.add, reducer=self.add),
                        MRStep(mapper=self.together, reducer=self.rank)]

        if __name__ == "__main__":
            Ranks.run()
        """,
    )
    done = user.shell("python job.py -r hadoop in.txt")
    assert done.stdout == '"all"\t["c", "a", "b"]\n'
    assert "read=2" in done.stderr
