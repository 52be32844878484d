import json
import shutil
import subprocess
from hashlib import sha256

import pytest

from controller.checkout import SetupError, find_pox
from controller.install import install, uninstall

from .conftest import invoke


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def checkout(write):
    """Enough of POX to install into."""
    for name in ("pox/boot.py", "pox/misc/__init__.py", "ext/controller.py"):
        write(f"pox/{name}", "# theirs")
    return write("pox/pox.py", "").parent


def test_uninstall_undoes_any_number_of_installs(checkout):
    before = snapshot(checkout)
    assert invoke("pox.install --pox", checkout).returncode == 0
    assert invoke("pox.install", POX_HOME=str(checkout)).returncode == 0
    assert (checkout / "ext/misc/firewall.py").exists()
    assert "Removed" in invoke("pox.uninstall --pox", checkout).stdout
    assert snapshot(checkout) == before
    assert "Nothing of ours" in invoke("pox.uninstall --pox", checkout).stdout


@pytest.mark.parametrize(
    "theirs",
    [
        "pox/misc/firewall.py",
        "pox/misc/hub.py",
        "ext/misc/firewall.py",
        "ext/misc/firewall/__init__.py",
        "ext/misc.py",
        "ext/pydoop_controller/wire.py",
    ],
)
@pytest.mark.unit
def test_a_file_of_the_users_stops_the_install(checkout, write, theirs):
    path = write(f"pox/{theirs}", "# my homework")
    before = snapshot(checkout)
    with pytest.raises(SetupError, match=str(path)):
        install(checkout)
    assert snapshot(checkout) == before


@pytest.mark.unit
def test_the_users_own_misc_package_is_shared_and_left_alone(checkout, write):
    write("pox/ext/misc/__init__.py", "# mine")
    before = snapshot(checkout)
    install(checkout)
    assert uninstall(checkout) == []
    assert snapshot(checkout) == before


@pytest.mark.unit
def test_an_edited_file_is_neither_overwritten_nor_removed(checkout, write):
    install(checkout)
    edited = write("pox/ext/misc/hub.py", "# my changes")
    with pytest.raises(SetupError, match=f"{edited} is a file of yours"):
        install(checkout)
    assert uninstall(checkout) == [edited]
    assert edited.read_text() == "# my changes"
    assert edited.with_name("__init__.py").exists()


@pytest.mark.unit
def test_the_files_of_another_release_are_replaced(checkout, write):
    old = {"misc/hub.py": b"# older", "pydoop_controller/gone.py": b"# older too"}
    paths = [write(f"pox/ext/{name}", content) for name, content in old.items()]
    checksums = {name: sha256(content).hexdigest() for name, content in old.items()}
    write("pox/ext/pydoop_controller/installed.json", json.dumps(checksums))
    install(checkout)
    assert "import launch" in paths[0].read_text()
    assert not paths[1].exists()


def test_an_install_that_cannot_finish_leaves_nothing(checkout, write):
    obstacle = write("pox/ext/misc", "a file, where a folder must go")
    before = snapshot(checkout)
    done = invoke("pox.install --pox", checkout)
    assert (done.returncode, done.stderr) == (1, f"{obstacle}: File exists\n")
    assert snapshot(checkout) == before


def test_a_missing_checkout_or_network_gets_the_clone_line(tmp_path):
    nowhere = {"POX_URL": str(tmp_path / "absent"), "PYDOOP_JOBS_CACHE": str(tmp_path / "cache")}
    for done in (invoke("pox.install", **nowhere), invoke("pox.install --pox", tmp_path)):
        assert done.returncode == 1
        assert "git clone --branch halosaur https://github.com/noxrepo/pox" in done.stderr
    assert "Nothing of ours" in invoke("pox.uninstall", **nowhere).stdout
    assert list((tmp_path / "cache").iterdir()) == []


def test_pox_is_cloned_once_and_at_the_pinned_commit(checkout, write, tmp_path, monkeypatch):
    def git(arguments):
        command = ["git", "-C", checkout, "-c", "user.name=t", "-c", "user.email=t@example.org"]
        return subprocess.check_output([*command, *arguments.split()], text=True).strip()

    for arguments in ("init --quiet", "add .", "commit --quiet --message=pinned"):
        git(arguments)
    pinned = git("rev-parse HEAD")
    write("pox/pox.py", "# later")
    git("commit --quiet --all --message=later")
    for name in ("POX_HOME", "SUDO_UID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("POX_URL", str(checkout))
    monkeypatch.setenv("PYDOOP_JOBS_CACHE", str(tmp_path / "cache"))
    with pytest.raises(SetupError, match="lacks the commit"):
        find_pox(None)

    monkeypatch.setattr("controller.checkout.COMMIT", pinned)
    clone = find_pox(None)
    assert (clone / "pox.py").read_text() == ""
    shutil.rmtree(checkout)
    assert [find_pox(None)] == list((tmp_path / "cache").iterdir()) == [clone]


@pytest.fixture
def installed(pox, tmp_path):
    """A copy of real POX with our components, to run as the course does: with no environment."""
    copy = tmp_path / "pox"
    shutil.copytree(pox / "pox", copy / "pox")
    shutil.copy(pox / "pox.py", copy)
    install(copy)

    def start(components):
        return subprocess.Popen(
            ["./pox.py", "openflow.of_01", "--address=127.0.0.1", "--port=0", *components.split()],
            cwd=copy,
            env={"PATH": "/usr/bin:/bin"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


@pytest.mark.parametrize(
    "components",
    ["forwarding.l2_learning misc.firewall", "misc.firewall forwarding.hub", "misc.hub"],
)
def test_pox_starts_the_installed_components(installed, components):
    with installed(components) as process:
        started = any("is up" in line for line in process.stdout)
        process.kill()
    assert started


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--policy=bad.csv", "bad.csv: line 1: unknown column 'port'"),
        ("--policy=absent.toml", "absent.toml: No such file"),
        ("--policy", "--policy needs a file"),
        ("--polcy=bad.csv", "unknown option --polcy"),
    ],
)
def test_a_bad_policy_stops_pox_at_launch(installed, write, option, message):
    write("pox/bad.csv", "id,mac_0,mac_1,port\n")
    with installed(f"forwarding.hub misc.firewall {option}") as process:
        try:
            output, _ = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 1
    assert f"misc.firewall: {message}" in output
