import http.server
import os
import re
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import hadoop, pydoop, tools
from hdfs_tools.toolchain.builds import Build
from pydoop_jobs.engines import first_use
from pydoop_jobs.worker import native
from tests.support import CHECKOUT, failure_of


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYDOOP_JOBS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_interrupted_build_is_redone_once_however_many_ask(cache):
    attempts = []

    def make(folder):
        attempts.append(folder)
        (folder / f"attempt-{len(attempts)}").touch()
        if len(attempts) == 1:
            raise KeyboardInterrupt

    build = Build("thing", "Building", make)
    with pytest.raises(KeyboardInterrupt):
        build.ensure()
    assert not build.path.exists()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Build.ensure, [build] * 4))
    assert [file.name for file in cache.glob("*/*")] == ["attempt-2"]


def test_a_download_with_another_hash_is_not_built(cache, monkeypatch):
    monkeypatch.setattr(pydoop, "SHA256", "0" * 64)
    with pytest.raises(UserError, match="DO NOT MATCH THE HASHES"):
        pydoop.source().ensure()
    assert [entry.suffix for entry in cache.iterdir()] in ([], [".lock"])


def test_a_download_from_the_users_mirror_that_is_cut_short(cache, monkeypatch):
    asked = []

    class CutShort(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"PK\3\4")

    with http.server.HTTPServer(("127.0.0.1", 0), CutShort) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{mirror.server_port}/conda")
        with pytest.raises(UserError, match=r"cannot fetch from http://127\.0\.0\.1"):
            tools.fetched("maven").ensure()
        mirror.shutdown()
    assert asked[0].startswith("/conda/conda-forge/linux-64/maven-")
    assert not [entry for entry in cache.glob("maven-*") if entry.is_dir()]


def test_clean_removes_the_builds_of_other_versions(cache):
    kept = [hadoop.build().name, "books", f"packages-{'a' * 16}"]
    for name in [*kept, f"hadoop-3.4.0-{'a' * 16}", "jdk-x.partial-99999999"]:
        (cache / name).mkdir(parents=True)
    first_use.remove_other_versions()
    assert sorted(entry.name for entry in cache.iterdir()) == sorted(kept)


def test_another_system_is_told_what_to_use(newcomer):
    newcomer.env["OSTYPE"] = "darwin24"
    assert "dev container" in failure_of(
        newcomer.invoke(command=[CHECKOUT / "invoke"], check=False)
    )


@pytest.mark.parametrize(
    ("options", "named", "is_replaced"),
    [("", "", True), ("--enable-optimizations", "", False), ("", "python3", False)],
)
def test_a_slow_build_of_python_gives_way_to_the_systems(tmp_path, options, named, is_replaced):
    system = f"/usr/bin/python{sysconfig.get_python_version()}"
    if not os.path.exists(f"/usr/include/{os.path.basename(system)}/Python.h"):
        pytest.skip("the system has no Python of this version with its headers")
    (tmp_path / "sitecustomize.py").write_text(
        f"import sysconfig; sysconfig.get_config_vars()['CONFIG_ARGS'] = {options!r}"
    )
    function = re.search(r"(?ms)^optimised\(\).*?^}", (CHECKOUT / "invoke").read_text())[0]
    chosen = subprocess.check_output(
        ["bash", "-c", f'{function}; optimised "$0"', sys.executable],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "PYTHON": named},
        text=True,
    )
    assert chosen.strip() == (system if is_replaced else sys.executable)


def test_an_import_may_be_the_first_use(user):
    user.env["PYDOOP_JOBS_CACHE"], user.seconds = str(user.folder / "cache"), 240
    script = "from pydoop.mapreduce.api import Mapper; from pydoop_jobs import testing"
    script += "; print(testing.run('wordcount', ['a a']).pairs)"
    assert user.invoke("-c", script, command=[sys.executable]).stdout == "[('a', 2)]\n"


@pytest.mark.parametrize("build", [pydoop.build(), native.build()], ids=["pydoop", "the worker"])
def test_what_gcc_12_builds_loads_with_glibc_2_28(build):
    if subprocess.getoutput("g++ -dumpversion") != "12":
        pytest.skip("what another compiler builds is built again for nodes that need it")
    (library,) = build.ensure().rglob("*.so")
    needed = re.findall(rb"(GLIBC_2|GLIBCXX_3\.4)\.(\d+)", library.read_bytes())
    limits = {b"GLIBC_2": 28, b"GLIBCXX_3.4": 25}
    assert needed and all(int(version) <= limits[name] for name, version in needed)
