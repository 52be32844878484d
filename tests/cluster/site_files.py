"""The test cluster's files, as an administrator would write them."""

import os
import shutil
from pathlib import Path

from hdfs_tools.sandbox.settings import OPEN_JAVA_LANG, write_xml
from hdfs_tools.toolchain import hadoop, pinning, tools
from hdfs_tools.toolchain.tools import jdk
from tests.support import CHECKOUT

HERE = Path(__file__).parent
HOSTS = {"master": "10.77.0.1", "master2": "10.77.0.4"}
MASTERS, WORKERS = list(HOSTS), ["worker1", "worker2"]
HOSTS |= {"worker1": "10.77.0.2", "worker2": "10.77.0.3"}
JOURNALS = [*MASTERS, "worker1"]
VERSION = os.environ.get("TEST_HADOOP_VERSION", hadoop.VERSION)
S3_SECRET = "s3-secret-of-the-test"
IS_JAVA_8 = VERSION.startswith(("3.1.", "3.2."))  # They run on no other.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
QUICK += "" if IS_JAVA_8 else f" {OPEN_JAVA_LANG}"
KRB5 = """\
[libdefaults]
default_realm = TEST
rdns = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
TEST = {{
  kdc = master
  database_name = {root}/kdc/principals
  key_stash_file = {root}/kdc/stash
}}
"""
# It uses an old name, a variable and an included file, as real ones do.
CORE_SITE = """\
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>fs.default.name</name><value>hdfs://${service}</value></property>
  <property><name>service</name><value>course</value></property>
  <xi:include href="common.xml"/>
</configuration>
"""


def _common(root):
    return {
        "hadoop.tmp.dir": f"{root}/data/${{env.NODE}}",
        "hadoop.security.authentication": "kerberos",
        "hadoop.rpc.protection": "integrity",
        "hadoop.security.auth_to_local": "RULE:[1:$1](s1234)s/.*/student/\nDEFAULT",
        "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
        "fs.permissions.umask-mode": "027",
        "fs.trash.interval": 60,
        "fs.viewfs.mounttable.lab.link./user": "hdfs://course/user",
        "fs.viewfs.mounttable.lab.link./tmp": "hdfs://course/tmp",
        "fs.s3a.endpoint": f"http://{HOSTS['master']}:9000",
        "fs.s3a.endpoint.region": "us-east-1",
        "fs.s3a.path.style.access": "true",
        "fs.s3a.access.key": "test",
        "fs.s3a.secret.key": S3_SECRET,
        "fs.s3a.fast.upload.buffer": "array",
        "ipc.client.connect.max.retries": 1,
        "ipc.client.connect.timeout": 2000,
        "ipc.client.connect.max.retries.on.timeouts": 1,
        "ipc.client.rpc-timeout.ms": 20_000,
    }


def _hdfs(root):
    settings = {
        "dfs.nameservices": "course,another",  # Two names for one pair of NameNodes.
        "dfs.nameservice.id": "course",
        "dfs.internal.nameservices": "course",
        "dfs.namenode.shared.edits.dir": f"qjournal://{':8485;'.join(JOURNALS)}:8485/course",
        "dfs.journalnode.edits.dir": "${hadoop.tmp.dir}/journal",
        "dfs.journalnode.enable.sync": "false",
        "dfs.journalnode.kerberos.internal.spnego.principal": "HTTP/_HOST@TEST",
        "dfs.web.authentication.kerberos.principal": "HTTP/_HOST@TEST",
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
        "ignore.secure.ports.for.testing": "true",  # Else the web pages need certificates.
        "dfs.replication": 2,
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.safemode.extension": 0,
        "dfs.client.socket-timeout": 5000,
        "dfs.client.failover.sleep.max.millis": 3000,
        "dfs.client.failover.max.attempts": 30,
    }
    proxy = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    for service in ("course", "another"):
        settings[f"dfs.ha.namenodes.{service}"] = "master2, master"
        settings[f"dfs.client.failover.proxy.provider.{service}"] = proxy
        for host in MASTERS:
            settings[f"dfs.namenode.rpc-address.{service}.{host}"] = f"{host}:8020"
            settings[f"dfs.namenode.http-address.{service}.{host}"] = f"{host}:9870"
    for daemon in ("namenode", "datanode", "journalnode"):
        settings[f"dfs.{daemon}.kerberos.principal"] = "hadoop/_HOST@TEST"
        settings[f"dfs.{daemon}.keytab.file"] = root / "kdc/keytab"
    return settings


