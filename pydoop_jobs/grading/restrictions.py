"""Restricts a process for good with no namespace: its files by Landlock, its calls by seccomp."""

import ctypes
import errno
import os
import platform
import resource
import struct
from collections.abc import Sequence

LIBC = ctypes.CDLL(None, use_errno=True)
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # Landlock's calls, on every processor.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
RIGHTS_BY_VERSION = {1: 13, 2: 14}  # How many rights over files each knows. Later ones know 15.
SCOPES_SINCE, OWN_SIGNALS_ONLY = 6, 2
SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVILEGES = 22, 36, 38
MAX_THREADS = 512

PROCESSORS = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # As seccomp names them.
# Each call's number on those two. None means that the processor has no such call.
REFUSED = {
    "socket": (41, 198),
    "io_uring_setup": (425, 425),  # Which could make a socket too.
    "setsid": (112, 157),  # These two would take a process out of the group that is ended.
    "setpgid": (109, 154),
    "truncate": (76, 45),  # Early Landlock lets it through.
}
SIGNALS = {
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_send_signal": (424, 424),
}
# Landlock has no say in these. They seem to work and do nothing, since copying a file calls them.
IGNORED = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
}
LOAD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
X32_CALLS = 0x40000000


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return int(getattr(LIBC, function)(*words))


def landlock_version() -> int:
    """Return the version of the kernel's Landlock, or 0 if it has none."""
    return max(0, _call("syscall", CREATE_RULESET, None, 0, 1))


def enter(
    readable: Sequence[str], listable: Sequence[str], writable: str, has_separate_account: bool
) -> None:
    """Limit this process and its children to some paths, and forbid them the network."""
    _checked(_call("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    _checked(_call("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0))  # So that orphans are still counted.
    if has_separate_account:
        resource.setrlimit(resource.RLIMIT_NPROC, (MAX_THREADS, MAX_THREADS))
    if version := landlock_version():
        _restrict_files(version, readable, listable, writable)
    may_signal = has_separate_account or version >= SCOPES_SINCE
    failures = dict.fromkeys(
        [*REFUSED.values(), *([] if may_signal else SIGNALS.values())], errno.EPERM
    )
    _restrict_calls(failures | ({} if has_separate_account else dict.fromkeys(IGNORED.values(), 0)))


def _restrict_files(
    version: int, readable: Sequence[str], listable: Sequence[str], writable: str
) -> None:
    everything = (1 << RIGHTS_BY_VERSION.get(version, 15)) - 1
    handled = struct.pack("=QQQ", everything, 0, OWN_SIGNALS_ONLY * (version >= SCOPES_SINCE))
    ruleset = _checked(_call("syscall", CREATE_RULESET, handled, len(handled), 0))
    rights = dict.fromkeys(listable, READ_DIR)
    for path in readable:
        rights[path] = EXECUTE | READ_FILE | (READ_DIR if os.path.isdir(path) else 0)
    rights |= {writable: everything, os.devnull: READ_FILE | WRITE_FILE}
    for path, allowed in rights.items():
        descriptor = os.open(path, os.O_PATH)
        _checked(_call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0))
        os.close(descriptor)
    _checked(_call("syscall", RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _restrict_calls(failures: "dict[tuple[int | None, int | None], int]") -> None:
    """Make some system calls fail with given errors.

    With an error of 0, a call only seems to succeed.
    """
    place = list(PROCESSORS).index(platform.machine())
    refusal = (RETURN, 0, 0, FAIL | errno.EPERM)
    steps = [(LOAD, 0, 0, 4), (JUMP_IF_EQUAL, 1, 0, PROCESSORS[platform.machine()]), refusal]
    steps += [(LOAD, 0, 0, 0), (JUMP_IF_AT_LEAST, 0, 1, X32_CALLS), refusal]
    for numbers, error in failures.items():
        if (number := numbers[place]) is not None:
            steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | error)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    _checked(_call("prctl", SET_SECCOMP, 2, program, 0, 0))
