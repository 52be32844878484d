"""Defines the commands that read, compare and remove results."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from invoke import Context, Exit, task

from hdfs_tools.console import say, size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.tasks import ENGINE_HELP


@contextmanager
def _trouble_exits_with_2() -> Iterator[None]:
    """Make errors exit with status 2, for a command like `diff` whose status 1 is an answer."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (UserError, OSError) as mistake:
        raise Exit(f"error: {mistake}", code=2) from None


@task(
    iterable=["query"],
    help={
        "query": "the words that a line must hold",
        "index": "the index's HDFS folder (default: the latest that --job index made)",
        "phrase": "the words must follow one another",
        "count": "print only how many lines there are",
        "limit": "print at most this many lines",
        "engine": ENGINE_HELP,
    },
    positional=["query"],
)
@_trouble_exits_with_2()
def lookup(
    _: Context,
    query: Sequence[str],
    index: str | None = None,
    phrase: bool = False,
    count: bool = False,
    limit: int | None = None,
    engine: str | None = None,
) -> None:
    """Print each line of the indexed books that holds all the words.

    Like grep, it exits with 1 if there is none, and with 2 on trouble.
    """
    import itertools

    from hdfs_tools.engines import connect
    from pydoop_jobs.formats.result_folder import ResultFolder
    from pydoop_jobs.results import search
    from pydoop_jobs.words import words

    if not (wanted := words(" ".join(query))):
        raise UserError(f"{' '.join(query)!r} holds no word")
    if limit is not None and limit < 1:
        raise UserError("--limit takes a number above 0")
    with connect(engine) as hadoop:
        result = (
            ResultFolder.named(hadoop.hdfs, index) if index else search.latest_index(hadoop.hdfs)
        )
        library = search.Library(result)
        locations = library.locations(wanted)
        lines = library.lines(locations if phrase else locations[:limit])
        if phrase:
            matching = (line for line in lines if search.holds_phrase(line[1], wanted))
            lines = itertools.islice(matching, limit)
        if count:
            print(found := sum(1 for _ in lines) if phrase else len(locations[:limit]))
        else:
            found = search.print_lines(library, lines, wanted)
    if not found:
        raise Exit(None if count else f"No line matches in {result.name}.", code=1)


@task(help={"engine": ENGINE_HELP})
def results(_: Context, engine: str | None = None) -> None:
    """List past results, the latest last."""
    from datetime import datetime

    from hdfs_tools.engines import connect
    from pydoop_jobs.results import history

    rows = [("RESULT", "JOB", "TIME", "SIZE", "INPUT")]
    with connect(engine) as hadoop:
        for run, result in reversed(list(history.results(hadoop.hdfs))):
            size = size_in_words(sum(part.size for part in result.files("part-")))
            when = f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}"
            rows.append((result.name.removeprefix("hdfs:"), run.job, when, size, run.input))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@task(
    help={
        "result": "its HDFS folder",
        "key": "print only the lines of this key, or field of a key; exit with 1 if there are none",
        "skipped": "print the records that --skip-bad passed over instead",
        "engine": ENGINE_HELP,
    }
)
def show(
    _: Context,
    result: str,
    key: str | None = None,
    skipped: bool = False,
    engine: str | None = None,
) -> None:
    """Print a job's result, with its part files merged in the order of their keys."""
    from hdfs_tools.engines import connect
    from pydoop_jobs.formats.result_folder import SKIPPED, ResultFolder
    from pydoop_jobs.results import seeking

    with connect(engine) as hadoop:
        found = ResultFolder.named(hadoop.hdfs, result)
        if key is not None:
            if skipped:
                raise UserError("give either --key or --skipped")
            if not sum(map(sys.stdout.buffer.write, seeking.lines_of(found, key))):
                raise Exit(f"{found.name} has no key {key!r}.", code=1)
            return
        for each in found.files(SKIPPED) if skipped else [found]:
            sys.stdout.buffer.writelines(each.pieces())


@task(
    positional=["result"],
    help={
        "result": "its HDFS folder (default: the latest job, even if it failed)",
        "save": "write the report to this .html file, in place of printing a summary",
        "overwrite": "replace that file if it exists",
        "engine": ENGINE_HELP,
    },
)
def report(
    _: Context,
    result: str | None = None,
    save: str | None = None,
    overwrite: bool = False,
    engine: str | None = None,
) -> None:
    """Show what Hadoop did: the flow of the data, each task's load, and what stands out."""
    from hdfs_tools.engines import Connection
    from pydoop_jobs.formats.manifest import Manifest
    from pydoop_jobs.formats.result_folder import ResultFolder
    from pydoop_jobs.report import gist, page
    from pydoop_jobs.results import history, viewing
    from pydoop_jobs.results.saving import Destination

    if save and not save.lower().endswith((".html", ".htm")):
        raise UserError(f"--save {save}: a report's name ends in .html")
    saved = Destination("--save", save, overwrite) if save else None
    manifest = history.last_run() if result is None else Manifest()
    folder = None
    with Connection(engine or manifest.engine or None) as connection:
        if result is not None:
            manifest = (folder := ResultFolder.named(connection.hdfs(), result)).manifest
        elif saved and manifest.output and not manifest.failure:
            folder = ResultFolder(connection.hdfs(), manifest.output)
        if manifest.steps is None:
            raise UserError(f"{result} keeps no record of its tasks: run its job again")
        if not saved:
            print(*gist.lines(manifest), sep="\n")
        elif folder and folder.manifest.run == manifest.run:
            saved.write([viewing.report_page(folder)])
        else:
            saved.write([page.whole(manifest)])
    if saved:
        say(f"Saved: {save}")


@task(help={"a": "a result's HDFS folder, or a saved file", "b": "another", "engine": ENGINE_HELP})
@_trouble_exits_with_2()
def diff(_: Context, a: str, b: str, engine: str | None = None) -> None:
    """Compare two results, whatever their numbers of parts.

    It exits as diff does: 0 if they are the same, 1 if they differ, 2 on trouble.
    """
    from hdfs_tools.engines import connect
    from pydoop_jobs.results.comparing import compare

    with connect(engine) as hadoop:
        is_same = compare(hadoop.hdfs, a, b, sys.stdout.buffer)
    raise Exit(code=0 if is_same else 1)


@task(
    positional=["result"],
    iterable=["result"],
    help={"result": "its HDFS folder", "engine": ENGINE_HELP},
)
def remove(_: Context, result: Sequence[str], engine: str | None = None) -> None:
    """Delete results, with all that is kept of them."""
    from hdfs_tools.engines import connect
    from pydoop_jobs.formats.result_folder import ResultFolder
    from pydoop_jobs.results import history

    with connect(engine) as hadoop:
        folders = [ResultFolder.named(hadoop.hdfs, name) for name in dict.fromkeys(result)]
        for folder in folders:  # So that a slip in one name removes nothing.
            history.require_ours_alone(folder)
        for folder in folders:
            history.remove(folder)
            say(f"Removed {folder.name}")


@task(help={"engine": ENGINE_HELP})
def clean(_: Context, engine: str | None = None) -> None:
    """Free cached uploads, other versions' builds, and what interrupted commands left.

    Results and books stay.
    """
    from hdfs_tools.engines import connect
    from hdfs_tools.places import data_dir
    from pydoop_jobs.engines import first_use
    from pydoop_jobs.results import cleaning

    with connect(engine) as hadoop:
        freed = cleaning.clean(hadoop.hdfs, data_dir() / "tmp")
    say(f"Freed {size_in_words(freed + first_use.remove_other_versions())}")
