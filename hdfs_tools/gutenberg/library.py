"""The lab's shared folder of raw books, in which `group8/2701` names a book."""

import os
import posixpath
import re

LAB_NAME = re.compile(r"(group[0-9]+)/([0-9]+)(?:\.txt)?")
DEFAULT_ROOT = "/shared/gutenberg/all"


def lab_path(name: str, root: str | None) -> str | None:
    """Return where the lab keeps a book such as `group8/2701`. None for any other kind of name."""
    if match := LAB_NAME.fullmatch(name):
        root = root or os.environ.get("PYDOOP_JOBS_LIBRARY") or DEFAULT_ROOT
        return posixpath.join(root, match[1], f"{match[2]}.txt")
    return None
