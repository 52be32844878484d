"""Runs a job's code in a forked process, so that nothing which it does is seen afterwards."""

import contextlib
import functools
import gc
import importlib
import importlib.util
import itertools
import os
import pickle
import random
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from hdfs_tools.errors import UserError
from pydoop_jobs.loading.user_code import is_user_file

Target = TypeVar("Target")
ENDED = ""  # In place of a method's name, for a child's last message.

MARK = f"{__name__}.mark"  # In a child's `sys.modules`, before all that it imports.

_wanted: dict[str, str] = {}  # The libraries that the latest child imported.
_tried: set[str] = set()
_library_generators: list[random.Random] = []  # Those that were made as we imported a library.


class ProcessEnded(UserError):
    """An error for a task's process that was killed, or exited, before it had finished."""

    def __init__(self, status: int) -> None:
        """Keep the exit status, which for a signal is 128 plus its number."""
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        if self.status - 128 not in signal.valid_signals():
            return f"a task's Python exited with status {self.status} before it had finished"
        name = signal.Signals(self.status - 128).name
        cause = ", as happens when memory runs out" if name == "SIGKILL" else ""
        return f"a task's Python was killed by {name}{cause}"


def shell_status(wait_status: int) -> int:
    """Return a process's exit status, or 128 more than the signal that ended it."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


class _Recorder:
    """Stands in for an object of the parent's, and writes each call of its methods to a file."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __getattr__(self, method: str) -> Callable[..., None]:
        return functools.partial(self._record, method)

    def _record(self, method: str, *arguments: object) -> None:
        unwritten = memoryview(pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL))
        while unwritten:
            unwritten = unwritten[os.write(self._descriptor, unwritten) :]


class Forker(contextlib.AbstractContextManager["Forker"]):
    """Runs functions in forked children, one at a time, and replays their output in the parent."""

    def __init__(self, scratch: Path | None) -> None:
        self.calls = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115

    def __exit__(self, *_: object) -> None:
        self.calls.close()

    def run(self, work: Callable[[Target], None], target: Target) -> None:
        """Call `work` in a forked child, wait for it, and raise any exception that it raised.

        The child gets a proxy for `target`. Its method calls, which return nothing, are repeated on
        the real `target` afterwards.
        """
        _preload()
        self.calls.seek(0)
        self.calls.truncate()
        _flush_output()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()  # Python warns of the caller's other threads, which we do not need.
        if child == 0:
            self._be_child(work)
        try:
            status = shell_status(os.waitpid(child, 0)[1])
        except BaseException:
            with contextlib.suppress(OSError):  # It may have ended just now.
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
            raise
        for method, arguments in self._recorded():
            if method != ENDED:
                getattr(target, method)(*arguments)
                continue
            libraries, failure = arguments
            _wanted.update(libraries)
            if failure:
                raise failure
            return
        raise ProcessEnded(status)

    def _be_child(self, work: Callable[[Any], None]) -> NoReturn:
        recorder, me = _Recorder(self.calls.fileno()), os.getpid()
        try:
            reseed()
            sys.modules.pop(MARK, None)
            sys.modules[MARK] = sys.modules[__name__]
            failure = None
            try:
                work(recorder)
            except BaseException as raised:
                failure = raised
            if os.getpid() == me:  # The job may have forked too.
                recorder._record(ENDED, _wanted | _libraries_after(MARK), failure)
            _flush_output()
        finally:
            os._exit(1)  # Its last message, and not its status, says that it has finished.

    def _recorded(self) -> Iterator[tuple[str, tuple[Any, ...]]]:
        self.calls.seek(0)
        with open(self.calls.fileno(), "rb", closefd=False) as calls:
            while True:
                try:
                    yield pickle.load(calls)
                except (EOFError, pickle.UnpicklingError):  # The child may have died in mid-write.
                    return


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def reseed() -> None:
    """Reseed NumPy's and other libraries' random generators after a fork, so that tasks differ."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    for generator in _library_generators:
        generator.seed()


def _libraries_after(last: str) -> dict[str, str]:
    """Return the file of each module that was imported after `last`, and is not the user's."""
    names = list(itertools.takewhile(last.__ne__, reversed(sys.modules)))
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names}
    return {name: file for name, file in reversed(files.items()) if file and not is_user_file(file)}


def _preload() -> None:
    """Import the libraries that the last child imported, so that the next child inherits them."""
    libraries = {name: file for name, file in _wanted.items() if name not in _tried}
    _wanted.clear()
    if not libraries:
        return
    _tried.update(libraries)
    tops = {name.partition(".")[0] for name in libraries}
    usable = {top for top in tops if top in sys.modules or _file_of(top) == libraries.get(top)}
    before = _generators()
    for name in libraries:
        if name.partition(".")[0] in usable:
            with contextlib.suppress(Exception):  # The child that needs it will try again.
                importlib.import_module(name)
    _library_generators.extend(_generators() - before)


def _generators() -> set[random.Random]:
    return {each for each in gc.get_objects() if type(each) is random.Random}


def _file_of(package: str) -> str | None:
    """Return the file from which this process would import a package.

    The job may have changed `sys.path`, and so have imported a namesake.
    """
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None
