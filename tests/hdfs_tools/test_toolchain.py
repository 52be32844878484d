import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import pydoop
from hdfs_tools.toolchain.builds import Build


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
        pydoop.site()
    assert not pydoop.build().path.exists()


def test_missing_tools_are_named_before_anything_is_built(newcomer, cache):
    (tools := newcomer.folder / "bin").mkdir()
    (tools / "javac").symlink_to(Path(shutil.which("javac") or "/nonexistent"))
    newcomer.env |= {"PATH": str(tools), "PYDOOP_JOBS_CACHE": str(cache)}
    for command in (["doctor"], ["submit", "--job", "index"]):
        assert "missing: Maven, C++ compiler. The packages are maven" in newcomer.refusal(*command)
    assert not cache.exists()
