"""A secured Hadoop cluster: two masters and two workers, each in namespaces of its own.

The fixture starts this file in fresh network, mount and PID namespaces, so no packet can leave
and nothing outlives it. Workers see neither the checkout, the virtual environment nor the cache.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from hdfs_tools.places import cache_dir
from hdfs_tools.toolchain.tools import jdk
from tests.cluster.site_files import HOSTS, JOURNALS, MASTERS, WORKERS
from tests.support import CHECKOUT

# A daemon that is killed comes back, as under an init system.
TOOLS = """
daemon() { (while :; do hadoop $1 >>logs/$NODE-${1##*.} 2>&1 || sleep 5; done) & }
await() { until (: </dev/tcp/$1/$2) 2>/dev/null; do sleep 0.2; done; }
"""
NAME_NODE = "hdfs.server.namenode.NameNode"
RESOURCE_MANAGER = "yarn.server.resourcemanager.ResourceManager"


def environment(root, node):
    return {
        "PATH": f"{root}/bin:{sys.base_prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        "JAVA_HOME": str(jdk()),
        "HADOOP_CONF_DIR": str(root / "conf"),
        "KRB5_KDC_PROFILE": str(root / "krb5.conf"),
        "NODE": node,
    }


def daemons_of(node):
    script = "daemon hdfs.qjournal.server.JournalNode\n" * (node in JOURNALS)
    if node in WORKERS:
        return f"""{script}
            await master2 8020; daemon hdfs.server.datanode.DataNode
            await master2 8031; daemon yarn.server.nodemanager.NodeManager
        """
    return f"""{script}
        daemon {RESOURCE_MANAGER}
        (until [ -e formatted ]; do sleep 0.2; done; daemon {NAME_NODE}) &
    """


def start_node(root, name):
    hidden = [CHECKOUT, Path(sys.prefix), cache_dir()]
    script = f"""{TOOLS}
        hostname {name}; ip link set lo up
        for folder in {shlex.join(map(str, hidden))}; do
            [ ! -d "$folder" ] || mount -t tmpfs nothing "$folder"
        done
        echo; read linked
        ip address add {HOSTS[name]}/24 dev eth0; ip link set eth0 up
        {daemons_of(name)}
        wait; sleep infinity
    """
    unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    node = subprocess.Popen(
        [*unshare, "bash", "-ec", script, name],
        cwd=root,
        env=environment(root, name),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    node.stdout.readline()
    return node


def main(root):
    def shell(script):
        env = environment(root, "master") | {"KRB5CCNAME": str(root / "kdc/admin")}
        with (root / "logs/start").open("a") as log:
            command = ["bash", "-ec", TOOLS + script]
            subprocess.run(command, cwd=root, env=env, stdout=log, stderr=log, check=True)

    principals = [f"{service}/{host}" for service in ("hadoop", "HTTP") for host in HOSTS]
    shell(f"""
        hostname master; ip link set lo up
        mount --bind hosts /etc/hosts; mount --bind krb5.conf /etc/krb5.conf
        ip link add lan type bridge; ip address add {HOSTS["master"]}/24 dev lan; ip link set lan up
        kdb5_util create -s -P test
        for name in {" ".join(principals)} s1234 homeless; do
            echo "addprinc -randkey $name"; echo "ktadd -k kdc/keytab $name"
        done | kadmin.local
        krb5kdc; await master 88; kinit -kt kdc/keytab hadoop/master
        {daemons_of("master")}
    """)
    for name in list(HOSTS)[1:]:
        node = start_node(root, name)
        shell(f"""
            ip link add {name} type veth peer name eth0 netns {node.pid}
            ip link set {name} master lan up
        """)
        node.stdin.write(b"\n")
        node.stdin.close()
    shell(f"""
        for host in {" ".join(JOURNALS)}; do await $host 8485; done
        hadoop {NAME_NODE} -format
        mkdir -p data/master2; cp -r data/master/dfs data/master2; touch formatted
        for host in {" ".join(MASTERS)}; do await $host 8033; done
        hadoop rmadmin -transitionToActive --forceactive master2
        for host in {" ".join(MASTERS)}; do await $host 8020; done
        hadoop haadmin -ns course -transitionToActive --forceactive master2
        hadoop fs -mkdir -p /tmp/logs /tmp/hadoop-yarn/staging/history /user/student
        hadoop fs -chmod -R 1777 /tmp &
        hadoop fs -chmod 755 / /user &
        hadoop fs -chown student /user/student &
        wait
        for host in {" ".join(WORKERS)}; do
            until grep -q "Registered with ResourceManager" logs/$host-NodeManager &&
                grep -q "Successfully sent block report" logs/$host-DataNode; do sleep 0.2; done
        done
    """)
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
