"""What follows the install in Apache's guide, and the other parts of an ordinary Hadoop."""

import os
import re
import sys
from collections import Counter
from fractions import Fraction

import pytest

from tests.support import User, failure_of, needs_spark, needs_user_namespaces

EXAMPLES = "share/hadoop/mapreduce/hadoop-mapreduce-examples-3.5.0.jar"
GUIDE = f"""
    ip link set lo up; eval "$(pydoop-jobs env --standalone)"; cd $HADOOP_HOME
    site() {{
        property="<property><name>$2</name><value>$3</value></property>"
        echo "<configuration>$property</configuration>" >etc/hadoop/$1-site.xml
    }}
    fetch() {{ python -c "import urllib.request as r; print(r.urlopen('$1').status)"; }}
    mkdir input; cp etc/hadoop/*.xml input
    bin/hadoop jar {EXAMPLES} grep input output 'dfs[a-z.]+'
    cat output/*; rm -r output
    site core fs.defaultFS hdfs://localhost:9000; site hdfs dfs.namenode.name.dir /no/such
    bin/hdfs namenode -format; sbin/start-dfs.sh; fetch http://localhost:9870/
    bin/hdfs dfs -mkdir -p /user/root; bin/hdfs dfs -mkdir input
    bin/hdfs dfs -put etc/hadoop/*.xml input
    site mapred mapreduce.framework.name yarn; site yarn yarn.scheduler.maximum-allocation-mb 4096
    sbin/start-yarn.sh; fetch http://localhost:8088/
    bin/hadoop jar {EXAMPLES} grep input output 'dfs[a-z.]+'
    bin/hdfs dfs -get output output; cat output/*
    mapred --daemon start historyserver; fetch http://localhost:19888/
    jps | cut -d' ' -f2 | grep -v Jps | xargs
    grep -c 4096 conf/yarn-site.xml; grep -c no/such etc/hadoop/hdfs-site.xml
    sbin/stop-yarn.sh; sbin/stop-dfs.sh; jps | grep -vc Jps || true
"""


@needs_user_namespaces
def test_the_single_node_guide_on_the_usual_ports(tmp_path):
    user = User(tmp_path / "home", tmp_path)
    user.prefix = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    user.env["PATH"] += ":/usr/sbin"
    done = user.invoke("-ec", GUIDE, command=["bash"])
    daemons = "NameNode DataNode ResourceManager NodeManager JobHistoryServer"
    assert done.stdout.splitlines() == [
        *["1\tdfs.replication", "200", "200", "1\tdfs.namenode.name.dir", "200", daemons],
        *["1", "1", "0"],
    ]
    assert "application_" in done.stderr and "itself: dfs.namenode.name.dir" in done.stderr
    for address in ("hdfs://localhost:9000", "http://localhost:9870", "http://localhost:19888"):
        assert address in done.stderr


def test_the_usual_addresses_mean_ones_own_sandbox_on_any_port(user):
    done = user.shell(f"""
        own=user/$(id -un)/{user.own}
        echo a b a | hdfs dfs -put - hdfs://localhost:9000/$own/in
        mapred streaming -input hdfs://localhost:8020/$own/in -output \\
            hdfs://127.0.0.1:9000/$own/1 -fs hdfs://localhost:9000 -mapper cat
        hadoop jar /opt/hadoop-mapreduce-examples-2.7.3.jar wordcount \\
            hdfs://localhost:9000/$own/1 hdfs://localhost/$own/2
        pydoop-jobs show hdfs://localhost:9000/$own/2
    """)
    assert ":9000" not in user.sandbox.address()
    assert done.stdout == "a\t2\nb\t1\n"


