"""Which job a submission holds. It only reads the files, and what it cannot tell needs a look."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydoop_jobs.grading import notebooks
from pydoop_jobs.grading.submissions import NeedsALook
from pydoop_jobs.loading.modules import imported_names

SCRIPT_SUFFIXES = (".py", ".sh", ".awk", ".pl", ".rb")
LARGEST_SCRIPT = 1 << 20
ROLE_IN_NAME = {"mapper": "map", "combiner": "combin", "reducer": r"reduc|(?<![a-z])red(?![a-z])"}
SET_ASIDE = re.compile(
    r"(?<![a-z])(old|bak|backup|copy|orig(inal)?|draft|unused|te?mp|tests?|starter|template)(?![a-z])"
)
MRJOB_CLASS = r"(?m)^class \w+\(.*\bMRJob\b"
OUR_IMPORT = r"(?m)^\s*(from|import) +pydoop"
DECLARES_JOB = r"\b(Job|Step|Factory)\(|\bimport .*\bjob\b"
STARTS_A_JOB = r"(?m)^[^#\n]*(hadoop +jar|mapred +streaming|pydoop-jobs +submit|\| *sort.*\|.*red)"
READS_LINES = r"stdin|fileinput|input\(|argv|open\(0"
Step = dict[str, str]  # A file's name by its role.


@dataclass
class Entry:
    """What is to be run. It has `classes`, or `mrjob`, or `steps`."""

    folder: Path
    classes: str = ""
    is_run_as_main: bool = False  # Whether only running `classes` shows its job.
    mrjob: str = ""
    steps: list[Step] = field(default_factory=list)
    cells: dict[str, list[str]] = field(default_factory=dict)  # Each line's place in a notebook.

    def place(self, file: str, line: int) -> str:
        """Empty unless that is a line of the student's code."""
        if file in self.cells:
            return self.cells[file][line - 1] if 0 < line <= len(self.cells[file]) else ""
        own = (path for path in self.folder.rglob("*") if path.name == file and _is_code(path))
        is_real = any(0 < line <= text_of(path).count("\n") + 1 for path in own)
        return f"{file}, line {line}" if is_real else ""

    @property
    def scripts(self) -> list[Path]:
        return [self.folder / name for step in self.steps for name in step.values()]

    def data(self) -> list[str]:
        """The other files and folders, which it may open."""
        return sorted(path.name for path in self.folder.iterdir() if not _is_code(path))


def text_of(file: Path) -> str:
    """Code, to be searched."""
    return file.read_bytes().decode("utf-8-sig", "replace")


