"""The commands that handouts use."""

import re

import pytest

from tests.support import finish, wait_until

JAVA = """
public class Hello {
  public static void main(String[] arguments) {
    System.out.println(new org.apache.hadoop.io.Text("hello"));
  }
}
"""


def test_a_handouts_first_session(newcomer):
    newcomer.write("Hello.java", JAVA)
    done = newcomer.shell("""
        "$HADOOP_HOME"/sbin/start-dfs.sh
        echo kept | hdfs dfs -put - file
        hdfs namenode -format
        hdfs dfs -cat file
        hdfs fsck file -files -blocks | grep -o 'is HEALTHY'
        hdfs dfsadmin -report | grep 'Live datanodes'
        hdfs getconf -confKey dfs.replication
        hdfs dfsadmin -safemode enter; sleep 1; hdfs dfsadmin -safemode get
        hdfs dfsadmin -safemode leave
        hadoop com.sun.tools.javac.Main Hello.java
        HADOOP_CLASSPATH=. hadoop Hello
        stop-dfs.sh
    """)
    on, off = "Safe mode is ON", "Safe mode is OFF"
    expected = ["kept", "is HEALTHY", "Live datanodes (1):", "1", on, on, off, "hello"]
    assert done.stdout.splitlines() == expected
    assert "not needed" in done.stderr
    assert not newcomer.sandbox.serving("hdfs")


def test_after_start_yarn_a_job_runs_there(user):
    user.put(f"{user.own}/in", b"a\n")
    done = user.shell(f"""
        start-yarn.sh
        mapred streaming -input {user.own}/in -output {user.own}/out -mapper cat -reducer cat
        mapred job -list
    """)
    application = re.search(r"application_\d+_\d+", done.stderr)[0]
    assert user.read(f"{user.own}/out/part-00000") == b"a\t\n"
    assert "Total jobs" in done.stdout
    user.shell(f"""
        yarn application -list -appStates ALL | grep {application}
        for try in $(seq 9); do
            yarn logs -applicationId {application} >log && break; sleep 3
        done
        grep -q LogType log
        stop-yarn.sh
    """)
    assert not user.sandbox.serving("yarn")


SESSION = """
    exec 2>&1; set +e; rm -rf got
    fs() { hadoop fs "$@"; echo "status $?"; }
    fs -mkdir $own; fs -put é.txt $own/a; fs -put é.txt $own/a; fs -cat $own/none
    printf 'x\\0y' | fs -appendToFile - $own/a; fs -cat $own/a; fs -count $own; fs -test -d $own/a
    fs -get $own/a got; cat got; fs -nope | head -1
    for verb in cat ls; do hadoop fs -$verb $own/a >/dev/full; echo $?; done
    hadoop fs -test -e $own/a >&-; echo $?
    printf '1\\n2\\n' | while read n; do fs -touchz $own/$n; done; fs -ls -C $own; fs -rm -r $own
"""


def test_the_warm_shell_prints_and_ends_as_one_in_its_own_jvm(user):
    user.write("é.txt", "line\n")
    script = f"own={user.own}\n{SESSION}"
    warm = user.shell(script).stdout
    assert "line\nx\0ystatus 0" in warm and f"{user.own}/2\n" in warm and "status 1" in warm
    assert warm == user.shell(f"export HADOOP_CLIENT_OPTS=-Xmx256m\n{script}").stdout


def test_a_slow_reader_holds_up_no_other_command(user):
    user.put(f"{user.own}/large", b"line\n" * 4_000_000)
    script = f"""
        hadoop fs -cat {user.own}/large | (read first; hadoop fs -ls -C {user.own}; wc -l)
    """
    assert user.shell(script).stdout == f"{user.own}/large\n3999999\n"


def test_an_interrupted_put_leaves_nothing(user):
    user.shell(f"hadoop fs -mkdir {user.own}")
    hadoop = user.home / "bin/hadoop"
    putting = user.start("fs", "-put", "-", f"{user.own}/half", command=[hadoop])
    wait_until(lambda: user.names(user.own))
    putting.terminate()
    wait_until(lambda: not user.names(user.own))
    assert finish(putting).returncode


