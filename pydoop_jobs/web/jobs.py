"""Finds the jobs in the user's folder. Each keeps its options in a file beside its code."""

import posixpath
import re
import shlex
import sys
from collections.abc import Container, Iterator

import msgspec

from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file
from pydoop_jobs.loading.modules import NEVER_USER_MODULES, imported_names
from pydoop_jobs.web.folder import Changed, Folder, Text, last_name

OPTIONS = ".workbench.json"
TYPED = "input.txt"
SUBMITTED = f".submitted/{TYPED}"
UNNAMED = ""  # The input of a job that names none.
PARTNERS = {
    "mapper": {"combiner": "combiner", "reducer": "reducer"},
    "map": {"combiner": "combine", "reducer": "reduce"},
}


class Options(msgspec.Struct):
    """The inputs and settings that the user chose for a job in the workbench.

    A file's name is relative to the job's folder, or starts with `hdfs:`.
    """

    inputs: dict[str, list[str]] = msgspec.field(default_factory=lambda: {UNNAMED: []})
    is_typed: bool = True  # Whether the typed text takes the place of an unnamed input.
    side_files: list[str] = []
    settings: str = ""  # As NAME=VALUE, with spaces between.
    reducers: str = ""
    sort: str = ""
    runs_main: bool = False  # Whether Submit runs the file as a program, with the input's paths.
    is_classes: bool = False  # Whether it is one file of classes, even if its name is a mapper's.


def check_name(name: str) -> None:
    """Raise UserError if a text cannot name a new job, as when it would hide a Python module."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UserError(f"{name!r}: a job's name takes letters, digits, _ and -")
    if name in sys.stdlib_module_names | NEVER_USER_MODULES:
        raise UserError(f"{name}.py would hide Python's own {name}: choose another name")


class SavedJob:
    """A job in the user's folder, identified by its main file: its classes' file, or its mapper."""

    def __init__(self, folder: Folder, main: str) -> None:
        if not folder.path(main).is_file():
            raise UserError(f"there is no job {main}: it may have been renamed or deleted")
        self.folder, self.main = folder, main
        self.home, self.file = posixpath.split(main)
        self.stem = self.file.removesuffix(".py")
        self.typed = self.beside(TYPED)

    def beside(self, name: str) -> str:
        """Convert a path relative to the job's folder to one relative to the workbench's folder."""
        return posixpath.normpath(posixpath.join(self.home, name))

    @property
    def code(self) -> dict[str, str]:
        """Return the paths of the job's source files by role, such as `job` or `mapper`."""
        partners = {
            role: self.beside(name)
            for role, name in _partners(self.file)
            if self.folder.path(self.beside(name)).is_file()
        }
        is_mapper = "reducer" in partners or self.file == "mapper.py"
        if not is_mapper or self.options.is_classes:
            return {"job": self.main}
        return {"mapper": self.main, **partners}

    @property
    def name(self) -> str:
        """Return the name by which lists, results and reports call the job."""
        return posixpath.basename(self.home) if self.home and self.stem in PARTNERS else self.stem

    @property
    def options_file(self) -> Text:
        """Return the text and the version of the JSON file that holds the job's options."""
        return self.folder.read(self.beside(self.stem + OPTIONS))

    @property
    def options(self) -> Options:
        """Return the job's saved options, or the defaults."""
        saved = self.options_file
        try:
            return msgspec.json.decode(saved.text or "{}", type=Options)
        except msgspec.DecodeError as mistake:
            raise UserError(f"{saved.name}: {mistake}. Correct that file, or delete it.") from None

    def save(self, options: Options, version: str | None = None) -> str:
        """Save the job's options, and return their new hash.

        With `version`, raise UserError if the file no longer has that hash.
        """
        text = msgspec.json.format(msgspec.json.encode(options)).decode() + "\n"
        edited = self.options_file._replace(text=text)
        try:
            return self.folder.write(
                edited if version is None else edited._replace(version=version)
            )
        except Changed:
            raise UserError(
                "This job's input or settings were changed elsewhere: reload the page."
            ) from None

    def data_files(self) -> list[str]:
        """Return the job's helpers and data files, by their names within its folder."""
        edited = {self.typed, *self.code.values()}
        names = (name for name in self.folder.files(self.home) if name not in edited)
        return [name[len(self.home) :].lstrip("/") for name in names if not name.endswith(OPTIONS)]

    def rename(self, name: str) -> None:
        """Rename the job's files, and its folder if it has one of its own."""
        check_name(name)
        if name == self.name:
            return
        home = posixpath.join(posixpath.dirname(self.home), name) if self._owns_home() else None
        if home and self.folder.path(home).exists():
            raise UserError(f"{home} exists: choose another name")
        if "job" in self.code:
            self.save(msgspec.structs.replace(self.options, is_classes=True))
            stems = {"job": name}
        else:
            stems = {role: role if home else f"{name}_{role}" for role in self.code}
        moves = {self.code[role]: self.beside(f"{stem}.py") for role, stem in stems.items()}
        if self.folder.path(options := self.beside(self.stem + OPTIONS)).exists():
            moves[options] = moves[self.main].removesuffix(".py") + OPTIONS
        self.folder.rename({old: new for old, new in moves.items() if old != new})
        if home:
            self.folder.rename({self.home: home})

    def delete(self) -> None:
        """Delete the job's files, and its folder if it has one of its own."""
        job_files = [*self.code.values(), self.beside(self.stem + OPTIONS)]
        self.folder.delete(*([self.home] if self._owns_home() else job_files))

    def move_file(self, name: str, new: str | None) -> None:
        """Rename a data file of the job, or delete it if `new` is None, and update the options."""
        if new is None:
            self.folder.delete(self.beside(name))
        else:
            new = posixpath.join(posixpath.dirname(name), last_name(new))
            self.folder.rename({self.beside(name): self.beside(new)})
        options = self.options
        for chosen in (options.side_files, *options.inputs.values()):
            chosen[:] = filter(None, (new if each == name else each for each in chosen))
        self.save(options)

    def command(self, task: str) -> list[str]:
        """Return Python's arguments that run `trace` or `submit` on this job with its options.

        A job with no input chosen is traced on nothing, which shows what inputs it needs.
        """
        options, inputs = self.options, list(self._inputs(task))
        if not re.fullmatch(r" *[0-9]* *", options.reducers):
            raise UserError(f"Reducers takes a number, such as 2, and not {options.reducers!r}")
        task = task if inputs else "trace"
        if task == "submit" and options.runs_main:
            return [f"./{self.main}", *inputs]
        if options.runs_main:  # Its own code gives the rest.
            options = Options()
        words = ["-m", "pydoop_jobs", task]
        for role, file in self.code.items():
            words.append(
                f"--job=./{file}" if role == "job" else f"--{role}={shlex.quote(f'./{file}')}"
            )
        words += [f"--input={spec}" for spec in inputs]
        words += [f"--file={self._place(name)}" for name in options.side_files]
        words += [
            f"--set={each}"
            for each in [f"mapreduce.job.name={self.name}", *_split(options.settings)]
        ]
        flags = {"reducers": options.reducers.strip(), "sort": options.sort}
        return words + [f"--{flag}={value}" for flag, value in flags.items() if value]

    def _inputs(self, task: str) -> Iterator[str]:
        options = self.options
        if options.is_typed and UNNAMED in options.inputs:
            if self.folder.read(self.typed).text:
                yield self._place(self._typed_as_it_is_now() if task == "submit" else TYPED)
        elif all(options.inputs.values()):
            for name, chosen in options.inputs.items():
                yield from (f"{name}={self._place(each)}".removeprefix("=") for each in chosen)

    def _typed_as_it_is_now(self) -> str:
        """Copy the typed input for a run, since the user may keep typing while Hadoop starts."""
        (copy := self.folder.path(self.beside(SUBMITTED))).parent.mkdir(exist_ok=True)
        with whole_file(copy) as file:
            file.write(self.folder.path(self.typed).read_bytes())
        return SUBMITTED

    def _place(self, name: str) -> str:
        if name.startswith("hdfs:"):
            return name
        if not self.folder.path(local := self.beside(name)).exists():
            raise UserError(f"{local} is no longer in the folder: choose another file")
        return f"file:{local}"

    @property
    def names_its_folder(self) -> bool:
        """Return whether the job has its folder's name, as one that the workbench made has."""
        return posixpath.basename(self.home) == self.name

    def has_helper(self, other: "SavedJob") -> bool:
        """Return whether another Python file in this job's folder is its helper, and not a job."""
        if not other.main.startswith(f"{self.home}/") or other.main == self.main:
            return False
        if other.options_file.version:  # It has been run as a job.
            return False
        if self.options_file.version:
            return True
        files = (self.folder.path(name) for name in self.code.values())
        return any(other.stem in imported_names(file) for file in files)

    def new_file(self, name: str) -> str:
        """Create an empty file in the job's folder, and return its path in the workbench."""
        if name.endswith(".py"):
            check_name(name.removesuffix(".py"))
        if self.folder.path(new := self.beside(last_name(name))).exists():
            raise UserError(f"{name} exists: choose another name")
        self.save(self.options)  # Which marks this job as the one that the file belongs to.
        self.folder.path(new).touch()
        return new

    def _owns_home(self) -> bool:
        is_alone = [job.main for job in jobs_in(self.folder, self.home)] == [self.main]
        return self.names_its_folder and is_alone


