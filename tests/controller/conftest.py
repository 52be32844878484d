import os
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from controller.checkout import SetupError, find_pox
from controller.lab.network import namespaces

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "data" / "policies"

_UNWANTED = (
    "POX_HOME",
    "SUDO_UID",
)  # Under sudo, POX must read pytest's folders, which are root's.
COMMAND = (sys.executable, "-P", "-m", "pydoop_jobs")  # what ./invoke runs


def invoke(*arguments, stdin="", cwd=ROOT, **environment):
    """Arguments in one string are split as a shell would; paths stay whole."""
    words = [
        word
        for argument in arguments
        for word in (shlex.split(argument) if isinstance(argument, str) else [str(argument)])
    ]
    inherited = {name: value for name, value in os.environ.items() if name not in _UNWANTED}
    return subprocess.run(
        [*COMMAND, *words],
        cwd=cwd,
        env=inherited | {"PYTHONPATH": str(ROOT)} | environment,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=240,
    )


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def shared_policies():
    folder = ROOT.parent / "shared" / "data" / "firewall"
    if not os.path.isdir(folder):
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def pox():
    try:
        return find_pox(None)
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def lab_tools():
    try:
        namespaces.require_tools()
        namespaces.require_namespaces()
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def mininet():
    try:
        namespaces.require_mininet()
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture
def lab(pox, lab_tools):
    return lambda *arguments, **options: invoke("lab --pox", pox, *arguments, **options)


class RemoteTestbed:
    """Calls the methods of a testbed.Testbed that lives in the lab's namespaces."""

    def __init__(self, pox, *topology):
        environment = namespaces.environment()
        environment.pop("SUDO_UID", None)  # POX must read pytest's folders, which are root's.
        self.process = subprocess.Popen(
            namespaces.command(["-m", "tests.controller.testbed", *map(str, (pox, *topology))]),
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __getattr__(self, method):
        def call(*arguments, **options):
            pickle.dump((method, arguments, options), self.process.stdin)
            self.process.stdin.flush()
            result = pickle.load(self.process.stdout)
            if isinstance(result, Exception):
                raise result
            return result

        return call


@pytest.fixture
def make_bed(pox, lab_tools):
    beds = []

    def make_bed(*topology):
        beds.append(RemoteTestbed(pox, *topology))
        return beds[-1]

    yield make_bed
    for bed in beds:
        bed.process.communicate(timeout=30)


@pytest.fixture
def bed(make_bed):
    return make_bed("single,3")
