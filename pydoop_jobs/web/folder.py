"""Reads and writes the user's folder for the workbench. No page can reach outside that folder."""

import hashlib
import json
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
ORIGINS = ".origins.json"  # In a folder of the trash: where its files were, and why they went.
SHOWN_DELETIONS = 10
ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")


class Changed(UserError):
    """An error for saving over a file that changed on disk, so the user must choose a version."""


class Text(NamedTuple):
    """A file's name and text in the web editor, with a hash of the version that was loaded."""

    name: str
    text: str
    version: str  # Empty if there is no such file yet.


class Deletion(NamedTuple):
    """Some files that went to the trash together."""

    place: str  # The name of their folder in the trash.
    names: list[str]  # Their paths before they were deleted.
    what: str  # Such as "Deleted".
    seconds: float


class Folder:
    """The user's folder as the web pages use it, with safe paths, versions and a trash."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.writing = threading.RLock()
        self.moves: list[tuple[str, str]] = []  # Each old name with its new one, in order.

    def follow(self, name: str, since: int) -> str:
        """Return a file's current name, by applying each rename after the first `since` renames."""
        for old, new in self.moves[since:]:
            if f"{name}/".startswith(f"{old}/"):
                name = new + name.removeprefix(old)
        return name

    def path(self, name: str) -> Path:
        """Return the real path of a file in the user's folder. Raise UserError if it is outside."""
        if "\0" in name or not (path := (self.root / name).resolve()).is_relative_to(self.root):
            raise UserError(f"{name} is outside the folder in which the workbench was started")
        return path

    def holds(self, name: str) -> bool:
        """Return whether a relative path is an existing file inside the user's folder."""
        path = Path(os.path.realpath(self.root / name))
        return path.is_relative_to(self.root) and path.is_file()

    def files(self, inside: str = "") -> list[str]:
        """Return the names of the files in a folder, and up to three folders down."""
        names = []
        for folder, inner, files in os.walk(top := self.path(inside)):
            here = Path(folder)
            is_deep = len(here.relative_to(top).parts) == DEPTH
            inner[:] = [] if is_deep else [name for name in inner if _is_users(here / name)]
            prefix = "" if here == self.root else f"{here.relative_to(self.root)}/"
            names += [prefix + name for name in files if name[0] != "."]
        return sorted(filter(str.isprintable, names))

    def read(self, name: str) -> Text:
        """Return a file's text for the editor. A file that does not exist is empty."""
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
        """Save an edited file, and return its new hash. Raise `Changed` if it changed on disk."""
        with self.writing:
            now, path = self.read(edited.name), self.path(edited.name)
            if now.text.replace("\r\n", "\n") == edited.text:  # A browser drops each CR.
                return now.version
            if now.version != edited.version and not overwrite:
                raise Changed(f"{edited.name} has changed on disk since it was opened here.")
            if len(data := edited.text.encode(errors="replace")) > MAX_TEXT:
                raise UserError(f"{edited.name} is over 1 MiB: upload it as a file instead")
            mode = path.stat().st_mode if now.version else None
            if now.version and now.version != edited.version:
                self.keep(now, "Replaced")
            path.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as file:
                file.write(data)
            if mode:
                path.chmod(mode)
            return hashlib.sha256(data).hexdigest()

    def receive(self, name: str, content: IO[bytes], *, replace: bool) -> None:
        """Store an uploaded file. Raise `Changed` if one has that name, unless `replace` is set."""
        with self.writing:
            if (path := self.path(name)).exists() and not replace:
                raise Changed(f"{name} is already in the folder.")
            if path.exists():
                shutil.move(self._entry(name), self._new_place([name], "Replaced"))
            with whole_file(path) as file:
                shutil.copyfileobj(content, file)

    def rename(self, moves: Mapping[str, str]) -> None:
        """Rename all of some files or folders, or none."""
        for new in moves.values():
            if os.path.lexists(self._entry(new)):
                raise UserError(f"{new} exists: choose another name")
        for old, new in moves.items():
            self._move(old, new)

    def delete(self, *names: str) -> None:
        """Move files or folders to the trash, from where `undo` brings them back."""
        present = [name for name in names if os.path.lexists(self._entry(name))]
        place = self._new_place(present, "Deleted")
        for name in present:
            self._move(name, f"{TRASH}/{place.name}/{os.path.basename(name)}")

    def keep(self, version: Text, what: str) -> None:
        """Store a file's text in the trash, labelled `what`, so that it can be restored."""
        copy = self._new_place([version.name], what) / self._entry(version.name).name
        copy.write_bytes(version.text.encode(errors="replace"))

    def deletions(self, inside: str = "") -> list[Deletion]:
        """Return the latest entries in the trash that came from a folder or its subfolders."""
        found = map(_deletion_in, (self.root / TRASH).glob(f"*/{ORIGINS}"))
        start = f"{inside}/".lstrip("/")
        matching = (each for each in found if any(name.startswith(start) for name in each.names))
        return sorted(matching, key=lambda each: each.seconds, reverse=True)[:SHOWN_DELETIONS]

    def undo(self, place: str) -> None:
        """Restore the files of one entry in the trash. Any file in their way goes to the trash."""
        with self.writing:
            if not (origins := self.root / TRASH / last_name(place) / ORIGINS).exists():
                raise UserError("that has been restored already")
            names = _deletion_in(origins).names
            for name in (name for name in names if self.path(name).is_dir()):
                raise UserError(f"{name} exists again: rename it, and then choose Undo")
            for name in names:
                if os.path.lexists(entry := self._entry(name)):
                    shutil.move(entry, self._new_place([name], "Replaced"))
                entry.parent.mkdir(parents=True, exist_ok=True)
                self._move(f"{TRASH}/{place}/{entry.name}", name)
            shutil.rmtree(origins.parent)

    def _move(self, old: str, new: str) -> None:
        with self.writing:
            shutil.move(self._entry(old), self._entry(new))
            self.moves.append((old, new))

    def _new_place(self, names: list[str], what: str) -> Path:
        """Make a folder in the trash for some files, with a note of their original paths."""
        (trash := self.root / TRASH).mkdir(exist_ok=True)
        (trash / ".gitignore").write_text("*\n")
        place = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=trash))
        (place / ORIGINS).write_text(json.dumps([names, what]))
        return place

    def _entry(self, name: str) -> Path:
        """Return a file's path in the user's folder, without following it if it is a link."""
        folder, last = os.path.split(name)
        return self.path(folder) / last_name(last)


def _deletion_in(origins: Path) -> Deletion:
    names, what = json.loads(origins.read_bytes())
    return Deletion(origins.parent.name, names, what, origins.stat().st_mtime)


def last_name(name: str) -> str:
    """Return a bare file name unchanged. Raise UserError if it is hidden or has a slash."""
    if not name or name[0] == "." or "/" in name or not name.isprintable():
        raise UserError(f"{name!r}: a file's name has no /, and does not start with a dot")
    return name


def _is_users(folder: Path) -> bool:
    is_tools = folder.name in ("__pycache__", "node_modules") or folder.name[0] == "."
    return not is_tools and not any(os.path.exists(folder / name) for name in ENVIRONMENTS)
