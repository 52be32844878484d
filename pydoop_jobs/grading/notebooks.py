"""Turns a student's notebook into the files that it writes, or into one file of its classes."""

import ast
import json
import re
import shlex
from pathlib import Path

from pydoop_jobs.grading.submissions import NeedsALook

WRITES = re.compile(r"\s*%%(?:writefile|file) +(.*)\n?")
NOT_PYTHON = re.compile(r"\s*%%(?!time\b|capture\b)")
MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+ *= *)?[!%].*")
DEFINITIONS = (ast.ClassDef, ast.FunctionDef)
RUNNERS = ("run", "trace", "run_task")


def _code_cells(notebook: Path) -> dict[int, str]:
    try:
        cells = enumerate(json.loads(notebook.read_bytes())["cells"], 1)
        return {at: "".join(cell["source"]) for at, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise NeedsALook(f"{notebook.name} is not a whole notebook") from None


def all_code(notebook: Path) -> str:
    """Return the text of all of a notebook's code cells."""
    return "\n".join(_code_cells(notebook).values())


def write_files(notebook: Path, folder: Path) -> None:
    """Write the files of a notebook's `%%writefile` cells, all into one folder."""
    for source in _code_cells(notebook).values():
        if magic := WRITES.match(source):
            try:
                *flags, path = shlex.split(magic[1])
                with (folder / Path(path).name).open(
                    "a" if flags else "w", encoding="utf-8"
                ) as file:
                    file.write(source[magic.end() :].removesuffix("\n") + "\n")
            except (ValueError, OSError):
                raise NeedsALook(f"{notebook.name} has a %%writefile with no file's name") from None


def _parsed(source: str) -> list[ast.stmt]:
    """Return the statements in a notebook's cell.

    A cell that Python cannot read matters only if it defines something.
    """
    for text in (source, MAGIC.sub(r"\1pass", source)):
        try:
            return ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    if re.search(r"(?m)^(class|def) ", source):
        raise NeedsALook("one of its notebook's cells is not Python")
    return []


def _used(statement: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _set_by(statement: ast.AST) -> set[str]:
    """Return the names that a statement assigns, or whose objects it changes by a method call."""
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name | ast.Subscript | ast.Attribute):
            names |= _used(node) if isinstance(node.ctx, ast.Store) else set()
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names |= _used(node.value.func) if isinstance(node.value.func, ast.Attribute) else set()
    return names


def runs_in(statement: ast.AST) -> list[ast.Call]:
    """Return the calls in a statement that start a job."""
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call) and node.args)
    called = re.compile(rf"((pydoop_jobs|testing|pipes|pp)\.)*({'|'.join(RUNNERS)})")
    return [call for call in calls if called.fullmatch(ast.unparse(call.func))]


def write_definitions(notebook: Path, file: Path) -> list[str]:
    """Write a notebook's classes, its job and what they use to a Python file.

    Return, for each line of the file, its place in the notebook. The other statements are left out,
    since they try things on files that are not here.
    """
    cells = {at: text for at, text in _code_cells(notebook).items() if not NOT_PYTHON.match(text)}
    statements = [(at, statement) for at, text in cells.items() for statement in _parsed(text)]
    runs = [call for _, statement in statements for call in runs_in(statement)]
    if len({ast.unparse(call.args[0]) for call in runs}) > 1:
        raise NeedsALook(f"{notebook.name} runs several jobs")
    last_line = f"{ast.unparse(runs[0].func)}({ast.unparse(runs[0].args[0])})" if runs else ""
    needed, kept = {"job", "*", *_used(ast.parse(last_line))}, set[ast.stmt]()
    while more := {
        statement
        for _, statement in statements
        if statement not in kept
        and not runs_in(statement)
        and (isinstance(statement, DEFINITIONS) or needed & _set_by(statement))
    }:
        kept |= more
        needed = needed.union(*map(_used, more))
    lines, places = [], []
    for at, text in cells.items():
        in_cell = [each for cell, each in statements if cell == at and each in kept]
        spans = [range(_first_line(each), (each.end_lineno or 0) + 1) for each in in_cell]
        for number, line in enumerate(text.split("\n"), 1):
            if any(number in span for span in spans):
                lines.append(line)
                places.append(f"{notebook.name}, cell {at}, line {number}")
    file.write_text("\n".join([*lines, last_line, ""]), encoding="utf-8", errors="replace")
    return places


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
