"""Converts WebMapReduce's `mapper(key, value)` and `reducer(key, iter)` functions to a `Job`.

Either may be a Streaming script instead. Keys and values are text.
"""

import ast
import difflib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from pydoop.mapreduce.api import Mapper, Reducer

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import keys
from pydoop_jobs.job import Component, Job, Step
from pydoop_jobs.loading import modules
from pydoop_jobs.programs.mistakes import can_take, place_of
from pydoop_jobs.programs.program import Translation
from pydoop_jobs.programs.stages import PassOn, stage_of
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.lines import TabPairs
from pydoop_jobs.styles.streaming.script import Command, Script, ScriptProgram
from pydoop_jobs.worker import reducing
from pydoop_jobs.worker.map_runners import MapRunner
from pydoop_jobs.worker.task import Context

NAMES = {"mapper": ["mapper"], "combiner": ["combiner", "reducer"], "reducer": ["reducer"]}
DECLARATIONS = (
    ast.FunctionDef,
    ast.ClassDef,
    ast.Import,
    ast.ImportFrom,
    ast.Assign,
    ast.AnnAssign,
)


def holds_function(file: Path, role: str) -> bool:
    """Return whether a file defines a WebMapReduce mapper or reducer, and so is not a script."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return file.suffix == ".py" and file.is_file() and b"wmr.emit" in file.read_bytes().lower()
    uses_wmr = any(getattr(node, "id", "").lower() == "wmr" for node in ast.walk(tree))
    defines = any(getattr(node, "name", None) in NAMES[role] for node in tree.body)
    return uses_wmr or (defines and all(map(_only_declares, tree.body)))


def _only_declares(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, DECLARATIONS)


def function_roles(folder: Path, commands: Mapping[str, Command], *, is_named: bool) -> list[str]:
    """Return which of mapper, combiner and reducer are WebMapReduce functions, and not scripts.

    With `is_named`, the user has said that they are functions.
    """
    return [
        role
        for role, command in commands.items()
        if command
        and command[:-1] in [(), ("python",), ("python3",)]
        and (is_named or holds_function(folder / command[-1], role))
    ]


class FunctionMapRunner(MapRunner):
    """Calls a WebMapReduce mapper function directly for each record, with no wrapper between."""

    def give(self, batch: Any, source: Source) -> None:
        if self.context.held is not None:
            return super().give(batch, source)
        function, key = self.mapper.function, None
        self.task.doing = lambda: f"mapping {source.name}, at the key {key!r:.200}"
        for key, value in self.reader.records(batch):
            if (returned := function(key, value)) is not None:
                self.task.check_returned(returned, "mapper", "Wmr.emit")
        self.count_records(batch.count(b"\n"), batch)
        return None


class Calling:
    """Wraps a WebMapReduce function as a mapper, a combiner or a reducer.

    A task's mapper and combiner may be in one file, and each has a `Wmr` of its own.
    """

    _map_runner = FunctionMapRunner

    def __init__(self, file: Path, role: str, context: Context) -> None:
        wmr = ModuleType("Wmr")  # Python finds a module's functions quickest.
        vars(wmr)["emit"] = context.emit_text
        self.function = _function(file, role, wmr)

    def map(self, context: Context) -> Any:
        return self.function(context.key, context.value)

    def reduce(self, context: Context) -> None:
        if (returned := self.function(context.key, context.values)) is not None:
            context.task.check_returned(returned, "reducer", "Wmr.emit")

    def close(self) -> None:
        pass


def _function(file: Path, role: str, wmr: object) -> Callable[[str, Any], Any]:
    module = modules.import_job(file.parent, Path(file.name), Wmr=wmr, wmr=wmr)
    second = "value" if role == "mapper" else "iter"
    wanted = f"{NAMES[role][-1]}(key, {second})"
    for name in NAMES[role]:
        if callable(function := getattr(module, name, None)):
            if not can_take(function, "key", second):
                raise UserError(f"{place_of(function)}write `def {name}(key, {second})`")
            return function
    close = difflib.get_close_matches(NAMES[role][-1], vars(module), 1)
    place = place_of(vars(module)[close[0]]) if close else ""
    raise UserError(f"{place}{file.name} has no function {wanted}")


class Piping(Mapper, Reducer):
    """Wraps a Streaming script as the mapper or reducer of a job of WebMapReduce functions."""

    def __init__(self, program: ScriptProgram, role: str, context: Context) -> None:
        self.program, self.role, self.context = program, role, context
        self.script: Script | None = None

    def map(self, context: Context) -> None:
        self._write(f"{context.key}\t{context.value}\n" if context.value else f"{context.key}\n")

    def reduce(self, context: Context) -> None:
        self._write("".join(f"{context.key}\t{value}\n" for value in context.values))

    def _write(self, lines: str) -> None:
        self.script = self.script or Script(self.role, self.program, self.context)
        self.script.write(lines.encode())

    def close(self) -> None:
        for line in itertools.chain.from_iterable(self.script.lines() if self.script else ()):
            self.context.emit(*line.decode(errors="backslashreplace").partition("\t")[::2])


def as_number(key: str) -> bytes:
    """Return the bytes that a key is sorted by under `--sort numeric`."""
    try:
        number = int(key) if key.strip("+- ").isdecimal() else float(key)
        return keys.encode((number, key))
    except (ValueError, keys.BadKey):
        raise keys.BadKey(
            f"--sort numeric needs numbers, and the key {key!r:.100} is not one"
        ) from None


@dataclass(frozen=True, kw_only=True)
class WebMapReduce(ScriptProgram):
    """A job of which at least one part is a WebMapReduce function."""

    name: str = "wmr"
    functions: Sequence[str]  # The roles that are functions, and not scripts.
    sort: str | None

    imports = (__name__,)

    def in_style_terms(self, report: str) -> str:
        return report.replace("context.values", "iter").replace("context.emit", "Wmr.emit")

    def translate(self, folder: Path) -> Translation:
        step = Step(
            self._component("mapper", folder) or PassOn,
            combiner=self._component("combiner", folder),
            reducer=self._component("reducer", folder) or reducing.PassOn,
            reader=TabPairs(),
            tidy_edited=lambda key, value: (str(key), str(value)),
        )
        job = Job(step, encode_key=as_number if self.sort == "numeric" else keys.encode)
        return stage_of(Translation(job, plain_part_names=True), self.stage)

    def _component(self, role: str, folder: Path) -> Component | None:
        if not (command := self.commands.of(role)):
            return None
        if role not in self.functions:
            return partial(Piping, self, role)
        file = folder / command[-1]
        _function(file, role, None)  # So that a mistake shows before any task starts.
        return partial(Calling, file, role)
