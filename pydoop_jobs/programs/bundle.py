"""The folder of files that every task of a job starts in."""

import os
import re
import shlex
import shutil
from pathlib import Path

from hdfs_tools.errors import UserError
from pydoop_jobs.programs.loading import BUILT_IN
from pydoop_jobs.programs.modules import NEVER_OWN, imported_names
from pydoop_jobs.programs.scripts import Command, Scripts

SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/dev/", "/proc/", "/sys/")
# These find their libraries from where they stand, so a copy would be another program.
INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php|lua|java|julia|Rscript|bash)[\d.]*t?")


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.origins: dict[str, Path] = {}
        folder.mkdir()

    def add(self, file: Path) -> Path:
        if not file.exists():
            raise UserError(f"{file}: no such file or folder")
        copy, known = self.folder / file.absolute().name, self.origins.get(file.name)
        if known and known != file.resolve():
            raise UserError(f"{file} and {known} would both be {file.name} in a task's folder")
        if not known:
            self.origins[file.name] = file.resolve()
            if file.is_dir():
                shutil.copytree(file, copy, ignore=shutil.ignore_patterns("__pycache__", ".git"))
            else:
                shutil.copyfile(file, copy)
                copy.chmod(0o755)
        return copy

    def add_program(self, file: Path, depth: int = 0) -> None:
        """With the modules in its folder, and the packages there that it or they import."""
        self.add(top := file.parents[depth - 1] if depth else file)
        if (folder := top.parent) == BUILT_IN:
            return
        for module in sorted(folder.glob("*.py")):
            if (
                module.name not in self.origins
                and module.is_file()
                and module.stem not in NEVER_OWN
            ):
                self.add(module)
        waiting, seen = list(top.rglob("*.py")) if depth else [file], set(NEVER_OWN)
        while waiting:
            for name in set(imported_names(waiting.pop())) - seen:
                seen.add(name)
                package, module = folder / name, folder / f"{name}.py"
                if module.is_file():
                    waiting.append(module)
                elif package.is_dir() and any(package.glob("*.py")):
                    self.add(package)
                    waiting += package.rglob("*.py")

    def add_scripts(self, mapper: str | None, combiner: str | None, reducer: str | None) -> Scripts:
        return Scripts(*map(self._add_command, (mapper or "cat", combiner, reducer)))

    def _add_command(self, text: str | None) -> Command:
        try:
            words = [text] if text and _is_own_file(text) else shlex.split(text or "")
        except ValueError as mistake:
            raise UserError(f"cannot read the command `{text}`: {mistake}") from None
        if words and not _is_own_file(words[0]) and not shutil.which(words[0]):
            shipped = words[0].removeprefix("./") in self.origins
            if not shipped and words[0] not in ("python", "python3"):
                raise UserError(f"{words[0]}: no such script or program")
        for place, word in enumerate(words):
            if _is_installed(word):
                words[place] = os.path.abspath(word)
            elif _is_own_file(word) and not (place == 0 and word in ("python", "python3")):
                words[place] = self._add_script(Path(word), runs=place == 0)
        return tuple(words)

    def _add_script(self, file: Path, *, runs: bool) -> str:
        copy = self.add(file)
        if runs or file.suffix in (".py", ".sh", ".pl", ".rb", ".awk", ".R"):
            text = copy.read_bytes()
            if b"\0" not in text:
                copy.write_bytes(text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
        if file.suffix == ".py":
            self.add_program(file.absolute())
        return copy.name


def _is_own_file(word: str) -> bool:
    return os.path.isfile(word) and not os.path.abspath(word).startswith(SYSTEM_FOLDERS)


def _is_installed(word: str) -> bool:
    if "/" not in word or not _is_own_file(word):
        return False
    prefix = Path(word).absolute().parent.parent
    in_environment = any((prefix / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return in_environment or INTERPRETER.fullmatch(Path(word).name) is not None


def requirements(file: Path) -> list[str]:
    """The `dependencies` of the file's `# /// script` comment, as PEP 723 defines it."""
    block = re.search(r"(?m)^# /// script\n((?:#.*\n)*?)# ///$", file.read_text(errors="replace"))
    if not block:
        return []
    import tomllib

    try:
        return list(tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []))
    except tomllib.TOMLDecodeError as mistake:
        raise UserError(f"{file}: the `# /// script` comment is not TOML: {mistake}") from None