def test_hadoops_variables_are_honoured(user):
    user.write("Shows.java", SHOWS)
    done = user.shell(f"""
        hadoop fs -mkdir /{user.own}; hadoop fs -chmod 700 /{user.own}
        HADOOP_USER_NAME=alice hadoop fs -touchz /{user.own}/a && exit 1
        HADOOP_USER_NAME=alice mapred streaming -input a -output b && exit 1
        javac Shows.java
        HADOOP_OPTS="-Dsaid='a b'" HADOOP_HEAPSIZE=64 HADOOP_CLASSPATH=. hadoop Shows
        echo a | hadoop fs -put - /{user.own}/in
        echo 'cat >/dev/null; echo $HADOOP_HOME $HADOOP_CONF_DIR' > shows.sh
        mapred streaming -input /{user.own}/in -output /{user.own}/out -mapper ./shows.sh
        hadoop fs -cat '/{user.own}/out/part*'
    """)
    assert "Permission denied: user=alice" in done.stderr and "unset HADOOP_USER" in done.stderr
    homes = f"{user.home} {user.home}/conf"
    assert done.stdout == f"a b true {homes}\n{homes}\t\n"


SHOWS = """
public class Shows {
  public static void main(String[] args) {
    boolean isSmall = Runtime.getRuntime().maxMemory() <= 64 << 20;
    String homes = System.getenv("HADOOP_HOME") + " " + System.getenv("HADOOP_CONF_DIR");
    System.out.println(System.getProperty("said") + " " + isSmall + " " + homes);
  }
}
"""


def test_hadoops_other_commands_run_or_are_refused_by_name(user):
    done = user.shell(f"""
        hadoop fs -mkdir /{user.own}; hdfs dfsadmin -allowSnapshot /{user.own}
        hadoop fs -createSnapshot /{user.own} one; echo a | hadoop fs -put - /{user.own}/new
        hdfs lsSnapshottableDir; hdfs snapshotDiff /{user.own} one .
        hadoop distcp /{user.own}/new /{user.own}/copy
        echo copied $(hadoop fs -cat /{user.own}/copy)
        hdfs oiv -p XML -i $(ls $HADOOP_HOME/hdfs/name/current/fsimage_* | grep -v md5 | tail -1)
        mapred job -list; stop-yarn.sh
        hdfs zkfc || hadoop archive || hadoop snapshotDiff || true
    """)
    for printed in (f" /{user.own}\n", "+\t./new", "copied a\n", "<fsimage>", "Total jobs:"):
        assert printed in done.stdout
    for said in ("`hdfs zkfc` is not available", "`hadoop archive` is not", "run `hdfs snapshot"):
        assert said in done.stderr


def test_an_empty_core_site_means_standalone_mode(newcomer):
    newcomer.write("here.txt", "local\n")
    done = newcomer.shell("""
        echo '<configuration></configuration>' > "$HADOOP_HOME/etc/hadoop/core-site.xml"
        hadoop fs -cat here.txt
    """)
    assert done.stdout == newcomer.shell("hadoop fs -cat here.txt").stdout == "local\n"


@pytest.mark.parametrize("more", ["", "-D stream.num.map.output.key.fields=2"])
def test_python_2_under_a_bare_python_is_told_of_python2(user, more):
    user.write("old.py", "print 'a'\n")
    user.put(f"{user.own}/in", b"a\n")
    command = f"mapred streaming {more} -input {user.own}/in -output {user.own}/out -file old.py"
    assert (
        "`python2 SCRIPT`" in user.shell(f"{command} -mapper 'python old.py'", check=False).stderr
    )


def test_a_script_may_fork_after_pandas_has_read_hdfs(user):
    user.put(f"/{user.own}.csv", b"a\n1\n")
    user.write(
        "forks.py",
        "import multiprocessing, os, pandas\n"
        f"rows = len(pandas.read_csv('hdfs:///{user.own}.csv'))\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    print(pool.map(abs, [-rows]), os.environ.get('PYTHONPATH'))\n",
    )
    assert user.shell("unset PYTHONPATH; timeout 60 pydoop-python forks.py").stdout == "[1] None\n"


def test_a_file_is_read_whole_and_quietly_after_it_changes_and_by_another_user(user):
    """The clients read a block's file themselves, and remember where it was."""
    file = f"/{user.own}/changing"
    counts = []
    for change in ("-put - ", "-appendToFile - ", "-truncate -w 6 "):
        user.shell(f"echo a b | hadoop fs {change} {file}")
        counts.append(user.invoke("submit", "--job", "wordcount", "--input", f"hdfs:{file}").stdout)
    assert counts == ["a\t1\nb\t1\n", "a\t2\nb\t2\n", "a\t2\nb\t1\n"]
    done = user.shell(f"HADOOP_USER_NAME=alice hadoop fs -cat {file}")
    assert done.stdout == "a b\na " and "Exception" not in done.stderr
