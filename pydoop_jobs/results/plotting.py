"""Draws a job's chart."""

import functools
import io
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.streams import as_file
from pydoop_jobs.analyses import charts
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.job import Job
from pydoop_jobs.programs.hadoop_settings import SEPARATOR
from pydoop_jobs.runner.preparing import Prepared

Chart = Callable[[Iterable[str], Any], None]
CUSTOM_CHART = "_chart.svg"
CJK_FONT = re.compile("SansCJK.*Regular|HanSans.*Regular|wqy-|DroidSansFallback|msyh\\.|simhei")
_DRAWING = threading.Lock()  # Matplotlib's settings are the whole process's.


def check(prepared: Prepared, file: Path) -> None:
    """Raise UserError before the job runs if its chart could not be drawn into the given file."""
    if prepared.conf.get(SEPARATOR, "\t") != "\t":
        raise UserError(f"--plot reads lines with tabs: leave out {SEPARATOR}")
    if file.suffix.lower() not in (".png", ".svg"):
        raise UserError(f"--plot {file}: the name must end in .png or .svg")


def draw(chart: Chart | None, pieces: Iterable[bytes], suffix: str) -> bytes:
    """Draw a chart of a result's lines, and return the image's bytes in the format of `suffix`."""
    import matplotlib
    from matplotlib.figure import Figure

    lines = (line.decode(errors="replace").removesuffix("\n") for line in as_file(pieces))
    picture, kind = io.BytesIO(), suffix[1:].lower()
    settings: Any = {
        "text.parse_math": False,  # A name may hold dollar signs.
        "font.family": ["sans-serif", *_cjk_fonts()],
        "svg.fonttype": "none",  # The viewer then draws the text, with all the fonts that it has.
    }
    with _DRAWING, matplotlib.rc_context(settings), warnings.catch_warnings(record=True) as caught:
        figure = Figure(figsize=(9, 5.5), layout="constrained")
        (chart or charts.labels_and_numbers)(lines, figure)
        figure.savefig(picture, format=kind, dpi=120)
    if kind == "png" and any("missing from font" in str(each.message) for each in caught):
        say("No font here has some of the chart's letters: install one, or plot to a .svg file")
    return picture.getvalue()


@functools.cache
def _cjk_fonts() -> list[str]:
    """Return the names of the installed Chinese, Japanese and Korean fonts.

    Found by their files, since Matplotlib's own list lacks any that was installed later.
    """
    from matplotlib import font_manager

    files = sorted(filter(CJK_FONT.search, font_manager.findSystemFonts()))
    for file in files:
        font_manager.fontManager.addfont(file)
    return [font_manager.get_font(file).family_name for file in files]


def keep_custom_chart(job: Job, result: ResultFolder) -> None:
    """If the job defines a chart function, draw the chart now and store it with the result."""
    if job.chart and not job.built_in_chart:
        try:
            picture = draw(job.chart, result.pieces(), ".svg")
        except Exception as failure:  # The result is whole, whatever the job's code raises.
            say(f"The job's chart could not be drawn: {failure!r}")
        else:
            result.hdfs.write(f"{result.side_folder}/{CUSTOM_CHART}", [picture])


def chart_of(result: ResultFolder) -> bytes | None:
    """Return a result's chart as an SVG, or None if its lines make no chart."""
    for kept in result.files(CUSTOM_CHART):
        return b"".join(kept.pieces())
    try:
        return draw(charts.BUILT_IN.get(result.manifest.chart or ""), result.pieces(), ".svg")
    except (UserError, ValueError, IndexError):
        return None