def halton(number, base):
    return Fraction(number % base + halton(number // base, base), base) if number else 0


def test_the_examples(user):
    user.write("in/1", text := "to be, or not\tto be\nTo  bee\n")
    done = user.shell(f"""
        eval "$(pydoop-jobs env --standalone)"
        example() {{ hadoop jar $HADOOP_HOME/{EXAMPLES} "$@"; }}
        example wordcount in words; example grep in found '(b|n)\\w+' 1
        example pi 3 50; ls -A
    """)
    counts = sorted(Counter(text.split()).items())
    words = "".join(f"{word}\t{count}\n" for word, count in counts)
    assert (user.folder / "words/part-r-00000").read_text() == words
    assert (user.folder / "found/part-r-00000").read_text() == "3\tb\n1\tn\n"
    points = [(halton(n, 2) * 2 - 1, halton(n, 3) * 2 - 1) for n in range(1, 151)]
    estimate = re.search(r"Estimated value of Pi is (\d\.\d{20})\n", done.stdout)[1]
    assert float(estimate) == pytest.approx(4 * sum(x * x + y * y <= 1 for x, y in points) / 150)
    assert done.stdout.endswith("\nfound\nin\nwords\n")
    refused = user.shell(f"hadoop jar $HADOOP_HOME/{EXAMPLES} terasort a b", check=False)
    assert "no example terasort" in failure_of(refused)


def test_standalone_scripts_work_in_the_current_folder(user):
    user.write("in/1.txt", "a\nb\n")
    user.write("stop.txt", "a\n")
    user.write("map.sh", "grep -vf stop.txt\r\necho $map_input_file | tee seen\r\n")
    user.write("far/keep.txt", "b\n")
    done = user.shell("""
        eval "$(pydoop-jobs env --standalone)"
        mapred streaming -input in -output new/out -mapper map.sh
        ls -A new/out; hadoop fs -cat new/out/part-00000; cat seen
        mapred streaming -input in -output 2 -file far/keep.txt \
            -mapper 'grep -f keep.txt -f stop.txt'
        cat 2/*
    """)
    file = f"file:{user.folder}/in/1.txt"
    assert done.stdout == f"_SUCCESS\npart-00000\nb\t\n{file}\t\n{file}\na\t\nb\t\n"


@pytest.mark.parametrize(
    "paths",
    ["-D fs.defaultFS=file:/// -input in -output out", "-input in -output file://$PWD/out"],
)
def test_local_paths_need_no_standalone_mode(user, paths):
    user.write("in", "b\na\n")
    user.shell(command := f"mapred streaming {paths} -mapper cat")
    assert "exists: remove it with `rm -r" in failure_of(user.shell(command, check=False))
    assert (user.folder / "out/part-00000").read_text() == "a\t\nb\t\n"


def test_javac_finds_the_jars_where_handouts_say(user):
    user.write("A.java", "class A extends org.apache.hadoop.mapreduce.Mapper {}")
    user.shell("""
        share=$HADOOP_HOME/share/hadoop
        $JAVA_HOME/bin/javac -cp "$share/common/*:$share/common/lib/*:$share/mapreduce/*" A.java
        ls $share/hdfs/hadoop-hdfs-3* $share/yarn/hadoop-yarn-api*; rm A.class; javac A.java
        HADOOP_CONF_DIR=$HADOOP_HOME/etc/hadoop hdfs dfs -ls /
    """)
    assert (user.folder / "A.class").exists()


def test_a_script_that_asks_for_python_2(user):
    user.write("map.py", "#!/usr/bin/env python2\nprint 7 / 2, raw_input()\n")
    text = user.write("in", "a\n")
    assert user.result("--mapper", "map.py", "--input", text) == "3 a\n"
    done = user.shell(f"""
        python2 map.py <in
        mapred streaming -input in -output {user.own} -mapper 'python2 map.py'
        hdfs dfs -cat '{user.own}/*'
    """)
    assert done.stdout == "3 a\n3 a\t\n"


def test_xml_is_cut_at_an_end_tag(user):
    user.put(f"{user.own}/in", b"<page>a b</page><page>c</page>")
    user.shell(f"""
        mapred streaming -D 'textinputformat.record.delimiter=</page>' -mapper cat \\
            -input {user.own}/in -output {user.own}/out
    """)
    assert user.read(f"{user.own}/out/part-00000") == b"<page>a b\t\n<page>c\t\n"


SPARK = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("{}").config("spark.executor.instances", 1).getOrCreate()
print(*spark.sparkContext.textFile(path).collect(), sep="\\n")
"""
CLIENTS = {
    "pyarrow": "from pyarrow.fs import HadoopFileSystem\nfiles = HadoopFileSystem('default')\n"
    "print(files.open_input_stream(path).read().decode(), end='')",
    "pandas": "import pandas; print(pandas.read_csv(f'hdfs://{path}').to_csv(index=False), end='')",
    "fsspec": "import fsspec; print(fsspec.filesystem('hdfs').cat(path).decode(), end='')",
    "hdfs": "import hdfs\nwith hdfs.InsecureClient(pages).read(path) as file:\n"
    "    print(file.read().decode(), end='')",
    "pydoop": "import pydoop.hdfs; print(pydoop.hdfs.load(path).decode(), end='')",
    "pyspark on local": SPARK.format("local[1]"),
    "pyspark on yarn": SPARK.format("yarn"),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_hdfs_from_python(user, client):
    if "pyspark" in client and needs_spark.args[0]:
        pytest.skip("PySpark is not installed")
    user.put(user.own, b"a,b\n1,2\n")
    user.write("read.py", f"import sys\npath, pages = sys.argv[1:]\n{CLIENTS[client]}")
    user.env |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    done = user.shell(f"""
        {"start-yarn.sh" if "yarn" in client else "start-dfs.sh"}
        pages=http://$(hdfs getconf -confKey dfs.namenode.http-address)
        pydoop-python read.py {user.hdfs.absolute(user.own)} $pages
        stop-yarn.sh
    """)
    assert done.stdout == "a,b\n1,2\n"


def test_a_pseudo_terminal_with_no_size_gets_plain_lines(user):
    ours, theirs = os.openpty()
    user.invoke("-c", f"pydoop-jobs submit --job index 2>{os.ttyname(theirs)}", command=["sh"])
    logged = os.read(ours, 1 << 16)
    assert b"Result: " in logged and b"\033" not in logged
