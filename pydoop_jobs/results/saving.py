"""Local files that a command writes when it ends. They are checked before it starts."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file
from hdfs_tools.sources import require_local


class Destination:
    def __init__(self, flag: str, name: str, overwrite: bool) -> None:
        self.flag, self.name, self.overwrite = flag, name, overwrite
        self.path = Path(require_local(flag, name))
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
        if self.name == "-":
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
        elif self._is_device:
            with self.path.open("wb") as device:
                device.writelines(pieces)
        else:
            with whole_file(self.path.resolve()) as file:
                file.writelines(pieces)
                self._check()  # The job may have taken hours.
