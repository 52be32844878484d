"""The `hdfs-native` client, made safe to wait for and safe to use after a fork.

Its calls block in Rust, where they have no time limit and Python sees no signal. So each is made
in a helper thread, for which the caller waits.
"""

import ctypes
import functools
import importlib
import importlib.machinery
import importlib.util
import itertools
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

Answer = TypeVar("Answer")

PATIENCE_SECONDS = 30
TIDYING_SECONDS = 1  # While an earlier call is still unanswered.
HELPER_IDLE_SECONDS = 5
LISTED_AT_ONCE = 1000
EXTENSION = "hdfs_native._internal"

_clients: "weakref.WeakSet[NativeClient]" = weakref.WeakSet()
_fsspecs: set[Any] = set()


class _Helpers:
    """A pool of daemon threads. Python would wait at exit for those of a `ThreadPoolExecutor`."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self.idle = threading.Semaphore(0)

    def submit(self, call: Callable[[], Answer]) -> Future[Answer]:
        answer: Future[Answer] = Future()
        if not self.idle.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()
        self.calls.put((answer, call))
        return answer

    def _serve(self) -> None:
        while True:
            try:
                self._answer(*self.calls.get(timeout=HELPER_IDLE_SECONDS))
            except queue.Empty:
                if self.idle.acquire(blocking=False):
                    return

    def _answer(self, answer: Future[Any], call: Callable[[], Any]) -> None:
        try:
            answer.set_result(call())
        except BaseException as failure:  # A panic in Rust is no Exception.
            answer.set_exception(failure)
        self.idle.release()


class NativeClient:
    """One connection to an HDFS. Every call ends, and Ctrl-C interrupts it."""

    def __init__(self, url: str | None, config: dict[str, str], config_dir: Path) -> None:
        self.library = _library(os.getpid())
        self.client = self.library.Client(url, config, str(config_dir))
        self.helpers = _Helpers()
        self.unanswered: Future[Any] | None = None
        _clients.add(self)

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of `hdfs_native.Client` by its name, with a time limit."""
        return self.wait_for(getattr(self.client, method), *arguments)

    def wait_for(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """Return the result of a call to HDFS, or raise TimeoutError if HDFS does not answer."""
        is_silent = self.unanswered is not None and not self.unanswered.done()
        seconds = TIDYING_SECONDS if is_silent else PATIENCE_SECONDS
        answer = self.helpers.submit(functools.partial(function, *arguments))
        try:
            return answer.result(seconds)
        except TimeoutError:
            raise TimeoutError(f"HDFS gave no answer in {PATIENCE_SECONDS} s") from None
        finally:
            if not answer.done() and not is_silent:
                self.unanswered = answer

    def list(self, folder: str, recursive: bool) -> Iterator[Any]:
        """Yield the statuses in a folder, fetched a batch at a time."""
        statuses = self.call("list_status", folder, recursive)
        while some := self.wait_for(tuple, itertools.islice(statuses, LISTED_AT_ONCE)):
            yield from some

    def read(self, path: str, start: int, end: int | None) -> Iterator[bytes]:
        """Yield a range of a file's bytes. Each piece has its own time limit."""
        file = self.call("read", path)
        end = file.size if end is None else min(end, file.size)
        if start < end:
            pieces = self.wait_for(file.read_range_stream, start, end - start)
            yield from iter(lambda: self.wait_for(next, pieces, None), None)

    def create(self, path: str, block_size: int | None) -> Any:
        """Open a file in HDFS for writing, and return its writer, which the caller must close."""
        options = self.library.WriteOptions(block_size=block_size)
        return self.wait_for(self.client.inner.create, path, options)


_IMPORTED_BY = os.getpid()


@functools.cache
def _library(process: int) -> ModuleType:
    """Return the module `hdfs_native`.

    It keeps connections in a global, so a forked child loads its own copy.

    A child that took one of its parent's connections would wait for ever, for a thread that only
    the parent has.
    """
    inherited = sys.modules.get(EXTENSION)
    if inherited and process != _IMPORTED_BY:
        with open(os.memfd_create("hdfs-native"), "wb", closefd=False) as copy:
            copy.write(Path(str(inherited.__file__)).read_bytes())
            path = f"/proc/self/fd/{copy.fileno()}"
        loader = importlib.machinery.ExtensionFileLoader(EXTENSION, path)
        spec = importlib.util.spec_from_file_location(EXTENSION, path, loader=loader)
        assert spec
        del sys.modules["hdfs_native"], sys.modules[EXTENSION]
        sys.modules[EXTENSION] = importlib.util.module_from_spec(spec)
        loader.exec_module(sys.modules[EXTENSION])
    return importlib.import_module("hdfs_native")


def keep_fsspecs_clients() -> None:
    """Keep fsspec's HDFS clients alive across a fork. pandas reads HDFS through them."""
    if adapter := sys.modules.get("hdfs_native.fsspec"):
        _fsspecs.update(adapter.HdfsFileSystem._cache.values())


def _never_free_inherited_clients() -> None:
    """Keep a forked child from freeing its parent's HDFS clients.

    Freeing a client waits for its threads, which exist only in the parent.
    """
    for client in _clients:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(client))


os.register_at_fork(after_in_child=_never_free_inherited_clients)