def _split(settings: str) -> list[str]:
    try:
        return shlex.split(settings)
    except ValueError:
        raise UserError(f"{settings}: a quotation mark is not closed") from None


def _partners(mapper: str) -> Iterator[tuple[str, str]]:
    """Yield each role with the file name that would go with a mapper's, such as `reducer.py`."""
    word = next((word for word in PARTNERS if word in mapper), "")
    for role, other in PARTNERS.get(word, {}).items():
        yield role, other.join(mapper.rsplit(word, 1))


def jobs_in(folder: Folder, inside: str = "") -> list[SavedJob]:
    """Return a job for each Python file that is not another job's part, helper or test."""
    names = {name for name in folder.files(inside) if name.endswith(".py")}
    taken = set()
    for home, file in map(posixpath.split, names):
        partners = dict(_partners(file))
        if file == "mapper.py" or posixpath.join(home, partners.get("reducer", "")) in names:
            taken |= {posixpath.join(home, name) for name in partners.values()}
    mains = (name for name in sorted(names - taken) if not _is_test(name, names))
    jobs = [SavedJob(folder, main) for main in mains if folder.holds(main)]
    owners = [job for job in jobs if job.names_its_folder]
    return [job for job in jobs if not any(owner.has_helper(job) for owner in owners)]


def _is_test(name: str, names: Container[str]) -> bool:
    home, file = posixpath.split(name)
    return file.startswith("test_") and posixpath.join(home, file[len("test_") :]) in names
