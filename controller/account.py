"""Finds the user who gave the command, and acts with that user's permissions under sudo.

This package calls that user "the caller".
"""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple


class Account(NamedTuple):
    """Holds a user's ID, groups and home folder."""

    uid: int
    gid: int
    groups: list[int]
    home: str

    def popen_options(self) -> dict[str, Any]:
        """Return the arguments that make `subprocess` run a program as this user."""
        if self.uid == os.geteuid():
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": self.groups}


def caller() -> Account:
    """Return the account of the user who ran sudo, or else the account of this process."""
    uid = int(os.environ.get("SUDO_UID", 0)) if os.getuid() == 0 else os.getuid()
    if uid == os.getuid():
        return Account(uid, os.getgid(), [], os.path.expanduser("~"))
    entry = pwd.getpwuid(uid)
    return Account(uid, entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid), entry.pw_dir)


def stay_root_unless_caller_reads(path: Path) -> None:
    """Stop acting as the user who ran sudo, and stay root, if that user cannot read `path`.

    This happens after `sudo -i`, when the files are in root's home folder.
    """
    with as_caller():
        readable = os.access(path, os.R_OK, effective_ids=True)
    if not readable:
        os.environ.pop("SUDO_UID", None)


def keep_file(path: Path, content: bytes) -> None:
    """Create a file that belongs to the user who gave the command, even under sudo.

    An existing file is never overwritten. If writing fails, the partial file is removed.
    """
    with as_caller():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", buffering=0) as file:
            try:
                while content:
                    content = content[file.write(content) :]
            except OSError:
                path.unlink()
                raise


@contextmanager
def as_caller() -> Iterator[None]:
    """Run the `with` block with the file permissions of the user who ran sudo."""
    account = caller()
    if account.uid == os.geteuid():
        yield
        return
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    os.setgroups(account.groups)
    os.setegid(account.gid)
    os.seteuid(account.uid)
    try:
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)
