"""The commands that handouts use."""

import re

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
