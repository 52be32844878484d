import os
import select
import shutil
import subprocess
import sys

import psutil
import pytest

from pydoop_jobs.runner import first_use
from tests.cluster import nodes
from tests.support import CHECKOUT, User

START_SECONDS = 180


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The process that holds the cluster's namespaces."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    if not shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"):
        pytest.fail("the test cluster needs iproute2")
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.fail("the test cluster needs root, or a system that allows user namespaces")
    root = tmp_path_factory.mktemp("cluster")
    nodes.install(root)
    first_use.build_missing("cluster")  # Inside the namespaces nothing can be downloaded.
    command = [*unshare, sys.executable, "-m", "tests.cluster.nodes", root]
    with subprocess.Popen(
        command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        try:
            assert select.select([holder.stdout], [], [], START_SECONDS)[0], f"see {root}/logs"
            assert holder.stdout.readline() == b"ready\n", f"see {root}/logs"
            process = psutil.Process(holder.pid)
            process.root = root
            yield process
        finally:
            holder.kill()


@pytest.fixture
def remote(cluster, tmp_path):
    """A user who is logged in on the master."""
    user = User(tmp_path / "home", tmp_path)
    as_root = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    namespaces = [*as_root, "--net", "--uts", f"--target={cluster.pid}"]
    # A mount namespace of its own, since the cluster's has another /proc.
    hosts = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']
    user.prefix = ["nsenter", *namespaces, *hosts, cluster.root / "hosts"]
    user.env["HADOOP_CONF_DIR"] = str(cluster.root / "conf")
    user.env["HADOOP_OPTS"] = "-Dnode=master"
    user.env["PATH"] = f"{cluster.root}/bin:{user.env['PATH']}"
    return user
