"""Provides the templates that a new job in the workbench can start from."""

import ast
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.programs.program import DATA
from pydoop_jobs.styles.classes import built_in
from pydoop_jobs.web.folder import Folder
from pydoop_jobs.web.jobs import UNNAMED, Options, SavedJob, check_name

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"  # A checkout has them.
TYPED = "7:1\tthe whale and the sea\n7:2\tthe ship\n8:1\tsea and ship\n"


class Starter(NamedTuple):
    """A template for a new job in the workbench: its description, its files and its options."""

    about: str
    files: dict[str, Path]  # By role.
    flags: str = ""  # As on the command line.
    is_loop: bool = False  # Whether its own code runs the job, round after round.


def _of(file: Path) -> Starter:
    about = ast.get_docstring(ast.parse(file.read_bytes())) or ""
    flags = re.search(r"^ *(--input (\w+=)?examples/.*)", about, re.M)
    is_loop = f"python examples/{file.name}" in about
    return Starter(about.partition("\n")[0], {"job": file}, flags[1] if flags else "", is_loop)


def _pair(folder: str, about: str) -> Starter:
    roles = ("mapper", "reducer")
    return Starter(about, {role: HERE / f"starters/{folder}/{role}.py.template" for role in roles})


def starters() -> dict[str, Starter]:
    """Return the templates for new jobs by name: one for each style, built-in job and example."""
    first = HERE.parent / "commands/templates/job.py.template"
    examples = {file.stem.replace("_", "-"): _of(file) for file in sorted(EXAMPLES.glob("*.py"))}
    return {
        "classes": Starter(
            "Mapper and Reducer classes that count words by length.", {"job": first}
        ),
        "functions": _pair("functions", "WebMapReduce's two functions, which make an index."),
        "scripts": _pair("scripts", "Two Streaming scripts that count words."),
        **{name: _of(file) for name, file in built_in().items()},
        **{name: example for name, example in examples.items() if example.flags},
    }


def _in_plain_form(source: str) -> str:
    """Return a job's source without `map_block`, which would hide a student's changes to `map`."""
    if "def map_block" not in source:
        return source
    source = re.sub(r"\n    def map_block.*\n(?:\n?        .*\n)+", "", source)
    source = re.sub(r"from pydoop_jobs.\w+ import (Gathering|Block)Mapper\n", "", source)
    source = re.sub(r"\((Gathering|Block)Mapper\)", "(Mapper)", source)
    return re.sub(r"(api import Context)(?!, Mapper)", r"\1, Mapper", source)


def start(folder: Folder, name: str, chosen: str) -> SavedJob:
    """Create the job `name` in a new folder from the template `chosen`, and return the job."""
    check_name(name)
    if (starter := starters().get(chosen)) is None:
        raise UserError(f"there is no example called {chosen!r}")
    if (home := folder.path(name)).exists():
        raise UserError(f"{name} exists: choose another name")
    home.mkdir()
    names = {role: f"{name if role == 'job' else role}.py" for role in starter.files}
    for role, file in starter.files.items():
        (home / names[role]).write_text(_in_plain_form(file.read_text("utf-8")), "utf-8")
    job = SavedJob(folder, f"{name}/{names.get('job', 'mapper.py')}")
    folder.path(job.typed).write_text(TYPED)
    options = Options(is_classes="job" in names, runs_main=starter.is_loop)
    if sample := next(DATA.glob(f"{chosen}.*"), None):
        options.inputs, options.is_typed = {UNNAMED: [_copied(sample, home)]}, False
    for flag, words in re.findall(r"--(\w+) (.*?)(?= --|$)", starter.flags):
        if flag == "set":
            options.settings = words
            continue
        paths = (word.rpartition("=") for word in words.split())
        files = {named: [_copied(EXAMPLES.parent / path, home)] for named, _, path in paths}
        if flag == "input":
            options.inputs, options.is_typed = files, False
        else:
            options.side_files = files[UNNAMED]
    job.save(options)
    return job


def _copied(data: Path, home: Path) -> str:
    (shutil.copytree if data.is_dir() else shutil.copyfile)(data, home / data.name)
    return data.name
