"""A fresh clone in the hands of an account that is not root, and what it cannot reach."""

import os
import pwd
import subprocess
import tempfile
from pathlib import Path

import pytest

from hdfs_tools.toolchain import hadoop
from tests import reference
from tests.support import DATA, User, copy_checkout, failure_of, listeners, network_settings

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/usr/bin/python3").exists(),
    reason="only root can act as another account, which needs the system's python3",
)
HTTP_GET = """
import socket, sys
for port in sys.argv[1:]:
    try:
        with socket.create_connection(("127.0.0.1", int(port)), 3) as server:
            server.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print(len(server.recv(1)))
    except OSError:
        print(0)
"""


@pytest.fixture(scope="module")
def student():
    account = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        copy_checkout(home / "clone")
        subprocess.run(["chown", "-R", f"{account.pw_uid}:{account.pw_gid}", home], check=True)
        user = User(home / "unused", home / "clone")
        user.prefix = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}"]
        user.prefix += ["--clear-groups"]
        user.env = network_settings() | {"HOME": folder, "PATH": "/usr/bin:/bin"}
        user.jars = home / ".cache/pydoop-jobs" / hadoop.build().name / "lib"
        user.env["MAVEN_OPTS"] = f"-Duser.home={folder}"  # This account has no home of its own.
        yield user
        user.invoke("sandbox.stop", command=["./invoke"], check=False)


def test_one_command_from_a_fresh_clone(student):
    spread = ["--reducers", 2, "--set", "mapreduce.job.maps=2"]
    done = student.invoke("submit", "--job", "index", "--save", "-", *spread, command=["./invoke"])
    assert done.stdout == reference.index(reference.keyed((DATA / "books").iterdir()))


def test_a_prepared_cache_serves_another_account_with_no_network(student):
    student.invoke("setup", command=["./invoke"])
    home, pupil = student.folder.parent, pwd.getpwnam("daemon")
    home.chmod(0o755)
    (own := home / "pupil").mkdir()
    os.chown(own, pupil.pw_uid, pupil.pw_gid)
    user = User(own / "unused", own)
    user.env = {"HOME": str(own), "PATH": "/usr/sbin:/usr/bin:/bin"}
    user.env["PYDOOP_JOBS_CACHE"] = str(home / ".cache/pydoop-jobs")
    alone = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-ec"]
    become = f"ip link set lo up; exec setpriv --reuid={pupil.pw_uid} --regid={pupil.pw_gid}"
    user.prefix = [*alone, f'{become} --clear-groups "$0" "$@"']
    done = user.invoke(
        "submit", "--job", "index", "--save", "-", command=[student.folder / "invoke"]
    )
    assert done.stdout == reference.index(reference.keyed((DATA / "books").iterdir()))
    assert not list(own.glob(".cache/pydoop-jobs/[hp]*"))
    assert (own / ".local/share/pydoop-jobs").stat().st_mode & 0o777 == 0o700


def test_another_account_gets_nothing_even_under_the_owners_name(student, user):
    student.invoke("setup", command=["./invoke"])
    user.put("diary", b"private\n")
    user.invoke("sandbox.start", "--yarn")
    student.write("core-site.xml", "<configuration/>")
    cat = [
        "env",
        "HADOOP_USER_NAME=root",
        hadoop.java(),
        "-cp",
        f"{student.folder}:{student.jars}/*",
    ]
    cat += ["org.apache.hadoop.fs.FsShell", "-cat", f"{user.sandbox.address()}/user/root/diary"]
    assert user.invoke(command=cat).stdout == "private\n"
    refused = student.invoke(command=cat, check=False)
    assert "private" not in refused.stdout + failure_of(refused)

    ports = [a.port for daemon in ("hdfs", "yarn") for a in listeners(user.sandbox.pid(daemon))]
    ask = ["/usr/bin/python3", "-c", HTTP_GET]
    assert user.invoke(*ports, command=ask).stdout.count("1") >= 10
    assert student.invoke(*ports, command=ask).stdout == "0\n" * len(ports)


NO_NETLINK = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
int main(int, char** words) {
  struct sock_filter steps[] = {
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 5),
    LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JEQ, AF_NETLINK, 0, 3),
    LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JEQ, NETLINK_SOCK_DIAG, 0, 1),
    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPROTONOSUPPORT), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {8, steps};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
  execvp(words[1], words + 1);
}
"""


def test_a_kernel_with_no_inet_diag_still_keeps_others_out(student, newcomer):
    newcomer.invoke(newcomer.write("filter.cpp", NO_NETLINK), "-o", "filter", command=["g++"])
    newcomer.prefix = ["./filter"]
    assert newcomer.result("--job", "wordcount", "--input", newcomer.write("1", "a")) == "a\t1\n"
    pages = newcomer.sandbox.describe().rpartition(":")[2]
    ask = ["/usr/bin/python3", "-c", HTTP_GET]
    assert newcomer.invoke(pages, command=ask).stdout == "1\n"
    assert student.invoke(pages, command=ask).stdout == "0\n"
    by_ipv6 = ["/usr/bin/python3", "-c", HTTP_GET.replace("127.0.0.1", "::ffff:127.0.0.1")]
    assert newcomer.invoke(pages, command=by_ipv6).stdout == "1\n"
    assert student.invoke(pages, command=by_ipv6).stdout == "0\n"
