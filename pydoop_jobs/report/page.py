"""A report as HTML that needs no network and no script."""

from collections.abc import Sequence
from typing import Any

import jinja2

from pydoop_jobs.report.facts import steps_of
from pydoop_jobs.report.flow import flow_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["thousands"] = "{:,}".format


def section(
    manifest: dict[str, Any], rows: Sequence[Sequence[Any]] = (), more: bool = False
) -> str:
    """For a notebook or another page. `rows` are the result's first, under their header."""
    return _TEMPLATES.get_template("report.html").render(
        manifest=manifest, steps=steps_of(manifest), flow_of=flow_of, rows=rows, more=more
    )


def whole(manifest: dict[str, Any]) -> bytes:
    """The report as a page of its own."""
    page = _TEMPLATES.get_template("page.html").render(job=manifest["job"], body=section(manifest))
    return page.encode(errors="backslashreplace")


def stages(steps: Sequence[Sequence[Any]]) -> str:
    """What each task of a trace read, was given and emitted, for a notebook."""
    return _TEMPLATES.get_template("stages.html").render(steps=steps)
