"""Writes a sandbox's Hadoop configuration files. The daemons add the addresses that they bind."""

import os
import pwd
import socket
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from hdfs_tools.places import whole_file
from hdfs_tools.sandbox import addresses, user_settings
from hdfs_tools.toolchain import hadoop
from hdfs_tools.toolchain.tools import jdk, jdk_version

ANY_PORT = "127.0.0.1:0"
# Until the history server starts, a client must find no address for it, or it would wait. A job's
# master must find one, or it would keep no history. So only containers have this variable.
HISTORY_VARIABLE = "PYDOOP_JOBS_HISTORY"
MASTER_MB, TASK_MB = 1024, 3072  # YARN rounds a container up to whole GiB.
MASTER_OPTIONS = "-Xmx512m -XX:TieredStopAtLevel=1"
FRAMEWORK_PROPERTY = "pydoop.jobs.framework"  # Java's -D can set this one, and not Hadoop's own.
FILTERS = "hadoop.http.filter.initializers"
MASTERS_FILTERS = (
    "pydoopjobs.sandbox.OwnPagesOnly,"
    "org.apache.hadoop.yarn.server.webproxy.amfilter.AmFilterInitializer"
)
STANDALONE = "conf-standalone"
OPEN_JAVA_LANG = "--add-opens=java.base/java.lang=ALL-UNNAMED"


def cores() -> int:
    """Return the number of tasks to run at once.

    On a login machine, some cores are left for others.
    """
    return min(len(os.sched_getaffinity(0)), 8)


def write_xml(path: Path, settings: Mapping[str, object]) -> None:
    """Write settings as one of Hadoop's configuration files."""
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
        if name == FILTERS:  # Or each job would replace it with its own.
            ElementTree.SubElement(entry, "final").text = "true"
    ElementTree.indent(root)
    with whole_file(path) as stream:
        ElementTree.ElementTree(root).write(stream, encoding="utf-8")


def java_options(home: Path) -> list[str]:
    """Return the options with which every JVM of the sandbox is started."""
    quiet = ["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"]
    return [
        *(quiet if jdk_version(jdk()) >= 24 else []),
        "-Djava.net.preferIPv4Stack=true",
        f"-Djdk.net.hosts.file={home / 'conf/hosts'}",  # Hadoop looks up the machine's own name.
        "-XX:-UsePerfData",
    ]


def _write_site(home: Path, name: str, settings: Mapping[str, object]) -> None:
    write_xml(home / "conf" / name, {**settings, **user_settings.honoured(home, name)})


def _write_basics(home: Path, conf: Path) -> None:
    with whole_file(home / "conf/hosts") as hosts:
        hosts.write(f"127.0.0.1 localhost {socket.gethostname()}\n".encode())
    with whole_file(conf / "log4j.properties") as logging:
        logging.write(Path(__file__).with_name("log4j.properties").read_bytes())


def _local_runner(home: Path) -> dict[str, object]:
    return {
        "mapreduce.local.map.tasks.maximum": cores(),
        "mapreduce.local.reduce.tasks.maximum": cores(),
        "mapreduce.jobtracker.staging.root.dir": home / "tmp/staging",
        "mapreduce.client.completion.pollinterval": 50,
        "mapreduce.client.progressmonitor.pollinterval": 50,
    }


def write_for_standalone(home: Path) -> Path:
    """Write the configuration for Hadoop with no daemons, and return its folder."""
    (conf := home / STANDALONE).mkdir(exist_ok=True)
    _write_basics(home, conf)
    write_xml(conf / "core-site.xml", {"fs.defaultFS": "file:///", "hadoop.tmp.dir": home / "tmp"})
    write_xml(conf / "mapred-site.xml", _local_runner(home))
    return conf