def _yarn(root):
    store = "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore"
    settings = {
        "yarn.resourcemanager.ha.enabled": "true",
        "yarn.resourcemanager.ha.automatic-failover.enabled": "false",
        "yarn.resourcemanager.ha.rm-ids": "master2,master",
        "yarn.resourcemanager.cluster-id": "course",
        "yarn.resourcemanager.recovery.enabled": "true",
        "yarn.resourcemanager.store.class": store,
        "yarn.resourcemanager.fs.state-store.uri": (root / "data/yarn-state").as_uri(),
        "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": 1000,
        "yarn.resourcemanager.connect.retry-interval.ms": 500,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.node-attribute.fs-store.root-dir": (root / "data/attributes").as_uri(),
        "yarn.nm.liveness-monitor.expiry-interval-ms": 20_000,
        "yarn.am.liveness-monitor.expiry-interval-ms": 40_000,
        "yarn.client.nodemanager-connect.max-wait-ms": 2000,
        "yarn.client.nodemanager-connect.retry-interval-ms": 1000,
        "yarn.log-aggregation-enable": "true",
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.log-dirs": "${hadoop.tmp.dir}/logs",
        "yarn.nodemanager.resource.memory-mb": 6144,
        "yarn.nodemanager.resource.memory.enforced": "false",  # With no cgroups, it has to poll.
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.disk-health-checker.enable": "false",
    }
    settings |= {f"yarn.resourcemanager.hostname.{host}": host for host in MASTERS}
    settings |= {f"yarn.resourcemanager.webapp.address.{host}": f"{host}:8088" for host in MASTERS}
    for daemon in ("resourcemanager", "nodemanager"):
        settings[f"yarn.{daemon}.principal"] = "hadoop/_HOST@TEST"
        settings[f"yarn.{daemon}.keytab"] = root / "kdc/keytab"
    return settings


def _mapreduce(root):
    return {
        "mapreduce.framework.name": "yarn",
        "mapreduce.application.classpath": f"{root}/first/*,{root}/lib/*",
        "mapreduce.job.queuename": "course",
        "mapreduce.jobhistory.address": "",
        "mapreduce.reduce.shuffle.connect.timeout": 5000,
        "mapreduce.job.reduce.slowstart.completedmaps": 1,
        "yarn.app.mapreduce.am.command-opts": QUICK,
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 200,
    }


def install(root):
    """Jars, a `hadoop` command and one configuration for all."""
    for name in ("lib", "web"):
        build = hadoop.build() if VERSION == hadoop.VERSION else pinning.resolved(VERSION)
        shutil.copytree(build.ensure() / name, root / name)
    for name in ("bin", "conf", "logs", "kdc", "first", "web/webapps/journal"):
        (root / name).mkdir()
    owners = [HERE / "SecureIOUtils.java"]
    hadoop.compile_jar(root / "first/owners.jar", owners, f"{root}/lib/*", release=8)
    java = jdk()
    if IS_JAVA_8:  # The nodes cannot see the cache.
        java = shutil.copytree(tools.fetched("java-8").ensure(), root / "java", True)
    Path(shutil.copy(HERE / "hadoop.sh", root / "bin/hadoop")).chmod(0o755)
    # Like many a site's, it drops the HADOOP_OPTS that it is given.
    options = f"-Xmx400m {QUICK} -Djava.net.preferIPv4Stack=true"
    (root / "conf/hadoop-env.sh").write_text(f'JAVA_HOME={java}\nHADOOP_OPTS="{options}"\n')
    names = {"localhost": "127.0.0.1", **HOSTS}
    (root / "hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    (root / "krb5.conf").write_text(KRB5.format(root=root))
    logging = (CHECKOUT / "hdfs_tools/sandbox/log4j.properties").read_text()
    (root / "conf/log4j.properties").write_text(logging.replace("WARN", "INFO"))
    (root / "conf/core-site.xml").write_text(CORE_SITE)
    files = {
        "common": _common(root),
        "hdfs-site": _hdfs(root),
        "yarn-site": _yarn(root),
        "mapred-site": _mapreduce(root),
        "capacity-scheduler": {
            "yarn.scheduler.capacity.root.queues": "course,closed",
            "yarn.scheduler.capacity.root.course.capacity": 100,
            "yarn.scheduler.capacity.root.closed.capacity": 0,
            "yarn.scheduler.capacity.root.closed.maximum-capacity": 0,
            "yarn.scheduler.capacity.root.closed.maximum-applications": 10,
            "yarn.scheduler.capacity.maximum-am-resource-percent": 0.5,
        },
    }
    for name, settings in files.items():
        write_xml(root / f"conf/{name}.xml", settings)
