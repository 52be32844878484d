"""Reads and writes a cluster's file systems. Java writes, and `hdfs-native` reads where it can."""

import contextlib
import json
import os
import posixpath
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from hdfs_tools.cluster.agent import Agent
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import ELSEWHERE, PRIVATE_FOLDER, Hdfs, HdfsError, Status, explained
from hdfs_tools.native_client import NativeClient
from hdfs_tools.places import whole_file, writable_cache_dir
from hdfs_tools.toolchain.builds import fingerprint

HOME_VARIABLE = "PYDOOP_JOBS_HDFS_HOME"
REMEMBERED_SECONDS = 600  # A configuration may include a file that lies elsewhere.
READ, OPEN_FILES, YARN_SECONDS = 8 << 20, 8, 15


def _stamp(conf_dir: Path) -> str:
    """Return a hash that changes with the cluster's configuration or the user's Kerberos ticket."""
    ticket = os.environ.get("KRB5CCNAME", f"/tmp/krb5cc_{os.getuid()}").removeprefix("FILE:")
    files = [file for file in [*sorted(conf_dir.iterdir()), Path(ticket)] if file.exists()]
    variables = sorted(item for item in os.environ.items() if item[0].startswith("HADOOP_"))
    return fingerprint(repr([(file, file.stat().st_mtime_ns) for file in files]), repr(variables))


def _with_port(address: str) -> str:
    return address if re.search(r":\d+$", address) else f"{address}:8020"