def write_for_hdfs(home: Path, jar: Path) -> None:
    """Write the sandbox's core, HDFS and MapReduce settings. `jar` has our daemons' classes."""
    _write_basics(home, conf := home / "conf")
    _write_site(
        home,
        "core-site.xml",
        {
            "fs.defaultFS": f"hdfs://{addresses.usual_or_free(addresses.HDFS)}",
            "hadoop.tmp.dir": home / "tmp",
            # Only the owner reaches the pages, so they may do all that the owner may.
            "hadoop.http.staticuser.user": account(),
        },
    )
    _write_site(
        home,
        "hdfs-site.xml",
        {
            "dfs.namenode.http-address": addresses.usual_or_free(addresses.NAME_NODE_PAGES),
            "dfs.replication": 1,
            # Each open file reserves a block, so stock settings call a disk with 5 GiB free full.
            "dfs.blocksize": 32 << 20,
            "dfs.datanode.round-robin-volume-choosing-policy.additional-available-space": 0,
            # With under 100 MiB free the NameNode turns read-only, and then refuses to delete too.
            "dfs.datanode.du.reserved": 128 << 20,
            "dfs.client-write-packet-size": 512 << 10,
            "io.file.buffer.size": 128 << 10,
            # Clients read the blocks' files themselves. The newer way needs Hadoop's C library.
            "dfs.client.read.shortcircuit": "true",
            "dfs.client.use.legacy.blockreader.local": "true",
            "dfs.block.local-path-access.user": account(),
            "dfs.datanode.address": ANY_PORT,
            "dfs.datanode.ipc.address": ANY_PORT,
            "dfs.datanode.http.address": ANY_PORT,
            "dfs.datanode.hostname": "localhost",
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.safemode.threshold-pct": 1,
            "dfs.namenode.accesstime.precision": 0,
            "dfs.namenode.avoid.write.stale.datanode": "false",
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.datanode.scan.period.hours": -1,
            # A client that outruns the block report would wait 0.4 s at each file's close.
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 2,
            "dfs.client.block.write.locateFollowingBlock.retries": 14,
            # With one DataNode there is no other to wait for.
            "dfs.client.retry.window.base": 300,
            "ipc.client.connect.max.retries": 2,
            "ipc.client.rpc-timeout.ms": 30_000,
        },
    )
    _write_site(
        home,
        "mapred-site.xml",
        {
            **_local_runner(home),
            FILTERS: MASTERS_FILTERS,
            "mapreduce.framework.name": f"${{{FRAMEWORK_PROPERTY}}}",
            FRAMEWORK_PROPERTY: "local",
            "mapreduce.application.classpath": f"{conf},{jar},{hadoop.build().ensure()}/lib/*",
            "yarn.app.mapreduce.am.staging-dir": "/tmp/staging",
            "yarn.app.mapreduce.am.resource.mb": MASTER_MB,
            "yarn.app.mapreduce.am.command-opts": MASTER_OPTIONS,
            "yarn.app.mapreduce.am.admin-command-opts": _container_options(home),
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
            "mapreduce.admin.map.child.java.opts": _container_options(home),
            "mapreduce.admin.reduce.child.java.opts": _container_options(home),
            "mapreduce.job.reduce.slowstart.completedmaps": 1,
            "mapreduce.map.speculative": "false",
            "mapreduce.reduce.speculative": "false",
            "mapreduce.jobhistory.address": f"${{env.{HISTORY_VARIABLE}:-}}",
            "yarn.resourcemanager.connect.max-wait.ms": 5000,
            "yarn.resourcemanager.connect.retry-interval.ms": 1000,
            "yarn.client.application-client-protocol.poll-interval-ms": 50,
        },
    )


def account() -> str:
    """Return the name of the user, who is the superuser of the sandbox's HDFS."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # As in some containers.
        return "dr.who"


def write_for_history(home: Path) -> None:
    """Write the configuration file with the addresses of the job history server."""
    write_xml(
        home / "conf/history-daemon.xml",
        {
            "mapreduce.jobhistory.webapp.address": addresses.usual_or_free(addresses.HISTORY_PAGES),
            "mapreduce.jobhistory.address": ANY_PORT,
            "mapreduce.jobhistory.admin.address": ANY_PORT,
            "yarn.log-aggregation-enable": "true",
        },
    )


def _container_options(home: Path) -> str:
    return " ".join([*java_options(home), OPEN_JAVA_LANG, "-XX:+UseSerialGC"])


def write_for_yarn(home: Path, variables: Mapping[str, str]) -> None:
    """Write the configuration of a one-node YARN, whose containers get `variables`."""
    variables = {**variables, "JAVA_HOME": str(jdk()), HISTORY_VARIABLE: "localhost:0"}
    masters_mb = 2 * MASTER_MB  # A master stays for five seconds after its job.
    node_mb = masters_mb + TASK_MB * cores()
    edited = user_settings.honoured(home, "yarn-site.xml")
    pages = addresses.usual_or_free(addresses.RESOURCE_MANAGER_PAGES)
    services = ("", "scheduler.", "resource-tracker.", "admin.")
    write_xml(
        home / "conf/yarn-site.xml",
        {
            "yarn.log-aggregation-enable": "true",
            "yarn.log-aggregation.retain-seconds": 7 * 24 * 3600,
            **edited,
        },
    )
    write_xml(
        home / "conf/yarn-daemon.xml",
        {
            "yarn.is.minicluster": "true",  # Daemons then record the ports that they were given.
            "yarn.resourcemanager.hostname": "localhost",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "yarn.resourcemanager.am.max-attempts": 1,
            "yarn.node-attribute.fs-store.root-dir": (home / "tmp/yarn/attributes").as_uri(),
            "yarn.nodemanager.hostname": "localhost",
            "yarn.nodemanager.address": ANY_PORT,
            "yarn.nodemanager.localizer.address": ANY_PORT,
            "yarn.nodemanager.webapp.address": ANY_PORT,
            "yarn.nodemanager.local-dirs": home / "tmp/yarn/local",
            "yarn.nodemanager.log-dirs": home / "tmp/yarn/logs",
            "yarn.nodemanager.aux-services": "mapreduce_shuffle",
            "yarn.nodemanager.resource.memory-mb": node_mb,
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
            # A node checks once even so, and would give up a disk that is nine tenths full.
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            "yarn.nodemanager.admin-env": ",".join(map("=".join, variables.items())),
            "mapreduce.shuffle.port": 0,
            "yarn.resourcemanager.webapp.address": pages,
            **{f"yarn.resourcemanager.{service}address": ANY_PORT for service in services},
            **edited,
        },
    )
    write_xml(
        home / "conf/capacity-scheduler.xml",
        {
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
            "yarn.scheduler.capacity.node-locality-delay": -1,
            "yarn.scheduler.capacity.maximum-am-resource-percent": (masters_mb + 1) / node_mb,
        },
    )
