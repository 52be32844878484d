"""Tickets, configurations, file systems and limits, as a real cluster has them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hdfs_tools.places import cache_dir
from hdfs_tools.toolchain import packages, tools
from hdfs_tools.toolchain.builds import Build, run_tool
from hdfs_tools.toolchain.pinning import PLUGIN
from pydoop_jobs.engines import first_use
from tests import reference
from tests.cluster import site_files
from tests.cluster.conftest import on_master
from tests.support import DATA, finish, wait_until

pytestmark = pytest.mark.cluster

COUNT = ["--job", "wordcount", "--input"]
S3A_POM = """<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>
<artifactId>s3a</artifactId><version>1</version><dependencies><dependency>
<groupId>org.apache.hadoop</groupId><artifactId>hadoop-aws</artifactId><version>{}</version>
</dependency></dependencies></project>"""


def reconfigure(user, file, old, new):
    """With a relative HADOOP_CONF_DIR, as people set it."""
    if user.env["HADOOP_CONF_DIR"] != "conf":
        shutil.copytree(user.env["HADOOP_CONF_DIR"], user.folder / "conf")
        user.env["HADOOP_CONF_DIR"] = "conf"
    text = (path := user.folder / "conf" / file).read_text()
    assert re.search(old, text)
    path.write_text(re.sub(old, new, text))


def test_doctor_and_run(remote):
    told = remote.invoke("doctor", "--engine", "cluster").stdout
    assert re.search(r"(?s)kerberos.*/user/student.*2 nodes, with room for 3 tasks.*job +ran", told)
    script = "from pydoop_jobs import run; print(list(run('wordcount', '1.txt').pairs))"
    remote.write("1.txt", "a a")
    assert remote.invoke("-c", script, command=[sys.executable]).stdout == "[('a', 2)]\n"
    remote.invoke("report", "--save", "report.html")
    for file in [remote.folder / "report.html", *remote.home.glob("logs/*")]:
        assert not re.search(rf"DELEGATION_TOKEN|{site_files.S3_SECRET}", file.read_text())


def test_a_missing_or_expired_ticket_is_named(remote):
    remote.kinit("-l", "2s")
    wait_until(lambda: remote.invoke("-s", command=["klist"], check=False).returncode)
    assert "run kinit" in remote.refusal("results")
    remote.invoke(command=["kdestroy"])
    assert "run kinit" in remote.refusal("submit", "--job", "index")


def test_a_user_with_no_home_can_name_another(cluster, tmp_path):
    user = on_master(cluster, tmp_path, "homeless")
    assert re.search("/user/homeless.*PYDOOP_JOBS_HDFS_HOME", user.refusal("results"))
    user.env["PYDOOP_JOBS_HDFS_HOME"] = "/tmp/mine"
    user.invoke("upload", user.write("1.txt", "a"))
    assert user.hadoop("fs", "-cat", "/tmp/mine/1.txt_gn") == "1:1\ta\n"


def test_an_upload_outlives_a_failover(remote, fail_over):
    upload, half = remote.start("upload", "-", "--id", "7"), b"a line of text\n" * 600_000
    upload.stdin.write(half)
    wait_until(lambda: ".partial" in remote.hadoop("fs", "-ls"))
    fail_over()
    assert (done := finish(upload, half)).returncode == 0, done.stderr
    keyed = "".join(f"7:{number}\ta line of text\n" for number in range(1, 1_200_001))
    assert remote.hadoop("fs", "-cat", "7.txt_gn") == keyed


def test_other_names_of_file_systems(remote, cluster):
    there = f"hdfs://another/user/student/{remote.own}"
    remote.invoke("upload", remote.write("1.txt", "a a"), "--to", there)
    mounted = f"viewfs://lab/user/student/{remote.own}/counts"
    remote.invoke("submit", *COUNT, f"{there}/*.txt_gn", "--output", mounted)
    assert remote.invoke("show", f"{there}/counts").stdout == "a\t2\n"
    reconfigure(remote, "core-site.xml", r"hdfs://\$\{service}", "viewfs://lab")
    remote.invoke("submit", *COUNT, f"{remote.own}/1.txt_gn", "--output", mounted, "--overwrite")
    reconfigure(remote, "core-site.xml", "viewfs://lab", f"hdfs://{cluster.active}")
    assert remote.invoke("show", f"{remote.own}/counts").stdout == "a\t2\n"
    # The cluster's trash has the result that was replaced, and its umask holds.
    assert "counts.replaced-" in remote.hadoop("fs", "-ls", "-R", ".Trash")
    modes = re.findall(r"(?m)^[d-]\S{9}", remote.hadoop("fs", "-ls", "-R", remote.own))
    assert set(modes) == {"drwxr-x---", "-rw-r-----"}


@pytest.fixture
def s3(remote, cluster):
    """A bucket, on the cluster's own network. Gives the setting that finds S3A on the nodes."""

    def fetch(folder):
        (folder / "pom.xml").write_text(S3A_POM.format(site_files.VERSION))
        options = ["-B", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        run_tool("Maven", [tools.maven(), *options, f"{PLUGIN}:copy-dependencies"], folder)

    jars = Build(f"resolved-s3a-{site_files.VERSION}", "Fetching S3A", fetch).ensure() / "lib"
    shutil.copytree(jars, cluster.root / "s3a")
    remote.env["HADOOP_CLASSPATH"] = f"{cluster.root}/s3a/*"
    moto = packages.install(["moto[s3]==5.2.7", "flask==3.1.3", "flask-cors"])
    address = site_files.HOSTS["master"]
    command = [*remote.prefix, sys.executable, "-m", "moto.server", "-H", address, "-p", "9000"]
    with subprocess.Popen(command, cwd=moto, stderr=subprocess.DEVNULL) as server:
        create = f"import urllib3; urllib3.request('PUT', 'http://{address}:9000/bucket')"
        wait_until(
            lambda: (
                not remote.invoke("-c", create, command=[sys.executable], check=False).returncode
            )
        )
        folders = ",".join(f"{cluster.root}/{name}/*" for name in ("first", "lib", "s3a"))
        yield f"mapreduce.application.classpath={folders}"
        server.terminate()


def test_s3_for_input_files_and_output(remote, s3):
    remote.invoke(
        "upload", remote.write("1.txt", "a"), remote.write("2.txt", "b"), "--to", "s3a://bucket/in"
    )
    job = remote.job("""
        class Look(Mapper):
            def map(self, context):
                context.emit(context.value, open("2.txt_gn").read()[-2])
    """)
    options = ["--job", job, "--file", "s3a://bucket/in/2.txt_gn", "--set", s3]
    options += ["--set", "fs.s3a.committer.name=directory"]  # It would drop our tasks' own files.
    options += ["--output", (result := "s3a://bucket/out"), "--overwrite", "--input"]
    remote.invoke("submit", *options, "s3a://bucket/in/1.txt_gn")
    assert remote.invoke("show", result).stdout == "a\tb\n"
    assert remote.result(*options, "s3a://bucket/in") == "a\tb\nb\tb\n"
    assert re.findall(r"bucket/(\S+)", remote.hadoop("fs", "-ls", "s3a://bucket/")) == [
        "in",
        "out",
        "user",
    ]  # The trash.
    remote.hadoop("fs", "-rm", "-skipTrash", f"{result}/_SUCCESS")
    assert "no _SUCCESS" in remote.refusal("show", result)
    assert site_files.S3_SECRET not in "".join(x.read_text() for x in remote.home.glob("logs/*"))


def test_a_quota_takes_small_files_and_is_named_when_it_is_full(remote, admin):
    remote.hadoop("fs", "-mkdir", remote.own)
    admin.hadoop("dfsadmin", "-setSpaceQuota", "64m", f"/user/student/{remote.own}")
    books = [remote.write(f"{number}.txt", "a") for number in range(100)]
    remote.invoke("upload", *books, "--to", remote.own)
    full = f"quota of hdfs:/user/student/{remote.own} is used up"
    assert full in remote.refusal(
        "upload", remote.write("big.txt", "ab\n" * 10**6), "--to", remote.own
    )
    assert full in remote.refusal("submit", *COUNT, books[0], "--output", f"{remote.own}/out")


def test_yarn_that_cannot_be_reached_and_queues_that_take_nothing(remote):
    submit = ["submit", *COUNT, remote.write("1.txt", "a")]
    assert "no queue nowhere" in remote.refusal(*submit, "--set", "mapreduce.job.queuename=nowhere")
    remote.prefix = ["timeout", "90", *remote.prefix]
    waiting = remote.start(*submit, "--set", "mapreduce.job.queuename=closed")
    assert any(re.search(rb"waits in its queue: Application", x) for x in waiting.stderr.raw)
    waiting.terminate()
    finish(waiting)
    reconfigure(remote, "yarn-site.xml", r"(hostname\.\w+</name>\s*<value>)\w+", r"\1worker2")
    assert "no ResourceManager answered" in remote.refusal(*submit)


def test_a_container_that_is_killed_for_memory_names_the_setting(remote):
    job = remote.job("""
        class Grows(Mapper):
            def map(self, context):
                self.kept = b"x" * 10**9
                time.sleep(60)
    """)
    options = ["--input", remote.write("1.txt", "a"), "--set", "mapreduce.map.memory.mb=1024"]
    told = remote.refusal("submit", "--job", job, *options)
    assert "of its 1 GB of memory: raise mapreduce.map.memory.mb" in told


def test_a_container_that_cannot_start_says_why(remote):
    told = remote.refusal(
        "submit", "--job", "index", "--set", "mapreduce.application.classpath=/no"
    )
    assert re.search("a container did not start: .*MRAppMaster", told)


def test_a_java_that_is_too_old_for_the_nodes_hadoop_is_named(remote, cluster):
    shutil.copytree(tools.fetched("java-8").ensure(), home := cluster.root / "java-8", True)
    told = remote.refusal(
        "submit", "--job", "index", "--set", f"yarn.app.mapreduce.am.env=JAVA_HOME={home}"
    )
    assert "Java is too old for this Hadoop" in told


def test_nodes_without_python_are_sent_one(remote):
    tools.fetched(tools.NODES_PYTHON).ensure()  # The master has no way out to conda-forge.
    job = remote.job("""
        class Look(Mapper):
            def map(self, context):
                context.emit(sys.executable.endswith("/python/bin/python3"), None)
    """)
    (folder := Path(remote.folder, "bin")).mkdir()
    for name in ("bash", "sh", "setsid", "mkdir", "ln", "mv", "cp", "chmod", "ls", "find"):
        (folder / name).symlink_to(shutil.which(name))
    options = ["--job", job, "--input", remote.write("1.txt", "a"), "--save", "-"]
    done = remote.invoke("submit", *options, "--set", f"mapreduce.map.env=PATH={folder}")
    assert done.stdout == "True\n" and "so one is sent along" in done.stderr
    remote.hadoop("fs", "-rm", "-skipTrash", ".pydoop-jobs/archives/python-*")


def test_nodes_with_glibc_2_28(remote, cluster):
    """Their Python runs on that C library. Only `pydoop.hdfs` needs to be compiled again."""
    first_use.portable().ensure()  # The master has no way out to conda-forge.
    remote.env["PYDOOP_JOBS_CACHE"] = str(cache := remote.folder / "cache")
    cache.mkdir()
    for build in set(cache_dir().iterdir()) - {first_use.portable().path}:
        (cache / build.name).symlink_to(build)
    (old,) = tools.fetched("glibc-2.28").ensure().glob("*/sysroot/lib64")
    old = shutil.copytree(
        old, cluster.root / "glibc", ignore=shutil.ignore_patterns("*.a", "*conv")
    )
    python = shutil.copytree(tools.fetched(tools.NODES_PYTHON).ensure(), cluster.root / "old", True)
    # This machine's C++ library needs its own C library, and conda-forge's does not.
    shutil.copy(tools.fetched("python2").ensure() / "lib/libstdc++.so.6", old)
    loader = f"{old}/ld-2.28.so --library-path {old}:{python}/lib"
    script = remote.write("python3", f'#!/bin/sh\nexec {loader} {python}/bin/python3 "$@"\n')
    (remote.folder / script).chmod(0o755)
    remote.invoke("-cf", "old.tar", "--transform=s,^,bin/,", script, command=["tar"])
    on_old = ["--python-archive", "old.tar"]
    expected = reference.index(reference.keyed((DATA / "books").iterdir()))
    assert remote.result("--job", "index", *on_old) == expected

    (cache / first_use.portable().name).symlink_to(first_use.portable().path)
    job = remote.job("""
        import pydoop.hdfs
        class Look(Mapper):
            def map(self, context):
                context.emit(os.confstr("CS_GNU_LIBC_VERSION"), None)
    """)
    text = remote.write("1.txt", "a")
    assert remote.result("--job", job, "--input", text, *on_old) == "glibc 2.28\n"


def test_nodes_with_another_processor_are_named(remote):
    option = "mapreduce.map.java.opts=-Dos.arch=riscv64"
    message = remote.refusal("submit", "--job", "index", "--set", option)
    assert "the nodes' processors are riscv64, and the job was built on" in message
