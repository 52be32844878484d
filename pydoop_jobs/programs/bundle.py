"""The folder of files that every task of a job starts in."""

import ast
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from hdfs_tools.errors import UserError
from pydoop_jobs.programs.loading import BUILT_IN, Command, Scripts

SHIPPED_APART = {"pydoop_jobs", "hdfs_tools"}
SYSTEM_FOLDERS = ("/bin/", "/usr/", "/sbin/")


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

    def add_modules_beside(self, file: Path) -> None:
        """The modules in its folder, and the packages there that it or they import."""
        if file.parent == BUILT_IN:
            return
        for module in sorted(file.parent.glob("*.py")):
            if module.name not in self.origins and module.is_file():
                self.add(module)
        waiting, seen = [file], set(SHIPPED_APART)
        while waiting:
            for name in set(_imported_names(waiting.pop())) - seen:
                seen.add(name)
                package, module = file.parent / name, file.parent / f"{name}.py"
                if module.is_file():
                    waiting.append(module)
                elif package.is_dir() and any(package.glob("*.py")):
                    self.add(package)
                    waiting += package.rglob("*.py")

    def add_scripts(self, mapper: str | None, combiner: str | None, reducer: str | None) -> Scripts:
        commands = [self._add_command(text) for text in (mapper or "cat", combiner, reducer)]
        # Such a mapper must see one file at a time. Any other sees them as `cat` joins them.
        scripts = [self.folder / word for word in commands[0] if word in self.origins]
        per_file = any(b"map_input_file" in script.read_bytes() for script in scripts)
        per_file |= "map_input_file" in (mapper or "")
        return Scripts(commands[0], commands[1], commands[2], per_file)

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
            if _is_own_file(word) and not (place == 0 and word in ("python", "python3")):
                words[place] = self._add_script(Path(word), runs=place == 0)
        return tuple(words)

    def _add_script(self, file: Path, *, runs: bool) -> str:
        copy = self.add(file)
        if runs or file.suffix in (".py", ".sh", ".pl", ".rb", ".awk", ".R"):
            text = copy.read_bytes()
            if b"\0" not in text:
                copy.write_bytes(text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
        if file.suffix == ".py":
            self.add_modules_beside(file.resolve())
        return copy.name


def _is_own_file(word: str) -> bool:
    plausible = len(word.encode(errors="replace")) < 255 and not word.startswith(SYSTEM_FOLDERS)
    return plausible and Path(word).is_file()


def _imported_names(file: Path) -> Iterator[str]:
    try:
        nodes: Iterable[ast.AST] = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # Importing it will say so, if it matters.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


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
