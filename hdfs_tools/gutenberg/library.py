"""Finds books in a course's shared HDFS folder, where a name such as `group8/2701` is a book."""

import os
import posixpath
import re

LAB_NAME = re.compile(r"(group[0-9]+)/([0-9]+)(?:\.txt)?")
DEFAULT_ROOT = "/shared/gutenberg/all"


def lab_path(name: str, root: str | None) -> str | None:
    """Return the HDFS path of a course's book such as `group8/2701`, or None for another name."""
    if match := LAB_NAME.fullmatch(name):
        root = root or os.environ.get("PYDOOP_JOBS_LIBRARY") or DEFAULT_ROOT
        return posixpath.join(root, match[1], f"{match[2]}.txt")
    return None
