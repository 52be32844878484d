"""Where the user's files are kept, and how one is written safely."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs


def cache_dir() -> Path:
    """Return the folder for everything that can be built or downloaded again."""
    return Path(os.environ.get("PYDOOP_JOBS_CACHE") or platformdirs.user_cache_dir("pydoop-jobs"))


def own_cache_dir() -> Path:
    """Return the cache folder that this user can write. A teacher's shared cache is only read."""
    chosen = cache_dir().expanduser().absolute()
    is_others = chosen.exists() and not os.access(chosen, os.W_OK)
    return Path(platformdirs.user_cache_dir("pydoop-jobs")) if is_others else chosen


def disk_use(folder: Path) -> int:
    """Return the bytes that a folder's files take on the disk."""
    return sum(
        os.lstat(os.path.join(parent, name)).st_blocks * 512
        for parent, _, names in os.walk(folder)
        for name in names
    )


def data_dir() -> Path:
    """Return the folder that holds the sandbox, with all that the user stored in it."""
    chosen = os.environ.get("PYDOOP_JOBS_HOME") or platformdirs.user_data_dir("pydoop-jobs")
    return Path(chosen).expanduser().absolute()


def is_a_sandboxes(folder: Path) -> bool:
    """Return whether a folder of commands or settings belongs to a sandbox, and not to a
    cluster.
    """
    home = folder.parent.parent if folder.parts[-2:] == ("etc", "hadoop") else folder.parent
    return all(os.path.exists(home / name) for name in ("format", "run", "conf"))


@contextmanager
def draft_file(path: Path) -> Iterator[Path]:
    """Give a hidden name beside `path`. The file is removed unless the caller renames it."""
    draft = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write a local file that appears whole or not at all."""
    with draft_file(path) as draft:
        with draft.open("xb") as stream:
            yield stream
        draft.replace(path)
