"""Other machines than this one. These fetch hundreds of megabytes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hdfs_tools.places import disk_use
from hdfs_tools.toolchain import tools
from tests import reference
from tests.pydoop_jobs.test_grading import without
from tests.support import CHECKOUT, DATA, User, copy_checkout, network_settings

pytestmark = pytest.mark.platforms

INDEX = ["submit", "--job", "index", "--save", "-"]
EXPECTED = reference.index(reference.keyed((DATA / "books").iterdir()))
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"


def test_a_wheel_on_the_newest_python_and_jdk(tmp_path):
    user = User(tmp_path / "home", tmp_path)
    (newest := tmp_path / "newest").mkdir()
    tools.fetch(["newest"], newest)
    clone = copy_checkout(tmp_path / "clone")
    user.invoke("-m", "venv", "venv", command=[newest / "bin/python3"])
    pip = ["venv/bin/python", "-m", "pip"]
    user.invoke("wheel", "--no-deps", clone, command=pip)
    user.invoke("install", "-c", clone / "constraints.txt", *tmp_path.glob("*.whl"), command=pip)
    shutil.rmtree(clone)
    user.env["JAVA_HOME"] = str(newest / "lib/jvm")
    command = ["venv/bin/pydoop-jobs"]
    try:
        assert "3.15" in user.invoke("doctor", command=command).stdout
        for engine in ("local", "yarn", "yarn"):  # The second shares the classes of the first.
            assert user.invoke(*INDEX, "--engine", engine, command=command).stdout == EXPECTED
    finally:
        user.invoke("sandbox.stop", command=command, check=False)


def test_uv_makes_the_environment_if_it_is_there(tmp_path):
    user = User(tmp_path / "home", copy_checkout(tmp_path / "clone"))
    user.invoke("-m", "pip", "install", "--target", tmp_path / "uv", "uv", command=[sys.executable])
    user.env["PATH"] = f"{tmp_path}/uv/bin:{user.env['PATH']}"
    user.env["UV_CACHE_DIR"] = str(tmp_path / "uv/cache")
    user.env["PYDOOP_JOBS_CACHE"] = str(tmp_path / "cache")  # So that Pydoop is fetched from it.
    traced = user.invoke("trace", "--job", "index", "--input", DATA / "books", command=["./invoke"])
    assert traced.stdout.endswith(EXPECTED)
    (installer,) = user.folder.glob(".venv/lib/*/site-packages/pydoop_jobs-*/INSTALLER")
    assert installer.read_text().strip() == "uv"


def test_a_clone_that_was_made_on_windows(tmp_path):
    windows = ["-c", "core.autocrlf=true", "-c", "core.symlinks=false"]
    subprocess.run(["git", "clone", "-q", *windows, CHECKOUT, tmp_path / "clone"], check=True)
    user = User(tmp_path / "home", tmp_path / "clone")
    try:
        assert user.invoke(*INDEX, command=["./invoke"]).stdout == EXPECTED
    finally:
        user.invoke("sandbox.stop", command=["./invoke"], check=False)


def test_python_3_10_fetches_a_newer_one(tmp_path):
    found = [shutil.which("python3.10"), *Path.home().glob(".pyenv/versions/3.10*/bin/python")]
    working = [each for each in found if each and not subprocess.call([each, "-c", ""])]
    if not working:
        pytest.skip("there is no Python 3.10")
    user = User(tmp_path / "home", copy_checkout(tmp_path / "clone"))
    user.env |= {"PYTHON": str(working[0]), "PYDOOP_JOBS_CACHE": str(tmp_path / "cache")}
    done = user.invoke("doctor", command=["./invoke"])
    assert "Fetching Python 3.13" in done.stderr
    assert done.stdout.startswith("Python          3.13")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """An account that is not root, in a Debian 13 that has Python and nothing else."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("it needs root and debootstrap")
    root = tmp_path_factory.mktemp("debian")
    root.chmod(0o755)
    packages = "--include=python3-venv,ca-certificates"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "trixie", root], check=True)
    for name in (CERTIFICATES, "etc/hosts", "etc/resolv.conf"):
        shutil.copyfile(f"/{name}", root / name)
    subprocess.run(["chroot", root, "useradd", "--create-home", "student"], check=True)
    copy_checkout(root / "home/student/clone")
    subprocess.run(["chroot", root, "chown", "-R", "student:", "/home/student"], check=True)
    user = User(root / "unused", root)
    user.env = network_settings() | {"HOME": "/home/student", "PATH": "/usr/bin:/bin:/usr/sbin"}
    # Not chroot, inside which `grade` could make no user namespace.
    enter = f"mount --bind . .; cd {root}; mount --rbind /dev dev; mount -t proc proc proc"
    enter += "; pivot_root . mnt; hash -r; umount -l /mnt"
    enter += "; exec setpriv --reuid=$ACCOUNT --regid=$ACCOUNT --clear-groups"
    user.env["ACCOUNT"] = "student"
    user.prefix = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"]
    user.prefix += [f'{enter} sh -ec "cd /home/student/clone; $0"']
    user.seconds = 2400
    return user


