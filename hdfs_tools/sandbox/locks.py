"""Takes file locks that Java sees too. The kernel frees them, so no lock is ever stale."""

import fcntl
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hdfs_tools import forks

FLOCK = struct.Struct("hhqqi4x")


def _whole_file(kind: int) -> bytes:
    return FLOCK.pack(kind, 0, 0, 0, 0)


@contextmanager
def holding(path: Path, *, shared: bool = False) -> Iterator[int]:
    """Wait for the lock on a file, and hold it within the `with`.

    It gives the lock's descriptor. The lock belongs to that, and so can last across exec.
    """
    with forks.held_off:
        file = forks.unshared(path.open("a+b"))
    with file:
        kind = fcntl.F_RDLCK if shared else fcntl.F_WRLCK
        fcntl.fcntl(file, fcntl.F_OFD_SETLKW, _whole_file(kind))
        yield file.fileno()


def holder(path: Path) -> int | None:
    """Return the ID of the process that holds a file's lock, or None if the lock is free.

    The ID is not positive if the kernel cannot say, as for a process in another container.
    """
    try:
        with path.open("rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _whole_file(fcntl.F_WRLCK))
    except FileNotFoundError:
        return None
    kind, *_, pid = FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else int(pid)
