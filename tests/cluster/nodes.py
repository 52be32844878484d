"""A stock Hadoop cluster: a master and two workers, each in namespaces of its own.

The fixture starts this file in fresh network, mount and PID namespaces, so no packet can leave
and nothing outlives it. Workers see neither the checkout, the virtual environment nor the cache.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from hdfs_tools.places import cache_dir
from hdfs_tools.sandbox.settings import OPEN_JAVA_LANG, write_xml
from hdfs_tools.toolchain import hadoop, pinning
from hdfs_tools.toolchain.tools import jdk
from tests.support import CHECKOUT

HOSTS = {"master": "10.77.0.1", "worker1": "10.77.0.2", "worker2": "10.77.0.3"}
VERSION = os.environ.get("TEST_HADOOP_VERSION", hadoop.VERSION)
HADOOP = """\
#!/bin/sh
class=$1; shift
case $class in
    fs) class=org.apache.hadoop.fs.FsShell;;
    jar) class=org.apache.hadoop.util.RunJar;;
    classpath) class=org.apache.hadoop.util.Classpath;;
    yarn) class=org.apache.hadoop.yarn.client.cli.ApplicationCLI;;
    *) class=org.apache.hadoop.$class;;
esac
exec {java} $HADOOP_OPTS -cp "$HADOOP_CONF_DIR:{root}/web:{root}/lib/*" $class "$@"
"""


def install(root):
    """As an administrator would: jars, a `hadoop` command and one configuration for all."""
    for name in ("lib", "web"):
        build = hadoop.build() if VERSION == hadoop.VERSION else pinning.resolved(VERSION)
        shutil.copytree(build.ensure() / name, root / name)
    for name in ("bin", "conf", "logs"):
        (root / name).mkdir()
    java = f"{hadoop.java()} {OPEN_JAVA_LANG} -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    (root / "bin/hadoop").write_text(HADOOP.format(java=java, root=root))
    (root / "bin/hadoop").chmod(0o755)
    names = {"localhost": "127.0.0.1", **HOSTS}
    (root / "hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    shutil.copy(CHECKOUT / "hdfs_tools/sandbox/log4j.properties", root / "conf")
    files = {
        "core-site": {
            "fs.defaultFS": "hdfs://master:8020",
            "hadoop.tmp.dir": f"{root}/data/${{node}}",
            "ipc.client.connect.max.retries": 1,
            "ipc.client.connect.timeout": 2000,
            "ipc.client.connect.max.retries.on.timeouts": 1,
            "ipc.client.rpc-timeout.ms": 10_000,
        },
        "hdfs-site": {
            "dfs.replication": 2,
            "dfs.heartbeat.interval": 1,
            "dfs.namenode.heartbeat.recheck-interval": 500,
            "dfs.client.socket-timeout": 5000,
        },
        "mapred-site": {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": f"{root}/lib/*",
            "mapreduce.job.queuename": "course",
            "mapreduce.jobhistory.address": "",
            "mapreduce.reduce.shuffle.connect.timeout": 5000,
            "mapreduce.job.reduce.slowstart.completedmaps": 1,
            "yarn.app.mapreduce.am.command-opts": f"-XX:TieredStopAtLevel=1 {OPEN_JAVA_LANG}",
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 200,
        },
        "yarn-site": {
            "yarn.resourcemanager.hostname": "master",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
            "yarn.node-attribute.fs-store.root-dir": (root / "data/attributes").as_uri(),
            "yarn.nm.liveness-monitor.expiry-interval-ms": 12_000,
            "yarn.am.liveness-monitor.expiry-interval-ms": 25_000,
            "yarn.client.nodemanager-connect.max-wait-ms": 2000,
            "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.log-dirs": "${hadoop.tmp.dir}/logs",
            "yarn.nodemanager.log.retain-seconds": 0,
            "yarn.nodemanager.resource.memory-mb": 6144,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
        },
        "capacity-scheduler": {
            "yarn.scheduler.capacity.root.queues": "course",
            "yarn.scheduler.capacity.root.course.capacity": 100,
            "yarn.scheduler.capacity.maximum-am-resource-percent": 0.5,
        },
    }
    for name, settings in files.items():
        write_xml(root / f"conf/{name}.xml", settings)


def environment(root, node):
    return {
        "PATH": f"{root}/bin:{sys.base_prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "JAVA_HOME": str(jdk()),
        "HADOOP_CONF_DIR": str(root / "conf"),
        "HADOOP_OPTS": f"-Dnode={node}",
    }


def start_worker(root, name):
    hidden = [CHECKOUT, Path(sys.prefix), cache_dir()]
    script = f"""
        hostname {name}; ip link set lo up
        for folder in {shlex.join(map(str, hidden))}; do
            [ ! -d "$folder" ] || mount -t tmpfs nothing "$folder"
        done
        echo; read linked
        ip address add {HOSTS[name]}/24 dev eth0; ip link set eth0 up
        hadoop hdfs.server.datanode.DataNode >logs/{name}-hdfs 2>&1 &
        hadoop yarn.server.nodemanager.NodeManager >logs/{name}-yarn 2>&1
    """
    unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    worker = subprocess.Popen(
        [*unshare, "bash", "-ec", script, name],
        cwd=root,
        env=environment(root, name),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    worker.stdout.readline()
    return worker


def main(root):
    def shell(script):
        env = environment(root, "master")
        subprocess.run(["bash", "-ec", script], cwd=root, env=env, check=True, timeout=120)

    shell(f"""
        hostname master; mount --bind hosts /etc/hosts; ip link set lo up
        ip link add lan type bridge; ip address add {HOSTS["master"]}/24 dev lan; ip link set lan up
        hadoop hdfs.server.namenode.NameNode -format >logs/format 2>&1
        hadoop hdfs.server.namenode.NameNode >logs/master-hdfs 2>&1 &
        hadoop yarn.server.resourcemanager.ResourceManager >logs/master-yarn 2>&1 &
        for port in 8020 8031; do until ss -ltn | grep -q :$port; do sleep 0.2; done; done
    """)
    for name in ("worker1", "worker2"):
        worker = start_worker(root, name)
        shell(f"""
            ip link add {name} type veth peer name eth0 netns {worker.pid}
            ip link set {name} master lan up
        """)
        worker.stdin.write(b"\n")
        worker.stdin.close()
    shell("""
        for port in 8020 8031; do
            until [ $(ss -Htn state established sport = :$port | wc -l) -ge 2 ]; do sleep 0.2; done
        done; sleep 2
    """)
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
