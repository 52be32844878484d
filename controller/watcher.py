"""Reloads a policy file when it is saved."""

import fcntl
import logging
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .policy.model import PolicyError
from .policy.names import NO_NAMES, Names
from .policy.reader import read_policy
from .program import Program

log = logging.getLogger("misc.firewall")

_POLL_SECONDS = 0.1
# Half a file can be a valid policy that denies less, so wait until the editor has finished.
_QUIET_SECONDS = 0.5
_THREAD_SWITCH_SECONDS = 0.00005


class PolicyFile:
    """Loads a policy's file, and remembers which version of the file it last read."""

    def __init__(self, path: Path, names: Names = NO_NAMES) -> None:
        self.path = path
        self._names = names
        self._read_version = self._version()

    def load(self) -> Program:
        """Read and compile the policy. Raises PolicyError if the file is bad."""
        # Switch threads often while a large policy is parsed. Otherwise POX's main thread waits 5
        # ms for the interpreter lock after each system call.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
        try:
            return Program(read_policy(self.path, self._names))
        finally:
            sys.setswitchinterval(interval)

    def watch(self, on_change: Callable[[Program], None]) -> NoReturn:
        """Poll the policy file for ever, and call `on_change` with each valid new version.

        An invalid version is logged and otherwise ignored.
        """
        while True:
            time.sleep(_POLL_SECONDS)
            version = self._version()
            if version == self._read_version:
                continue
            time.sleep(_QUIET_SECONDS)
            if self._has_writer():
                log.warning("keeping the old policy until %s is closed", self.path)
                while self._has_writer():
                    time.sleep(_POLL_SECONDS)
            try:
                program = self.load()
            except PolicyError as error:
                if self._accept(version):
                    log.error("keeping the old policy: %s", error)
            else:
                if self._accept(version):
                    on_change(program)

    def _has_writer(self) -> bool:
        """Return whether some process has the file open for writing.

        Linux refuses a read lease on such a file. Only the file's owner and root may ask for a
        lease.
        """
        try:
            with self.path.open("rb") as file:
                # A new writer ends the lease with a signal, and the default, SIGIO, would end POX.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as refusal:
            return isinstance(refusal, BlockingIOError)
        return False

    def _accept(self, version: tuple[int, ...] | None) -> bool:
        """Mark `version` of the file as read and return True, unless the file has changed again."""
        if self._version() != version:
            return False
        self._read_version = version
        return True

    def _version(self) -> tuple[int, ...] | None:
        """Return values that change whenever the file does, or None if the file is missing."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
