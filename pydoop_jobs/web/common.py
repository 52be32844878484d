"""Gives the workbench's pages their folder, their running commands, HDFS and paging."""

import itertools
import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from flask import current_app, g, request

from hdfs_tools.engines import Connection
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs.web.commands import Commands
from pydoop_jobs.web.folder import Folder

PAGE = 50


def folder() -> Folder:
    """Return the user's folder of jobs, which this web server was started in."""
    return current_app.config["FOLDER"]


def commands() -> Commands:
    """Return the child processes, such as `submit`, that this web server has started."""
    return current_app.config["COMMANDS"]


def hdfs() -> Hdfs:
    """Return the HDFS client. It is held for one request, so that an idle sandbox may stop."""
    return g.setdefault("connection", Connection(None)).hdfs()


def disconnect(_: object) -> None:
    """Close the current web request's connection to HDFS, if it opened one."""
    if connection := g.pop("connection", None):
        connection.close()


def paged(items: Iterable[Any], count: int) -> dict[str, Any]:
    """Return the page of `items` that the request asks for, with the numbers for `pager.html`."""
    number, pages = max(1, request.args.get("page", 1, int)), math.ceil(count / PAGE)
    first = (number - 1) * PAGE
    rows = list(itertools.islice(items, first, first + PAGE)) if number <= pages else []
    return {"rows": rows, "first": first, "count": count, "page": number, "pages": pages}


def when(seconds: float) -> str:
    """Return a Unix time as a local date and time of day."""
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
