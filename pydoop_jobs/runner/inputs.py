"""Turns what a user gives as a job's input, such as paths or a table, into files to read."""

import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hdfs_tools import sources
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.job import Job
from pydoop_jobs.readers.base import Reader

if TYPE_CHECKING:
    from hdfs_tools.hdfs import Hdfs

LONGEST_PATH = 300
TRIED_AS_PATHS = 10  # How many strings of a list are looked for, before it is taken for lines.
LIKE_A_PATH = re.compile(
    r"(hdfs|file|s3a):.*|\S*[/*]\S*|.*\.(txt|txt_gn|[ct]sv|jsonl?|parquet|log|xlsx?|gz|zip)"
)


class Input(NamedTuple):
    """One of a job's inputs: its files, its name if the job has several, and any special reader."""

    name: str | None
    files: Sequence[SourceFile]
    reader: Reader | None = None  # Where the input itself says how it is read.
    classes: Mapping[str, str] = {}  # The user's classes that are stored with an earlier result.


def classes_of(inputs: Sequence[Input]) -> dict[str, str]:
    """Return the pickled user classes that the job needs to read its inputs, by name.

    They come from the inputs that are earlier results, whose pairs may be objects of those classes.
    """
    return {name: pickled for given in inputs for name, pickled in given.classes.items()}


def from_command_line(job: Job, specs: Sequence[str]) -> Any:
    """Turn the values of `--input` into a list of paths, or into lists by name for `NAME=PATH`.

    `NAME=PATH` counts only for named inputs, since a path may hold `=`.
    """
    if not (names := job.input_names):
        return list(specs)
    named: dict[str, list[str]] = {}
    for spec in specs:
        name, equals, path = spec.partition("=")
        if not equals:
            ways = " or ".join(f"{name}={spec}" for name in sorted(names))
            raise UserError(f"--input {spec}: say which input it is: {ways}")
        named.setdefault(name, []).append(path)
    return named


def describe(given: Any) -> str:
    """Return an input in a few words, for messages and the list of results."""
    if isinstance(given, Mapping):
        return ", ".join(f"{name}={describe(each)}" for name, each in given.items())
    if isinstance(given, list | tuple):
        more = f" and {len(given) - 3:,} more" if len(given) > 3 else ""
        return ", ".join(map(describe, given[:3])) + more
    return (
        os.fspath(given).partition("\n")[0][:LONGEST_PATH]
        if isinstance(given, str | os.PathLike)
        else getattr(given, "_described", "a table")
    )


def resolve(
    job: Job,
    given: Any,
    reach_hdfs: Callable[[], "Hdfs"],
    scratch: Path,
    *,
    recursive: bool,
    on_hadoop: bool,
    from_python: bool,
) -> list[Input]:
    """Return a job's inputs as files, from paths, results or tables, or a dict of them by name.

    From Python, a list of strings that name no file is the lines of one.
    """
    named = dict(given) if isinstance(given, Mapping) else {None: given}
    reading = [step for number, step in enumerate(job.steps) if job.reads_input(number)]
    wanted = list(dict.fromkeys(name for step in reading for name in step.input_names))
    unread = named.keys() - wanted if all(step.input_names for step in reading) else set()
    if unread or not named.keys() >= set(wanted):
        had = ", ".join(map(str, named)) if named and None not in named else "no named ones"
        raise UserError(f"the job reads the inputs {', '.join(wanted)}, and was given {had}")
    inputs = []
    for name, items in named.items():
        takes_lines = from_python and not (isinstance(items, str) and "\n" not in items)
        items = list(items) if isinstance(items, list | tuple) else [items]
        if not items:
            raise UserError("an input is an empty list")
        if takes_lines and _are_lines(items, reach_hdfs):
            items = [lines_as_file(items, name)]
        paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
        if paths:
            hdfs = reach_hdfs() if on_hadoop or not sources.all_local(paths) else None
            readers = _readers_of(job, name)
            enters = functools.partial(_any_enters, readers)
            files = sources.find_all(paths, hdfs, scratch, recursive=recursive, enters=enters)
            read = {file.name for reader in readers for file in reader.chosen(files)}
            inputs.append(Input(name, [file for file in files if file.name in read]))
        for item in (item for item in items if not isinstance(item, str | os.PathLike)):
            if isinstance(item, sources.MemoryFile) and on_hadoop:
                with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
                    copy.write(item.data)
                inputs.append(Input(name, [sources.scratch_file(copy.name, item.name)]))
            elif isinstance(item, SourceFile):
                inputs.append(Input(name, [item]))
            elif isinstance(item, Parts):
                inputs.append(_of_result(job, name, item))
            elif hasattr(item, "_parts"):
                inputs.append(_of_result(job, name, item._parts(reach_hdfs())))
            else:
                inputs.append(_of_table(job, name, item, scratch))
    return inputs


