"""Works out which files of a submission are its job, and keeps each guess that this took.

A reading is one possible answer: some files, each with a role such as mapper, and a style.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydoop_jobs.grading import notebooks, script_readings
from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.code import Code, is_code, not_imported
from pydoop_jobs.grading.entries import CLASSES, CS110, MRJOB, STREAMING, Entry, is_set_aside
from pydoop_jobs.grading.submissions import NeedsALook


def entry_in(top: Path, rules: Rules) -> Entry:
    """Return the program to run for an unpacked submission, with any doubts about that choice.

    Raise NeedsALook if no job is found, or if two are equally likely.
    """
    while len(inside := list(top.iterdir())) == 1 and inside[0].is_dir():
        top = inside[0]
    folders = [top, *sorted(path for path in top.rglob("*") if path.is_dir())]
    found = [entry for folder in folders for entry in _readings_in(folder, rules.require)]
    if not found:
        wanted = " and ".join(rules.require) or "one job file, or a mapper and a reducer"
        raise NeedsALook(f"no job was found: hand in {wanted}")

    def rank(entry: Entry) -> tuple[bool, bool, int]:
        inner = entry.folder.relative_to(top)
        is_aside = all(is_set_aside(str(inner / name)) for name in entry.files)  # Also with none.
        only_maps = all(step.keys() == {"mapper"} for step in entry.steps)
        return is_aside, only_maps, len(inner.parts)

    entry, *others = sorted(found, key=rank)
    for other in others:
        place = other.folder.relative_to(top)
        if other.folder != entry.folder and rank(other) == rank(entry):
            raise NeedsALook(f"{entry.folder.relative_to(top)} and {place} each hold a job")
        if (other.folder, set(other.files)) != (entry.folder, set(entry.files)):
            files = " + ".join(str(place / name) for name in other.files)
            entry.doubts.append(f"the job could also be {files or other.notebook}")
    if entry.tie:
        raise NeedsALook(entry.tie)
    if rules.style and entry.style not in (CLASSES, MRJOB):
        entry.style = rules.style
    used = _with_imports(entry)
    _choose_interpreters(entry, used)
    entry.doubts += _other_doubts(entry, used, top, rules)
    return entry


def _readings_in(folder: Path, required: Sequence[str]) -> list[Entry]:
    present = [path for path in sorted(folder.iterdir()) if path.is_file()]
    by_name = {path.name.lower(): path for path in present} | {path.name: path for path in present}
    asked = [file for name in required if (file := by_name.get(name) or by_name.get(name.lower()))]
    files = asked or present
    books = [file for file in files if file.suffix == ".ipynb"]
    is_complete = len(asked) == len(required)
    found = list(_readings_of(folder, files, are_required=bool(asked))) if is_complete else []
    if books and found:
        return [*found, Entry(folder, CLASSES, [], notebook=books[0].name)]
    if not books:
        return found
    choice = Entry(folder, CLASSES, [])
    notebook = choice.choose(books, "notebook")
    try:
        found = _readings_of_notebook(notebook, required)
    except NeedsALook as cause:
        found = [Entry(folder, CLASSES, [{"job": notebook.name}], tie=str(cause))]
    for entry in found:
        entry.notebook, entry.tie = notebook.name, entry.tie or choice.tie
        entry.doubts += choice.doubts
    return found


def _readings_of_notebook(notebook: Path, required: Sequence[str]) -> list[Entry]:
    folder = notebook.parent
    (written := folder / f"{notebook.stem} (cells)").mkdir(exist_ok=True)
    notebooks.write_files(notebook, written)
    made = [file.replace(folder / file.name) for file in sorted(written.iterdir())]
    written.rmdir()
    named = [file for file in made if file.name.lower() in map(str.lower, required)]
    if found := list(_readings_of(folder, named or made, are_required=False)):
        for command in script_readings.job_commands(notebooks.all_code(notebook)):
            found[0].doubts += _doubt_options(notebook.name, command, found[0])
        return found
    places = notebooks.write_definitions(notebook, file := folder / "notebook_cells.py")
    for entry in (found := list(_readings_of(folder, [file], are_required=False))):
        entry.cells = {file.name: places}
    return found


def _readings_of(folder: Path, paths: Sequence[Path], *, are_required: bool) -> Iterator[Entry]:
    """Yield each program that some files of a submission could make up, the likeliest first."""
    code = [Code(path) for path in paths if is_code(path)]
    # An exported notebook runs only in IPython, and a test is no part of a job.
    code = [x for x in code if "get_ipython" not in x.calls and not x.path.match("test_*.py")]
    ours = [file for file in code if {"pydoop", "pydoop_jobs"} & file.imports]
    mrjobs = [file for file in code if "mrjob" in file.imports and file.methods]
    if entry := _with_classes(folder, ours):
        yield entry
    scripts = [file for file in code if file not in ours and file not in mrjobs]
    yield from script_readings.readings(folder, scripts, are_required=are_required)
    if mrjobs:
        entry = Entry(folder, MRJOB, [])
        entry.steps = [{"job": _choose_program(entry, mrjobs, "job").name}]
        yield entry


def _choose_program(entry: Entry, files: Sequence[Code], role: str) -> Code:
    """Return the likeliest of the files that no other one imports."""
    chosen = entry.choose(not_imported(files, files), role)
    return next(file for file in files if file.path == chosen)


def _with_classes(folder: Path, files: Sequence[Code]) -> Entry | None:
    entry = Entry(folder, CLASSES, [])
    declaring = {"Job", "Step", "Factory", "Scripts"}
    jobs = [file for file in files if declaring & file.calls or "job" in file.names]
    mappers = [file for file in files if {"Mapper", "BlockMapper", "map"} & file.methods]
    reducers = [file for file in files if {"Reducer", "reduce"} & file.methods]
    if not jobs and not mappers:
        return None
    job = _choose_program(entry, jobs or mappers, "job")
    entry.steps = [{"job": job.name}]
    if jobs:
        _note_runs(entry, job)
    elif reducers and job.name not in (file.name for file in reducers):
        entry.steps = [
            {"job": job.name, "reducer": _choose_program(entry, reducers, "reducer").name}
        ]
        if not all(Path(name).stem.isidentifier() for name in entry.files):
            entry.tie = "its mapper and its reducer are in files that cannot be imported"
    return entry


def _note_runs(entry: Entry, file: Code) -> None:
    """Mark a student's file to be run as a script, if only its call of `run` names its job."""
    runs = [] if "run_task" in file.names else notebooks.runs_in(file.tree)
    assigned = (x for node in file.tree.body if isinstance(node, ast.Assign) for x in node.targets)
    has_job = any(getattr(target, "id", "") == "job" for target in assigned)
    if len({ast.unparse(call.args[0]) for call in runs}) == 1:
        entry.is_run_as_main = True
    elif runs and has_job and "__name__" in file.names:
        entry.doubts.append(f"{file.name} also runs jobs other than `job`")
    elif runs:
        entry.tie = f"{file.name} runs several jobs"


