"""Runs `hadoop fs` in the JVM of the sandbox's HDFS, which saves starting one.

We send FileShell.java messages of a length and bytes: first the command, and then a piece of
standard input whenever it asks. Its messages have a byte for their kind before the length.
"""

import contextlib
import os
import signal
import socket
import struct
import sys
from collections.abc import Sequence

from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox

WANTS_INPUT, OUTPUT, ERRORS, STATUS, DECLINED = range(5)
HEADER = struct.Struct(">BI")
PIECE = 1 << 20
NEED_THEIR_OUTPUT = ("-cat", "-head", "-tail", "-text")  # The others go on if nobody reads it.
# With these options or paths, the command must run in a new JVM.
GENERIC_OPTIONS = {
    "-conf",
    "-D",
    "-fs",
    "-jt",
    "-files",
    "-libjars",
    "-archives",
    "-tokenCacheFile",
}
PER_PROCESS_PATHS = ("/dev/", "/proc/")


def run(sandbox: Sandbox, arguments: Sequence[str]) -> int | None:
    """Run `hadoop fs` inside the running HDFS daemon, and return the command's exit status.

    Return None, with nothing done, if the command needs a new JVM.
    """
    # An HDFS that an earlier release started has no shell, so the file's name has the process's.
    port = sandbox.run / f"shell-{sandbox.pid('hdfs')}"
    if not port.exists() or _needs_a_new_jvm(arguments):
        return None
    surroundings = f"{os.readlink('/proc/self/ns/mnt')} {os.environ.get('TZ', '')}"
    request = os.fsencode("\0".join([surroundings, os.getcwd(), *arguments]))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Java ends the command when we are gone.
    with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _send(connection, request)
        return _relay(connection, arguments[0])


def _needs_a_new_jvm(arguments: Sequence[str]) -> bool:
    return (
        not arguments
        or None in (sys.stdin, sys.stdout, sys.stderr)
        or any(word in GENERIC_OPTIONS or word.startswith("-D") for word in arguments)
        or any(path in word for word in arguments for path in PER_PROCESS_PATHS)
    )


def _send(connection: socket.socket, message: bytes) -> None:
    connection.sendall(len(message).to_bytes(4) + message)


def _write(descriptor: int, data: bytes) -> bool:
    """Write some bytes to a stream, and return whether all of them could be written."""
    unwritten = memoryview(data)
    with contextlib.suppress(OSError):
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
    return not unwritten


def _relay(connection: socket.socket, command: str) -> int | None:
    with connection.makefile("rb", PIECE) as messages:
        while len(header := messages.read(HEADER.size)) == HEADER.size:
            kind, size = HEADER.unpack(header)
            data = messages.read(size)
            if kind in (OUTPUT, ERRORS):  # Those are the numbers of their descriptors too.
                if not _write(kind, data) and kind == OUTPUT and command in NEED_THEIR_OUTPUT:
                    _write(ERRORS, f"{command[1:]}: Unable to write to output stream.\n".encode())
                    return 1
            elif kind == WANTS_INPUT:
                _send(connection, os.read(0, PIECE))
            else:
                return data[0] if kind == STATUS else None
    raise UserError("the sandbox stopped while the command was running")
