"""Serves the workbench's pages of results and of failed runs."""

import itertools
import posixpath
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from hdfs_tools.errors import UserError
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.manifest import Manifest
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.report import page
from pydoop_jobs.results import comparing, history, plotting, seeking, viewing
from pydoop_jobs.results.keys import KeyFields
from pydoop_jobs.results.result import Result
from pydoop_jobs.web.books import SUFFIX
from pydoop_jobs.web.common import hdfs, paged, when

WIDTH, OFFERED = 300, 50
_line_counts: dict[tuple[str, ...], int] = {}  # By the paths and stamps of a result's parts.

pages = Blueprint("results", __name__)


def _result() -> ResultFolder:
    return ResultFolder.named(hdfs(), request.values["path"])


@pages.get("/results")
def results() -> str:
    """Show the list of past results and failures."""
    kept = list(history.results(hdfs()))
    failed = [Manifest.decode(file.read_bytes()) for file in history.failed_runs().values()]
    return render_template("results.html", failed=failed, **paged(kept, len(kept)))


@pages.get("/offered")
def offered() -> dict[str, list[tuple[str, str]]]:
    """Return the earlier results and HDFS files that the page offers as input, with labels."""
    latest = itertools.islice(history.results(hdfs()), OFFERED)
    earlier = [(kept.name, f"{run.job}, {when(run.started)}") for run, kept in latest]
    names = [posixpath.basename(each.path) for each in hdfs().children(hdfs().home)]
    others = [
        (f"hdfs:{name}", name) for name in names if name[0] != "." and name != history.UNNAMED
    ]
    books = [(f"hdfs:*{SUFFIX}", "All keyed books")] * any(name.endswith(SUFFIX) for name in names)
    return {"Earlier results": earlier, "In HDFS": books + others}


def _count(result: ResultFolder) -> int:
    parts = tuple(part.path + part.stamp for part in result.files("part-"))
    if parts not in _line_counts:
        _line_counts[parts] = sum(1 for _ in as_file(result.pieces()))
    return _line_counts[parts]


def _lines(result: ResultFolder) -> Iterable[bytes]:
    """Return the lines of a result that the request's search asks for."""
    if not (key := request.args.get("key")):
        return as_file(result.pieces())
    if "inside" not in request.args:
        return seeking.lines_of(result, key)
    fields = KeyFields(result)
    return (line for line in as_file(result.pieces()) if fields.holds(line, key))


@pages.get("/result")
def result() -> str:
    """Show one result's lines, a page at a time, with its report."""
    found = _result()
    count = sum(1 for _ in _lines(found)) if request.args.get("key") else _count(found)
    shown = paged((viewing.cells(line[: 40 * WIDTH]) for line in _lines(found)), count)
    return render_template(
        "result.html",
        result=found,
        report=page.section(found.manifest) if found.manifest.steps is not None else "",
        headings=viewing.headings(found, shown["rows"]),
        width=WIDTH,
        **shown,
    )


@pages.get("/result/line")
def whole_line() -> dict[str, list[str]]:
    """Return all the fields of one line of a result as JSON, where the page showed it cut short."""
    lines = itertools.islice(_lines(_result()), max(0, request.args.get("line", 0, int)), None)
    return {"cells": viewing.cells(next(lines, b""))}


@pages.post("/result/remove")
def remove() -> ResponseReturnValue:
    """Delete a result, or the record of a failed run."""
    if "run" in request.form:
        _failed_run().unlink()
    else:
        found = _result()
        if found.manifest.run != request.args["of_run"]:
            raise UserError(
                f"{found.name} has been replaced since that page was loaded, and is kept"
            )
        history.remove(found)
    return redirect(url_for(".results"))


@pages.get("/chart")
def chart() -> Response:
    """Return a result's chart as an SVG response, which is empty if there is no chart."""
    return Response(plotting.chart_of(_result()) or b"", mimetype="image/svg+xml")


def _failed_run() -> Path:
    if not (file := history.failed_runs().get(request.values["run"])):
        raise UserError("that run is no longer kept")
    return file


@pages.get("/failure")
def failure() -> str:
    """Show the report of a failed run."""
    manifest = Manifest.decode(_failed_run().read_bytes())
    return render_template("failure.html", run=manifest.run, report=page.section(manifest))


@pages.get("/report")
def report() -> Response:
    """Return the report of a result or of a failed run, as a download."""
    if "run" in request.args:
        whole = page.whole(Manifest.decode(_failed_run().read_bytes()))
    else:
        whole = viewing.report_page(_result())
    return Response(whole, headers={"Content-Disposition": "attachment; filename=report.html"})


@pages.get("/download/result.<any(txt, csv, jsonl, parquet):suffix>")
def download(suffix: str) -> Response:
    """Return a result as a file of the format that the suffix names."""
    with tempfile.TemporaryDirectory() as scratch:
        Result.open(request.args["path"]).save(file := Path(scratch, f"result.{suffix}"))
        return send_file(file.open("rb"), as_attachment=True, download_name=file.name)


@pages.get("/diff")
def diff() -> str:
    """Show how two results differ."""
    if len(names := request.args.getlist("path")) != 2:
        raise UserError("tick two results to compare")
    newer, older = (ResultFolder.named(hdfs(), name) for name in names)
    found = comparing.differences(hdfs(), older.name, newer.name)
    shown: dict[str, Any] = paged(found.changes, len(found.changes))
    return render_template("diff.html", older=older, newer=newer, found=found, **shown)


@pages.app_template_filter()
def cause(failure: str) -> str:
    """Return the line of a failure's report that names the exception, or else its first."""
    return [
        failure.partition("\n")[0],
        *re.findall(r"(?m)^[\w.]+(?:Error|Exception)\b.*", failure),
    ][-1]
