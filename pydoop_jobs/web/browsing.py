"""Serves the workbench's pages that browse the folders and files of HDFS."""

import posixpath

from flask import Blueprint, render_template, request

from hdfs_tools.errors import UserError
from pydoop_jobs.web.common import hdfs, paged

HEAD, BLOCKS = 4 << 10, 200

pages = Blueprint("browsing", __name__)


@pages.get("/hdfs")
def browse() -> str:
    """Show a folder or a file in HDFS."""
    path = hdfs().absolute(request.args.get("path", "."))
    if (status := hdfs().status(path)) is None:
        raise UserError(f"hdfs:{path} does not exist")
    about = {"path": path, "parent": posixpath.dirname(path)}
    if status.isdir:
        visible = [
            each for each in hdfs().children(path) if posixpath.basename(each.path)[0] != "."
        ]
        return render_template("folder.html", **about, **paged(visible, len(visible)))
    starts = range(0, status.length, status.blocksize)
    blocks = [(start, min(starts.step, status.length - start)) for start in starts[:BLOCKS]]
    head = hdfs().read(path, 0, HEAD)
    text = "" if b"\0" in head else head.decode(errors="replace")
    return render_template(
        "file.html", **about, status=status, blocks=blocks, count=len(starts), head=text
    )