def lines_as_file(lines: Iterable[str], name: str | None) -> SourceFile:
    """Return some lines as a file in memory, which has the input's name."""
    text = "".join(line.rstrip("\n") + "\n" for line in lines)
    return sources.memory_file(name or "input", text.encode())


def _are_lines(items: Sequence[Any], reach_hdfs: Callable[[], "Hdfs"]) -> bool:
    """Return whether a list of strings given as input is lines of text, and not paths of files."""
    if not all(isinstance(item, str) for item in items) or all(map(LIKE_A_PATH.fullmatch, items)):
        return False
    names = [item for item in items[:TRIED_AS_PATHS] if item.strip() and item.isprintable()]
    if any(sources.exists(name, reach_hdfs) for name in names):
        return False
    say(f"Took the input for lines of text, since {items[0]!r:.60} names no file or folder")
    return True


def _readers_of(job: Job, name: str | None) -> list[Reader]:
    return [
        job.reader(number, name)
        for number, step in enumerate(job.steps)
        if job.reads_input(number) and (not step.input_names or name in step.input_names)
    ]


def _any_enters(readers: Sequence[Reader], folder: str) -> bool | None:
    answers = {reader.enters(folder) for reader in readers} - {None}
    return any(answers) if answers else None


def _of_result(job: Job, name: str | None, parts: Parts) -> Input:
    """Return an earlier result as an input: its pairs, unless the job names a reader for it."""
    from pydoop_jobs.readers.lines import TabPairs
    from pydoop_jobs.readers.pairs import ResultPairs, TablePairs

    step = next((step for step in job.steps if name in step.input_names), job.steps[0])
    if step.reader_for(name) and (name is None or isinstance(step.reader, Mapping)):
        return Input(name, parts.files("part-"))
    _refuse_arguments(job, name, "an earlier result, whose pairs arrive as they are")
    if parts.table:
        return Input(name, parts.files("part-"), TablePairs(parts.table))
    if not (typed := parts.typed_files()):
        return Input(name, parts.files("part-"), TabPairs())
    files = [file for file, _ in typed]
    prefixes = {file.name: prefix for file, prefix in typed}
    reader = ResultPairs(prefixes, {file.name for file in files if parts.is_trusted(file)})
    return Input(name, files, reader, parts.classes())


def _refuse_arguments(job: Job, name: str | None, what: str, *, but: str = "") -> None:
    """Raise UserError if a reader has `where`, `columns` or `types` that this input ignores."""
    for reader in _readers_of(job, name):
        for argument in ("where", "columns", "types"):
            if argument != but and getattr(reader, argument, None):
                raise UserError(
                    f"{type(reader).__name__}({argument}=...) is for files, and the input "
                    f"{name + ' ' if name else ''}is {what}: leave {argument}= out, or give each "
                    "input its own reader, as in reader={NAME: ...}"
                )


def _of_table(job: Job, name: str | None, table: Any, scratch: Path) -> Input:
    """Write an Arrow table or DataFrame to a temporary Parquet file, and return it as an input."""
    from pydoop_jobs.readers.parquet import Parquet
    from pydoop_jobs.tables.frames import write_table

    if not any(
        hasattr(table, each) for each in ("__arrow_c_stream__", "__dataframe__", "to_frame")
    ):
        raise UserError(
            f"an input is a path, a result, an Arrow table or a DataFrame, not {table!r:.80}"
        )
    picks = {tuple(getattr(reader, "columns", None) or ()) for reader in _readers_of(job, name)}
    what = "a table in memory, which has its types and no partitions"
    _refuse_arguments(job, name, what, but="columns" if len(picks) == 1 else "")
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
        write_table(table, file)
    shown = f"the table {name or Path(file.name).name[3:]}"
    return Input(
        name, [sources.scratch_file(file.name, shown)], Parquet(columns=max(picks) or None)
    )