def test_the_readmes_first_command_on_bare_debian(bare):
    done = bare.invoke(f"./invoke {' '.join(INDEX)}", command=[])
    assert done.stdout == EXPECTED
    assert "Fetching a JDK from conda-forge" in done.stderr
    assert disk_use(bare.folder / "home/student") < 1.2e9


def test_a_wheel_on_bare_debian(bare):
    install = "python3 -m venv ~/own; ~/own/bin/pip wheel -q --no-deps -w ~ . >&2; cd"
    install += "; own/bin/pip install -q *.whl >&2"
    done = bare.invoke(f"{install}; own/bin/pydoop-jobs {' '.join(INDEX)}", command=[])
    assert done.stdout == EXPECTED


def test_the_streaming_notebook_as_root_on_bare_debian(bare, monkeypatch):
    monkeypatch.setitem(bare.env, "ACCOUNT", "root")
    monkeypatch.setitem(bare.env, "HOME", "/root")
    script = "cp -r . ~/clone; cd; python3 -m venv jupyter; . jupyter/bin/activate"
    script += "; pip install -q nbclient ipykernel; cd clone/examples"
    script += "; jupyter execute --timeout=900 --inplace streaming.ipynb; cat counts/part-00000"
    assert bare.invoke(script, command=[]).stdout.endswith("was\t2\nworst\t1\n")
    executed = (bare.folder / "root/clone/examples/streaming.ipynb").read_text()
    assert executed.count(r"worst\t1\r\n") == 2


def test_the_autograder_as_gradescope_lays_it_out(bare, user, monkeypatch):
    """As root, with no user namespaces. First with Landlock, and then with none."""
    example, home = CHECKOUT / "examples/assignment", bare.folder / "autograder"
    cases = ["--public", example / "public", "--cases", example / "hidden"]
    user.invoke("grade", *cases, "--autograder", "autograder.zip")
    shutil.unpack_archive(user.folder / "autograder.zip", home / "source")
    (home / "source/run_autograder").rename(home / "run_autograder").chmod(0o755)
    monkeypatch.setitem(bare.env, "ACCOUNT", "root")
    monkeypatch.setitem(bare.env, "HOME", "/root")
    bare.invoke("bash /autograder/source/setup.sh", command=[])
    right = (example / "solution/job.py").read_text()
    cheats = "open('/autograder/source/hidden/two-files.expected')\n"
    forges = "open('/autograder/results/results.json', 'a')\n"
    for lacking in (["namespaces"], ["namespaces", "landlock"]):
        without(user, *lacking)
        shutil.copy(user.folder / "deny", bare.folder / "deny")
        for code, score in ((right, 10), (cheats + right, 0), (forges + right, 0)):
            User(home, home).write("submission/job.py", code)
            bare.invoke("cd /autograder; /deny ./run_autograder", command=[])
            results = json.loads((home / "results/results.json").read_text())
            assert results["score"] == score and len(results["tests"]) == 4
            assert score or "PermissionError" in results["tests"][0]["output"]


def test_the_readmes_second_command_on_bare_debian(bare):
    done = bare.invoke("./invoke test", command=[], check=False)
    assert done.returncode == 0, done.stdout[-20_000:]


COLAB = (
    "chardet==5.2.0 cloudpickle==3.1.2 cramjam==2.11.0 filelock==3.32.3 flask==3.1.3 "
    "fsspec==2025.3.0 jinja2==3.1.6 matplotlib==3.10.0 numpy==2.1.3 packaging==26.3 pandas==2.2.3 "
    "platformdirs==4.11.3 psutil==5.9.5 pyarrow==18.1.0 python-dateutil==2.9.0.post0 "
    "requests==2.32.4 urllib3==2.5.0"
)
CELL = """
import warnings; warnings.simplefilter("error", UserWarning)
import pandas, requests
from collections import Counter
from pydoop.mapreduce.api import Mapper
from pydoop_jobs import Step, run

class Counts(Mapper):
    def map(self, context):
        context.emit(context.value["n"], Counter(context.value["text"]))

result = run(Step(Counts), pandas.DataFrame({"n": [1], "text": ["aa"]}), format="parquet")
print(result.to_pandas().values.tolist())
"""


def test_installing_for_the_user_disturbs_none_of_colabs_packages(tmp_path):
    """The versions are from googlecolab/backend-info. They stand in a base that is not ours."""
    user, base = User(tmp_path / "home", tmp_path), tmp_path / "base"
    user.env |= {"PYTHONUSERBASE": str(tmp_path / "local"), "PATH": os.defpath}
    user.invoke("-m", "venv", "--system-site-packages", base, command=[sys.executable])
    pip = [base / "bin/python", "-m", "pip"]
    user.invoke("install", "--ignore-installed", *COLAB.split(), command=pip)
    user.invoke("install", "--user", copy_checkout(tmp_path / "clone"), command=pip)
    assert set(COLAB.split()) <= set(user.invoke("freeze", command=pip).stdout.lower().split())
    user.write("cell.py", CELL)
    user.write("7.txt", "a\n")
    script = """
        eval "$(local/bin/pydoop-jobs env)"; trap 'pydoop-jobs sandbox.stop >&2' EXIT
        pydoop-python cell.py && insert_gn 7.txt >&2 && pydoop-jobs --version >&2
    """
    assert user.invoke("-c", script, command=["bash"]).stdout == "[[1, {'a': 2}]]\n"
