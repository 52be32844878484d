"""Runs the chosen suites in a sandbox of their own, and prints a Markdown table."""

import importlib.util
import os
import statistics
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.suites import OURS, SUITES, Suites
from benchmarks.timing import Timing
from hdfs_tools import engines
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.places import writable_cache_dir
from hdfs_tools.sandbox.daemons import Sandbox

HEADER = (
    "| Case | Contender | Seconds | Against ours | All processes, MiB | Largest | Largest Python |"
)


def run(books: Path, names: Sequence[str], runs: int, chart: str | None) -> None:
    """Run the suites that are named, and print their table."""
    names = [*SUITES] if "all" in names else names
    if unknown := set(names) - {*SUITES, "firewall"}:
        raise UserError(f"--suite {unknown.pop()}: it takes all, firewall, {', '.join(SUITES)}")
    if runs < 1:
        raise UserError("--runs takes a number above 0")
    if chart and os.path.exists(chart):
        raise UserError(f"{chart} exists; remove it, or choose another name")
    if on_hadoop := [name for name in names if name in SUITES]:
        if not books.is_dir():
            raise UserError(f"{books} is not a folder: name a folder of books with --books")
        results = _run_on_hadoop(books.resolve(), on_hadoop, runs)
        _print_mean_of_plain_jobs(results)
        if chart:
            draw({case: times for case, times in results.items() if "PySpark" in times}, chart)
    if "firewall" in names:
        _run_firewall(runs)


def _run_on_hadoop(books: Path, names: Iterable[str], runs: int) -> dict[str, dict[str, Timing]]:
    if not importlib.util.find_spec("pyspark"):
        say("PySpark is left out: install this project with its [spark] extra to include it")
    results = {}
    writable_cache_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=writable_cache_dir()) as folder:
        os.environ["PYDOOP_JOBS_HOME"] = f"{folder}/sandbox"
        # Containers often set the last two, which would slow every contender's Python.
        for name in ("HADOOP_CONF_DIR", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        try:
            with engines.connect("local") as hadoop:
                suites = Suites(hadoop, books, Path(folder), runs)
                print(HEADER, "|---|---|" + "--:|" * 5, sep="\n", flush=True)
                for name in names:
                    say(f"Suite: {name}")
                    for case, times in SUITES[name](suites):
                        results[case] = times
                        print(*_rows(case, times), sep="\n", flush=True)
        finally:
            Sandbox().stop()
    return results


def _rows(case: str, times: dict[str, Timing]) -> Iterable[str]:
    for name, (seconds, *memory) in times.items():
        ratio = "" if name == OURS else f"{seconds / times[OURS].seconds:.3g}x"
        sizes = (f"{size >> 20:,}" for size in memory)
        time = f"{seconds:.3g}" if seconds < 100 else f"{seconds:,.0f}"
        cells = [case if name == OURS else "", name, time, ratio, *sizes]
        yield f"| {' | '.join(cells)} |"


def _print_mean_of_plain_jobs(results: dict[str, dict[str, Timing]]) -> None:
    for size, is_large in (("small", False), ("large", True)):
        ratios = {
            case: times["Java"].seconds / times[OURS].seconds
            for case, times in results.items()
            if "plain" in case.lower() and case.startswith("Large") == is_large
        }
        if ratios:
            mean = statistics.geometric_mean(ratios.values())
            slowest = min(ratios, key=ratios.__getitem__)
            print(f"\nJava's time over ours, on {len(ratios)} plain jobs with {size} input:")
            print(f"- the geometric mean is {mean:.2f}, and the target 3")
            print(f"- the least is {ratios[slowest]:.2f} ({slowest}), and the target 2")


def _run_firewall(runs: int) -> None:
    from benchmarks import firewall
    from controller.checkout import SetupError, find_pox

    try:
        print(firewall.run(find_pox(None), runs))
    except SetupError as mistake:
        raise UserError(str(mistake)) from None


def draw(results: dict[str, dict[str, Timing]], file: str) -> None:
    """Save a bar chart of the races that PySpark is in."""
    from matplotlib.figure import Figure

    colours = {OURS: "#2a6fb0", "Java": "#777777", "PySpark": "#b8b8b8"}
    figure = Figure(figsize=(8, 1 + 0.75 * len(results)), layout="constrained")
    axes = figure.subplots()
    for row, (name, colour) in enumerate(colours.items()):
        cases = [(at, times[name]) for at, times in enumerate(results.values()) if name in times]
        places, seconds = [at + row * 0.28 for at, _ in cases], [t.seconds for _, t in cases]
        axes.bar_label(axes.barh(places, seconds, 0.26, color=colour, label=name), fmt=" %.1f")
    axes.set_yticks([at + 0.28 for at in range(len(results))], [c.strip("`") for c in results])
    axes.invert_yaxis()
    axes.set_xlabel("Seconds for the whole command (shorter is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(file, dpi=120)
