"""The user's folder. No page reads or writes outside it."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file

MAX_TEXT = 1 << 20
DEPTH = 3
TRASH = ".deleted"
ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")


class Changed(UserError):
    """The file is not what the page took it to be, so the user must say which one stays."""


class Text(NamedTuple):
    """A file as the editor has it."""

    name: str
    text: str
    version: str  # Empty if there is no such file yet.


class Folder:
    """Reads and writes files for the pages."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.writing = threading.Lock()

    def path(self, name: str) -> Path:
        """The real path of a name, which is refused if it leads outside."""
        if "\0" in name or not (path := (self.root / name).resolve()).is_relative_to(self.root):
            raise UserError(f"{name} is outside the folder in which the workbench was started")
        return path

    def holds(self, name: str) -> bool:
        """Whether a name is that of a file, and no link takes it outside."""
        path = Path(os.path.realpath(self.root / name))
        return path.is_relative_to(self.root) and path.is_file()

    def files(self, inside: str = "") -> list[str]:
        """The names of those in a folder, and up to three folders down."""
        names = []
        for folder, inner, files in os.walk(top := self.path(inside)):
            here = Path(folder)
            is_deep = len(here.relative_to(top).parts) == DEPTH
            inner[:] = [] if is_deep else [name for name in inner if _is_users(here / name)]
            prefix = "" if here == self.root else f"{here.relative_to(self.root)}/"
            names += [prefix + name for name in files if name[0] != "."]
        return sorted(filter(str.isprintable, names))

    def read(self, name: str) -> Text:
        """A file for the editor. One that does not exist is empty."""
        if not (path := self.path(name)).exists():
            return Text(name, "", "")
        if not path.is_file() or path.stat().st_size > MAX_TEXT:
            raise UserError(f"{name} cannot be edited here: that takes a file of up to 1 MiB")
        try:
            text = (data := path.read_bytes()).decode()
        except UnicodeDecodeError:
            raise UserError(f"{name} is not UTF-8: save it so, or edit it elsewhere") from None
        return Text(name, text, hashlib.sha256(data).hexdigest())

    def write(self, edited: Text, *, overwrite: bool = False) -> str:
        """`edited.version` is the one that the editor began from. Gives the new one."""
        with self.writing:
            now, path = self.read(edited.name), self.path(edited.name)
            if now.text.replace("\r\n", "\n") == edited.text:  # A browser drops each CR.
                return now.version
            if now.version != edited.version and not overwrite:
                raise Changed(f"{edited.name} has changed on disk since it was opened here.")
            if len(data := edited.text.encode(errors="replace")) > MAX_TEXT:
                raise UserError(f"{edited.name} is over 1 MiB: upload it as a file instead")
            mode = path.stat().st_mode if now.version else None
            if now.version != edited.version:
                self.delete(edited.name)
            with whole_file(path) as file:
                file.write(data)
            if mode:
                path.chmod(mode)
            return hashlib.sha256(data).hexdigest()

    def receive(self, name: str, content: IO[bytes], *, replace: bool) -> None:
        """Stores an upload."""
        with self.writing:
            if (path := self.path(name)).exists() and not replace:
                raise Changed(f"{name} is already in the folder.")
            if path.exists():
                self.delete(name)
            with whole_file(path) as file:
                shutil.copyfileobj(content, file)

    def rename(self, moves: Mapping[str, str]) -> None:
        """Renames all of some files or folders, or none."""
        for new in moves.values():
            if os.path.lexists(self._entry(new)):
                raise UserError(f"{new} exists: choose another name")
        for old, new in moves.items():
            self._entry(old).rename(self._entry(new))

    def delete(self, *names: str) -> None:
        """Moves files or folders out of sight, from where the user can still bring them back."""
        (trash := self.root / TRASH).mkdir(exist_ok=True)
        (trash / ".gitignore").write_text("*\n")
        place = tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=trash)
        for entry in filter(os.path.lexists, map(self._entry, names)):
            shutil.move(entry, place)

    def _entry(self, name: str) -> Path:
        """A link itself, and not what it leads to."""
        folder, last = os.path.split(name)
        return self.path(folder) / last_name(last)


def last_name(name: str) -> str:
    """Refuses what is not the name of one ordinary file."""
    if not name or name[0] == "." or "/" in name or not name.isprintable():
        raise UserError(f"{name!r}: a file's name has no /, and does not start with a dot")
    return name


def _is_users(folder: Path) -> bool:
    is_tools = folder.name in ("__pycache__", "node_modules") or folder.name[0] == "."
    return not is_tools and not any(os.path.exists(folder / name) for name in ENVIRONMENTS)