def _with_imports(entry: Entry) -> list[Code]:
    """Return the files of a student's program, followed by the student's modules they import."""
    used = [Code(entry.folder / name) for name in entry.files]
    for file in used:
        modules = {entry.folder / f"{name}.py" for name in file.imports}
        used += map(Code, filter(is_code, sorted(modules - {each.path for each in used})))
    return used


def _choose_interpreters(entry: Entry, used: Sequence[Code]) -> None:
    """Choose Python 2 or 3 for each script. One Python 2 script takes along others that suit it."""
    python = [file for file in used if file.is_python]
    ours = any("pydoop_jobs" in file.imports for file in python)
    old = [] if ours else [file for file in python if file.is_python_2]
    if entry.style not in (STREAMING, CS110):
        entry.doubts += [f"{x.name} is Python 2, which only scripts are run under" for x in old]
        old = []
    for file in (file for file in python if file.name in entry.files):
        goes_along = old and "python3" not in file.shebang and file.compiles_in_python_2
        imports_old = any(each.path.stem in file.imports for each in old)
        is_old = file in old or goes_along or imports_old
        entry.interpreters[file.name] = "python2" if is_old else "python3"
        if file in old and "python3" in file.shebang and file.parses_in_python_3:
            entry.doubts.append(f"{file.name} asks for Python 3, but uses Python 2's names")


def under_python_2(entry: Entry) -> Entry | None:
    """Return a copy of a student's program set to run under Python 2, or None if it cannot be."""
    if entry.style not in (STREAMING, CS110):
        return None
    files = [Code(entry.folder / name) for name in entry.interpreters]
    try:
        either = [x.name for x in files if "python3" not in x.shebang and x.compiles_in_python_2]
    except NeedsALook:  # There is no Python 2, and nothing in the code asks for one.
        return None
    interpreters = entry.interpreters | dict.fromkeys(either, "python2")
    is_mixed = len(either) < len(files) and not any(x.is_python_2 for x in files)
    if is_mixed or interpreters == entry.interpreters:
        return None
    return replace(entry, interpreters=interpreters)


def _other_doubts(entry: Entry, used: Sequence[Code], top: Path, rules: Rules) -> Iterator[str]:
    """Yield a sentence for each sign that the student's job needs options or files it lacks."""
    for file in used if entry.style != CS110 and not rules.settings else ():
        if file.takes_options and not entry.is_run_as_main:
            yield f"{file.name} may need arguments or settings, and was given none"
    paths = {file.path for file in used}
    for file in (Code(path) for path in sorted(top.rglob("*")) if is_code(path)):
        commands = script_readings.commands_in(file)
        for command in commands:
            yield from _doubt_options(file.name, command, entry)
        is_spare = not (commands or file.path in paths or rules.require or is_set_aside(file.name))
        if is_spare and file.reads_standard_input and entry.style not in (CLASSES, MRJOB):
            yield f"{file.path.relative_to(top)} was not run, and may be a part of the job"


def _doubt_options(file: str, command: list[str], entry: Entry) -> list[str]:
    options = script_readings.unused_options(command, entry.files)
    return [f"{file} starts the job with {options[0]}, which was not used"] if options else []
