"""Keeps our pipes, sockets and locks from the children that a user's program forks.

A server of ours ends when its pipe closes, and a lock is free when its file closes. Neither would
happen while the workers of a `ProcessPoolExecutor` held copies.
"""

import contextlib
import os
import threading
import weakref
from typing import Protocol, TypeVar


class HasDescriptor(Protocol):
    """Anything with a file descriptor: a file, a pipe or a socket."""

    def fileno(self) -> int: ...


File = TypeVar("File", bound=HasDescriptor)

# Hold this from opening a file until it is `unshared`, so that no other thread forks between.
held_off = threading.RLock()
_files: "weakref.WeakSet[HasDescriptor]" = weakref.WeakSet()


def unshared(file: File) -> File:
    """Register an open file or socket to be closed in every forked child, and return it."""
    with held_off:
        _files.add(file)
    return file


def _let_go_in_child() -> None:
    for file in list(_files):
        # The number stays taken, since the file object will close it some day.
        with contextlib.suppress(OSError, ValueError), open(os.devnull, "r+b") as nothing:
            os.dup2(nothing.fileno(), file.fileno(), inheritable=False)
    _files.clear()
    held_off._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(
    before=held_off.acquire, after_in_parent=held_off.release, after_in_child=_let_go_in_child
)