class ClusterFiles(Hdfs):
    """The file operations of `Hdfs`, carried out on a user's cluster and not on the sandbox."""

    is_private = False

    def __init__(self, conf_dir: Path) -> None:
        self.conf_dir, self.agent = conf_dir, Agent()
        self.writing = threading.Semaphore(OPEN_FILES)  # An open file reserves a block of quota.
        self.settings = self._resolved()
        self.address = self.settings["fs.defaultFS"].rstrip("/")
        self.is_read_natively = self.address.startswith("hdfs://")
        if self.is_read_natively:
            self._connect_natively()

    def _resolved(self) -> dict[str, str]:
        kept, stamp = writable_cache_dir() / "cluster.json", _stamp(self.conf_dir)
        with contextlib.suppress(OSError, ValueError, KeyError):
            if time.time() - kept.stat().st_mtime < REMEMBERED_SECONDS:
                return json.loads(kept.read_bytes())[stamp]
        with explained(f"use the Hadoop that {self.conf_dir} describes"):
            home, *fields = (field.decode().strip() for field in self.agent.ask("settings", ""))
        settings = {"home": home, **dict(zip(fields[::2], fields[1::2], strict=True))}
        with whole_file(kept) as file:
            file.write(json.dumps({stamp: settings}).encode())
        return settings

    def _connect_natively(self) -> None:
        config = {name: re.sub(r"\s", "", value) for name, value in self.settings.items()}
        config |= {name: _with_port(value) for name, value in config.items() if "rpc-add" in name}
        is_service = f"dfs.ha.namenodes.{self.address.removeprefix('hdfs://')}" in config
        config["dfs.client.failover.max.attempts"] = "2"  # After that the Java client tries.
        try:
            address = self.address if is_service else _with_port(self.address)
            # A folder with no XML.
            self.client = NativeClient(address, config, Path(__file__).parent)
        except (RuntimeError, OSError):
            self.is_read_natively = False

    @cached_property
    def home(self) -> str:
        """Return the user's home folder in HDFS, and create it if it is missing."""
        home = "/" + (os.environ.get(HOME_VARIABLE) or self.settings["home"]).strip("/")
        if not self.status(private := posixpath.join(home, PRIVATE_FOLDER)):
            try:
                self.make_folder(home)
                self.make_folder(private, 0o700)
            except HdfsError as failure:
                raise UserError(
                    f"you have no home folder that you can write to ({failure}). Ask for {home}, "
                    f"or name another folder in {HOME_VARIABLE}"
                ) from None
        return home

    def _elsewhere(self, prefix: str, path: str) -> str:
        if prefix.startswith("file:"):  # Each node has a disk of its own.
            return super()._elsewhere(prefix, path)
        return f"{prefix}/{posixpath.normpath(f'/{path}').lstrip('/')}"

    def _quickly(self, path: str, native: Callable[[], Any], java: Callable[[], Any]) -> Any:
        if self.is_read_natively and not ELSEWHERE.match(path):
            try:
                return native()
            except FileNotFoundError:
                raise
            except (RuntimeError, OSError):  # Java can do more, and says better why it cannot.
                self.is_read_natively = False
        return java()

    def _statuses(self, verb: str, path: str) -> list[Status]:
        prefix = found[0] if (found := ELSEWHERE.match(path)) else ""
        fields = map(bytes.decode, self.agent.ask(verb, path))
        return [
            Status(
                prefix + inner, isdir == "true", int(size), int(at), int(block), int(copies), who
            )
            for inner, isdir, size, at, block, copies, who in zip(*[fields] * 7, strict=True)
        ]

    def _status(self, path: str) -> Status:
        native = super()._status
        return self._quickly(path, lambda: native(path), lambda: self._statuses("status", path)[0])

    def _list(self, folder: str, recursive: bool) -> list[Status]:
        def java(path: str) -> Iterator[Status]:
            for status in self._statuses("list", path):
                yield status
                yield from java(status.path) if recursive and status.isdir else ()

        native = super()._list
        return self._quickly(folder, lambda: native(folder, recursive), lambda: list(java(folder)))

    def _glob(self, pattern: str) -> list[Status]:
        return self._statuses("glob", pattern)

    def _size(self, path: str) -> int:
        return int(self.agent.ask("size", path)[0])

    def _read(self, path: str, start: int, end: int | None) -> Iterator[bytes]:
        if self.is_read_natively and not ELSEWHERE.match(path):
            with contextlib.suppress(RuntimeError, OSError):
                for piece in super()._read(path, start, end):
                    start += len(piece)
                    yield piece
                return
        size = self._status(path).length
        for at in range(start, end := size if end is None else min(end, size), READ):
            yield self.agent.ask("read", path, at, min(READ, end - at))[0]

    def _write(self, path: str, pieces: Iterable[bytes], block: int | None, action: str) -> None:
        with self.writing:
            with explained(action):
                self.agent.ask("create", path, block or "", handle := secrets.token_hex(8))
            for piece in pieces:
                with explained(action):
                    self.agent.ask("write", handle, bytes(piece))
            with explained(action):
                self.agent.ask("close", path, handle)

    def _rename(self, old: str, new: str, overwrite: bool) -> None:
        self.agent.ask("rename", old, new, overwrite)

    def _make_folder(self, path: str, permission: int | None) -> None:
        self.agent.ask("folder", path, permission or 0o777)  # Less the cluster's umask.

    def _delete(self, path: str, to_trash: bool) -> None:
        self.agent.ask("trash" if to_trash else "delete", path)

    def nodes(self) -> list[tuple[int, int]]:
        """Return the cores and the MiB of memory of each of YARN's nodes."""
        with explained("reach YARN"):
            try:
                fields = list(map(int, self.agent.ask("nodes", "", seconds=YARN_SECONDS)))
            except TimeoutError:
                raise UserError(
                    f"no ResourceManager answered in {YARN_SECONDS} s: start YARN, or correct "
                    f"its address in {self.conf_dir / 'yarn-site.xml'}"
                ) from None
        if not fields:
            raise UserError("YARN has no running NodeManager, so no task could start")
        return list(zip(fields[::2], fields[1::2], strict=True))

    def kill(self, application: str) -> None:
        """Ask YARN to end an application, and ignore a refusal."""
        with contextlib.suppress(RuntimeError, OSError):
            self.agent.ask("kill", application, seconds=YARN_SECONDS)