def _is_code(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > LARGEST_SCRIPT:
        return False
    return path.suffix in SCRIPT_SUFFIXES or (not path.suffix and text_of(path).startswith("#!"))


def _holds(file: Path, pattern: str) -> bool:
    return re.search(pattern, text_of(file)) is not None


def entry_in(folder: Path, required: Sequence[str]) -> Entry:
    """The job nearest the top of a folder. `required` are the files that were asked for."""
    _join_zips(folder)
    level = [folder]
    while level:
        found = [entry for each in level if (entry := _entry_at(each, required))]
        if len(found) > 1:
            one, other = (each.folder.relative_to(folder) for each in found[:2])
            raise NeedsALook(f"{one} and {other} each hold a job")
        if found:
            return found[0]
        level = sorted(path for each in level for path in each.iterdir() if path.is_dir())
    wanted = " and ".join(required) or "one job file, or a mapper and a reducer"
    raise NeedsALook(f"no job was found: hand in {wanted}")


def _join_zips(folder: Path) -> None:
    """A student may zip one file, and hand in the other as it is."""
    for opened in sorted(folder.rglob("* (unzipped)"), reverse=True):
        inner = list(opened.iterdir()) if opened.is_dir() else []
        if not any((opened.parent / path.name).exists() for path in inner):
            for path in inner:
                path.rename(opened.parent / path.name)


def _entry_at(folder: Path, required: Sequence[str]) -> Entry | None:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    if any(file.suffix == ".ipynb" for file in files):  # Its export runs only in IPython.
        files = [
            file for file in files if not (_is_code(file) and _holds(file, r"get_ipython\(\)"))
        ]
    by_name = {file.name.lower(): file for file in files}
    asked = [by_name[name.lower()] for name in required if name.lower() in by_name]
    is_complete = len(asked) == len(required)
    if is_complete and (entry := _among(folder, asked or files, are_asked=bool(asked))):
        return entry
    books = [file for file in asked or files if file.suffix == ".ipynb"]
    if not books:
        return None
    notebook = _only(books, "notebook")
    (written := folder / f"{notebook.stem} (cells)").mkdir(exist_ok=True)
    notebooks.write_files(notebook, written)
    made = [file.replace(folder / file.name) for file in sorted(written.iterdir())]
    written.rmdir()
    named = [file for file in made if file.name.lower() in map(str.lower, required)]
    if entry := _among(folder, named or made, are_asked=False):
        return entry
    places = notebooks.write_definitions(notebook, file := folder / "notebook_cells.py")
    if entry := _among(folder, [file], are_asked=False):
        entry.cells = {file.name: places}
    return entry


def _among(folder: Path, files: Sequence[Path], *, are_asked: bool) -> Entry | None:
    code = list(filter(_is_code, files))
    python = [file for file in code if file.suffix == ".py" and not file.match("test_*")]
    if jobs := [file for file in python if _holds(file, MRJOB_CLASS)]:
        return Entry(folder, mrjob=_only(jobs, "job").name)
    if entry := _with_classes(folder, python):
        return entry
    steps = _functions(python) or _scripts(code, are_asked=are_asked)
    return Entry(folder, steps=steps) if steps else None


def _only(files: Sequence[Path], what: str) -> Path:
    """Of some files that could be it, the one that is not an old copy or another's helper."""
    imported = {name for file in files if file.suffix == ".py" for name in imported_names(file)}
    current = [file for file in files if not SET_ASIDE.search(file.stem.lower())] or list(files)
    current = [file for file in current if file.stem not in imported] or current
    if len(current) > 1:
        raise NeedsALook(f"{current[0].name} and {current[1].name} could both be the {what}")
    return current[0]


def _with_classes(folder: Path, python: Sequence[Path]) -> Entry | None:
    ours = [file for file in python if _holds(file, OUR_IMPORT)]
    if jobs := [file for file in ours if _holds(file, DECLARES_JOB)]:
        job = _only([file for file in jobs if file.name == "job.py"] or jobs, "job")
        return Entry(folder, classes=job.name, is_run_as_main=_shows_job_by_running(job))
    mappers, reducers = (
        [file for file in ours if _holds(file, rf"(?m)^class \w+\(.*{role}\b|^\s+def {method}\(")]
        for role, method in (("Mapper", "map"), ("Reducer", "reduce"))
    )
    if not mappers:
        return None
    job = _only(mappers, "job")
    if reducers and job not in reducers:
        stems = [job.stem, _only(reducers, "reducer").stem]
        if not all(map(str.isidentifier, stems)):
            raise NeedsALook("its mapper and its reducer are in files that cannot be imported")
        (job := folder / "both_classes.py").write_text(
            "".join(f"from {stem} import *\n" for stem in stems)
        )
    return Entry(folder, classes=job.name)


def _shows_job_by_running(file: Path) -> bool:
    """Whether it calls `run` as it is imported, or has no job but the one that it gives `run`."""
    try:
        top = ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    if "run_task" in text_of(file) or not (runs := [c for s in top for c in notebooks.runs_in(s)]):
        return False
    if len({ast.unparse(call.args[0]) for call in runs}) == 1:
        return True
    if not _holds(file, r"(?m)^job *=") or not _holds(file, "__main__"):
        raise NeedsALook(f"{file.name} runs several jobs")
    return False


def _functions(python: Sequence[Path]) -> list[Step]:
    """WebMapReduce's, where one file has them all or each has its own."""
    emitting = [file for file in python if _holds(file, r"(?i)\bwmr\.emit")]
    roles = {
        role: [file for file in emitting if _holds(file, rf"(?m)^def +{role}\b")]
        for role in ROLE_IN_NAME
    }
    is_pipeline = len(set(map(_number, roles["mapper"])) - {None}) > 1
    if not roles["mapper"] or not roles["reducer"] or is_pipeline:
        return []
    return [{role: _only(files, role).name for role, files in roles.items() if files}]


def _bare_name(file: Path) -> str:
    return re.sub(r"map[-_ ]?reduce(?!r)", "", file.stem.lower())


def _role(file: Path) -> str | None:
    """By its name, or else by the WebMapReduce function that it defines."""
    if file.suffix == ".sh" and _holds(file, STARTS_A_JOB):
        return None
    named = [role for role, stem in ROLE_IN_NAME.items() if re.search(stem, _bare_name(file))]
    if not named and _holds(file, r"(?i)\bwmr\.emit"):
        named = [role for role in ROLE_IN_NAME if _holds(file, rf"(?m)^def +{role}\b")]
    return named[0] if len(named) == 1 else None


def _number(file: Path) -> int | None:
    """Of its step, as in `map2.py` or `step2_mapper.py`."""
    found = re.fullmatch(
        r"(?:map(?:per)?|reducer?|combiner?)[-_]?(\d+)|(?:step|stage|job)?[-_]?(\d+)[-_]\w+",
        _bare_name(file),
    )
    return int(found[1] or found[2]) if found else None


def _only_defines(file: Path) -> bool:
    return not _holds(file, r"""(?m)^(?!def |class |import |from |[\s#@'"]|\w+ *=|$)""")


def _scripts(code: Sequence[Path], *, are_asked: bool) -> list[Step]:
    roles = {file: role for file in code if (role := _role(file))}
    if are_asked and len(roles) < len(code) <= len(ROLE_IN_NAME):
        in_order = list(ROLE_IN_NAME) if len(code) == len(ROLE_IN_NAME) else ["mapper", "reducer"]
        return [dict(zip(in_order, (file.name for file in code), strict=False))]
    mappers = [file for file, role in roles.items() if role == "mapper"]
    if not mappers:
        return []
    numbers = {_number(file) for file in mappers if not SET_ASIDE.search(file.stem.lower())}
    is_pipeline = None not in numbers and len(set(map(_number, roles)) - {None}) > 1
    steps: dict[int, dict[str, list[Path]]] = {}
    for file, role in roles.items():
        if (number := _number(file) if is_pipeline else 0) is not None:
            steps.setdefault(number, {}).setdefault(role, []).append(file)
    chosen = [
        {role: _only(files, role) for role, files in steps[number].items()}
        for number in sorted(steps)
    ]
    for file in (file for step in chosen for file in step.values() if file.suffix == ".py"):
        if not _holds(file, rf"{READS_LINES}|(?i:wmr\.emit)") and _only_defines(file):
            raise NeedsALook(f"{file.name} has only definitions, and reads no input")
    if not any("reducer" in step for step in chosen):
        for file in (file for file in code if file not in roles and _holds(file, "stdin")):
            raise NeedsALook(f"{file.name} may be the reducer")
    return [{role: file.name for role, file in step.items()} for step in chosen]
