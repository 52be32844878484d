"""Writes the local files that a command saves. Their paths are checked before the job starts."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file
from hdfs_tools.sources import require_local
from pydoop_jobs.formats.result_folder import MARKER, ResultFolder
from pydoop_jobs.results.tables import SAVED_FORMATS, ResultTable

NOT_WRITTEN = (
    ".xlsx .xls .xlsm .ods .json .xml .html .pdf .docx .png .svg .avro .orc .feather .arrow .pkl "
    ".pickle .npy .npz .h5 .db .sqlite .gz .bz2 .xz .zst .zip .tar .tgz"
)


class Destination:
    """A checked local path, or `-`, to which a command writes its output whole or not at all."""

    def __init__(self, flag: str, name: str, overwrite: bool) -> None:
        self.flag, self.name, self.overwrite = flag, name, overwrite
        self.path = Path(require_local(flag, name)).absolute()
        if name != "-":
            self._check()

    def _check(self) -> None:
        folder = self.path.resolve().parent
        if self.path.is_dir():
            raise UserError(f"{self.flag} {self.name}: that is a folder, and a file is needed")
        if self.path.is_file() and not self.overwrite:
            raise UserError(f"{self.name} exists; --overwrite replaces it")
        if not self._is_device and not os.access(folder, os.W_OK):
            cause = "is not writable" if folder.is_dir() else "does not exist"
            raise UserError(f"{self.flag} {self.name}: the folder {folder} {cause}")

    @property
    def _is_device(self) -> bool:
        return self.path.exists() and not self.path.is_file()

    def write(self, pieces: Iterable[bytes]) -> None:
        with self.opened() as file:
            file.writelines(pieces)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Give a binary file to write, which takes the destination's name as the `with` ends."""
        if self.name == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif self._is_device:
            with self.path.open("wb") as device:
                yield device
        else:
            with whole_file(self.path.resolve()) as file:
                yield file
                self._check()  # The job may have taken hours.


class ResultFile(Destination):
    """A local file to save a result in, whose suffix chooses the format."""

    def __init__(self, flag: str, name: str, overwrite: bool) -> None:
        if (suffix := Path(name).suffix.lower()) in NOT_WRITTEN.split():
            raise UserError(
                f"{flag} {name}: {suffix} cannot be written; use .csv, .jsonl, .parquet or .txt"
            )
        super().__init__(flag, name, overwrite)

    def save(self, folder: ResultFolder) -> None:
        """Write a result to this file."""
        if (suffix := self.path.suffix.lower()) not in SAVED_FORMATS:
            self.write(folder.pieces())
            return
        scratch = None if self._is_device else self.path.resolve().parent
        with self.opened() as file:
            ResultTable(folder).write(suffix, file, scratch)


def copy_folder(result: ResultFolder, folder: Path) -> None:
    """Copy a result's files from HDFS to a new local folder, which appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", folder.parent) as hidden:
        draft = Path(hidden, "output")
        for status in result.hdfs.children(result.path, recursive=True):
            if not status.isdir and not MARKER.search(status.path):
                copy = draft / os.path.relpath(status.path, result.path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                with copy.open("wb") as file:
                    file.writelines(result.hdfs.pieces(status.path))
        draft.rename(folder)
