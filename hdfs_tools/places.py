"""Names the folders for the cache and the sandbox, and writes local files atomically."""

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


def writable_cache_dir() -> Path:
    """Return a cache folder that this user can write to. A class's shared cache is read-only."""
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
    """Return the sandbox's folder, which holds the user's private HDFS and its logs."""
    chosen = os.environ.get("PYDOOP_JOBS_HOME") or platformdirs.user_data_dir("pydoop-jobs")
    return Path(chosen).expanduser().absolute()


def is_a_sandboxes(folder: Path) -> bool:
    """Return whether a `bin` or configuration folder is a sandbox's, and not a real cluster's."""
    home = folder.parent.parent if folder.parts[-2:] == ("etc", "hadoop") else folder.parent
    return all(os.path.exists(home / name) for name in ("format", "run", "conf"))


@contextmanager
def draft_file(path: Path) -> Iterator[Path]:
    """Give a temporary path beside `path`, whose file is removed unless the caller renames it."""
    draft = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Open a local file for writing, so that it appears whole or not at all."""
    with draft_file(path) as draft:
        with draft.open("xb") as stream:
            yield stream
        draft.replace(path)
