"""Builds a job's bundle: the folder of code and data files that each of its tasks starts in."""

import os
import re
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hdfs_tools import sources
from hdfs_tools.errors import UserError
from pydoop_jobs.loading.modules import (
    BUILT_IN,
    NEVER_USER_MODULES,
    files_imported_by,
    imported_names,
    refuse_wide,
)

if TYPE_CHECKING:
    from hdfs_tools.hdfs import Hdfs

SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/dev/", "/proc/", "/sys/")
# These find their libraries from where they stand, so a copy would be another program.
INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php|lua|java|julia|Rscript|bash)[\d.]*t?")
PYTHON_2 = re.compile(r"python2(\.7)?")
SCRIPT = re.compile(r"(\./)?[\w-]+\.(py|sh|pl|rb|R|js)")


class Bundle:
    """A folder with copies of a job's code and data files, which is sent to each of its tasks."""

    def __init__(self, folder: Path, reach_hdfs: Callable[[], "Hdfs"]) -> None:
        self.folder, self.reach_hdfs = folder, reach_hdfs
        self.imported: set[Path] = set()  # The user's Python files that the job may import.
        self.origins: dict[str, str] = {}  # The user's path of each file.
        folder.mkdir()

    def _is_new(self, name: str, origin: str) -> bool:
        if "/" in name or name in ("", ".", ".."):
            raise UserError(f"{origin}: {name!r} cannot be its name in a task's folder")
        if (known := self.origins.setdefault(name, origin)) != origin:
            raise UserError(f"{origin} and {known} would both be {name} in a task's folder")
        return not os.path.lexists(self.folder / name)

    def add(self, file: Path, name: str = "") -> Path:
        """Copy a local file or folder into the job's files, and return the copy's path."""
        if not file.exists():
            raise UserError(f"{file}: no such file or folder")
        copy = self.folder / (name or Path(os.path.abspath(file)).name)
        if self._is_new(copy.name, str(file.resolve())):
            if file.is_dir():
                shutil.copytree(file, copy, ignore=shutil.ignore_patterns("__pycache__", ".git"))
            else:
                shutil.copyfile(file, copy)
                copy.chmod(0o755)
        return copy

    def add_named(self, spec: str, *, merges_results: bool = False) -> Path:
        """Copy a local or HDFS path into the job's files. `PATH#name` renames the copy."""
        place, _, name = (spec, "", "") if os.path.exists(spec) else spec.partition("#")
        if not sources.is_remote(place) and (
            os.path.exists(local := sources.require_local("--file", place)) or local != place
        ):
            return self.add(Path(local), name)
        from pydoop_jobs.formats.result_folder import ResultFolder

        hdfs = self.reach_hdfs()
        if (status := hdfs.status(hdfs.absolute(place))) is None:
            raise UserError(f"{place}: no such file or folder, here or in HDFS")
        copy = self.folder / (name or os.path.basename(status.path))
        if self._is_new(copy.name, hdfs.shown(status.path)):
            if (
                merges_results
                and status.isdir
                and (result := ResultFolder(hdfs, status.path)).files("part-")
            ):
                with copy.open("wb") as out:
                    out.writelines(result.pieces())
                return copy
            for file in hdfs.children(status.path, recursive=True) if status.isdir else [status]:
                if not file.isdir:
                    inner = copy / os.path.relpath(file.path, status.path)
                    inner.parent.mkdir(parents=True, exist_ok=True)
                    with inner.open("wb") as out:
                        out.writelines(hdfs.pieces(file.path))
                    inner.chmod(0o755)
        return copy

    def add_archive(self, spec: str) -> Path:
        """Extract an archive into the job's files, as a folder with the archive's name."""
        copy = self.add_named(spec)
        archive = copy.rename(self.folder.with_name("archive"))
        copy.mkdir()
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, copy, "zip")
            for file in copy.rglob("*"):
                file.chmod(0o755)
        elif subprocess.run(
            ["tar", "--no-same-owner", "-xf", archive, "-C", copy], capture_output=True, check=False
        ).returncode:
            raise UserError(f"{spec} is not a whole zip, jar or tar archive")
        archive.unlink()
        return copy

    def add_program(self, file: Path, depth: int = 0) -> None:
        """Copy a Python file into the job's files, with its neighbours and imported packages."""
        if file in self.imported:
            return
        self.add(top := file.parents[depth - 1] if depth else file)
        if (folder := top.parent) == BUILT_IN:
            return
        for module in sorted(folder.glob("*.py")):
            if (
                module.name not in self.origins
                and module.is_file()
                and module.stem not in NEVER_USER_MODULES
            ):
                self.add(module)
        self.imported |= files_imported_by(file, folder)
        waiting, seen = list(top.rglob("*.py")) if depth else [file], set(NEVER_USER_MODULES)
        while waiting:
            for name in set(imported_names(waiting.pop())) - seen:
                seen.add(name)
                package, module = folder / name, folder / f"{name}.py"
                if module.is_file():
                    waiting.append(module)
                elif package.is_dir() and any(package.glob("*.py")):
                    self.add(package)
                    waiting += package.rglob("*.py")

    def add_command(self, text: str | None, split: Callable[[str], list[str]]) -> tuple[str, ...]:
        """Copy the user's scripts that a command names into the job's files.

        Return the command's words, changed so that a task finds those copies.
        """
        try:
            words = [text] if text and _is_user_file(text) else split(text or "")
        except ValueError as mistake:
            raise UserError(f"cannot read the command `{text}`: {mistake}") from None
        for place, word in enumerate(words):
            is_python = place == 0 and re.fullmatch(
                rf"python3?|{PYTHON_2.pattern}", os.path.basename(word)
            )
            if (shipped := os.path.normpath(word).partition("/")[0]) in self.origins:
                self._tidy_script(self.folder / word, runs=place == 0)
                self._add_helpers(Path(self.origins[shipped]))
            elif _is_installed(word):
                words[place] = os.path.abspath(word)
            elif _is_user_file(word) and not is_python:
                words[place] = (copy := self.add(Path(word))).name
                self._tidy_script(copy, runs=place == 0)
                self._add_helpers(Path(word))
            elif place == 0 and not is_python and not shutil.which(os.path.basename(word)):
                raise UserError(f"{word}: no such script or program")
            elif place == 1 and INTERPRETER.fullmatch(words[0]) and SCRIPT.fullmatch(word):
                raise UserError(f"{word}: no such script")
        return tuple(words)

    def _add_helpers(self, script: Path) -> None:
        if script.suffix == ".py" and self.origins.get(script.name) == str(script.resolve()):
            self.add_program(script.absolute())

    def _tidy_script(self, copy: Path, *, runs: bool) -> None:
        if copy.is_file() and (runs or copy.suffix in (".py", ".sh", ".pl", ".rb", ".awk", ".R")):
            text = refuse_wide(copy.name, copy.read_bytes())
            if b"\0" not in text:
                copy.write_bytes(text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))


def _is_user_file(word: str) -> bool:
    return os.path.isfile(word) and not os.path.abspath(word).startswith(SYSTEM_FOLDERS)


def _is_installed(word: str) -> bool:
    if "/" not in word or not _is_user_file(word):
        return False
    prefix = Path(word).absolute().parent.parent
    in_environment = any((prefix / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return in_environment or INTERPRETER.fullmatch(Path(word).name) is not None


def requirements(file: Path) -> list[str]:
    """Return the `dependencies` of the file's `# /// script` comment, as PEP 723 defines it."""
    block = re.search(r"(?m)^# /// script\n((?:#.*\n)*?)# ///$", file.read_text(errors="replace"))
    if not block:
        return []
    import tomllib

    try:
        return list(tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []))
    except tomllib.TOMLDecodeError as mistake:
        raise UserError(f"{file}: the `# /// script` comment is not TOML: {mistake}") from None
