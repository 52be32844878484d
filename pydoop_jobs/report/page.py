"""Writes a job's report as HTML that needs no network and no script."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import jinja2

from pydoop_jobs.formats.manifest import Manifest
from pydoop_jobs.report import code, facts
from pydoop_jobs.report.flow import flow_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["thousands"] = "{:,}".format
_TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()
_TEMPLATES.globals.update(facts=facts, flow_of=flow_of)


class FirstRows(NamedTuple):
    """The first rows of a result with their headings, for display above its report."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    has_more: bool


def section(manifest: Manifest, first: FirstRows | None = None) -> str:
    """Return a job's report as a fragment of HTML, for a notebook or another page."""
    return _render("section.html", manifest, first=first)


def whole(manifest: Manifest, first: FirstRows | None = None, chart: bytes | None = None) -> bytes:
    """Return a job's report as a complete HTML page. `chart` is an SVG to include."""
    page = _render("page.html", manifest, first=first, chart=chart)
    return page.encode(errors="backslashreplace")


def _render(template: str, manifest: Manifest, **more: Any) -> str:
    steps = facts.steps_of(manifest)
    started = manifest.started or (steps and steps[0].started)
    date = f"{datetime.fromtimestamp(started).astimezone():%Y-%m-%d %H:%M %Z}" if started else ""
    shown = manifest.job_code or code.of_older_result(manifest.job, manifest.code)
    return _TEMPLATES.get_template(template).render(
        manifest=manifest, steps=steps, date=date, code=shown, **more
    )


def stages(steps: Sequence[Sequence[Any]]) -> str:
    """Return what each task of a trace read, was given and emitted, as HTML for a notebook."""
    return _TEMPLATES.get_template("stages.html").render(steps=steps)
