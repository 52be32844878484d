import contextlib
import os
import signal
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED, User

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, which the commands under test inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("unit") and {"sandbox_home", "newcomer"} & set(item.fixturenames):
        pytest.fail("a unit test may not use the sandbox")


@pytest.fixture(scope="session", autouse=True)
def usual_ports_are_taken():
    """So that no test reaches another's sandbox. Those of the usual ports have a network apart."""
    with contextlib.ExitStack() as held:
        for port in (9000, 9870, 8088, 19888):
            with contextlib.suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", port), reuse_port=True))
        yield


@pytest.fixture(scope="session")
def sandbox_home(tmp_path_factory):
    """One real HDFS for most tests, apart from the developer's own."""
    owner = User(tmp_path_factory.mktemp("sandbox") / "home", os.getcwd())
    yield owner.home
    owner.invoke("sandbox.stop")


@pytest.fixture
def user(sandbox_home, tmp_path):
    return User(sandbox_home, tmp_path)


@pytest.fixture
def here(user, monkeypatch):
    """A user who calls the product from this process."""
    monkeypatch.setenv("PYDOOP_JOBS_HOME", str(user.home))
    for name in ("HADOOP_CONF_DIR", "PYDOOP_JOBS_ENGINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(user.folder)
    return user


@pytest.fixture
def newcomer(tmp_path):
    """A user with a sandbox of their own, which has never started."""
    (tmp_path / "work").mkdir()
    newcomer = User(tmp_path / "a sandbox", tmp_path / "work")
    yield newcomer
    newcomer.invoke("sandbox.stop", check=False)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED
