"""Runs scripts in the style of Stanford's CS 110, which are called as `SCRIPT INPUT OUTPUT`."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import InputScan, Piece
from pydoop_jobs.readers.lines import ScriptInput
from pydoop_jobs.styles.streaming.pipeline import Pipeline
from pydoop_jobs.styles.streaming.script import Script


class _NoCuts(InputScan):
    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        return [whole]


class WholeFiles(ScriptInput):
    """Reads each file whole, however large, for a script that is given a file's name."""

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _NoCuts(files)


class ScriptOnFiles(Script):
    """A mapper or reducer script that is run as `SCRIPT INPUT OUTPUT`, on temporary files."""

    def _open(self) -> IO[bytes]:
        self.folder = tempfile.TemporaryDirectory(dir=self.context.task.folder)
        name = os.path.basename(self.context.job_conf.get("mapreduce.map.input.file", "grouped"))
        self.files = Path(self.folder.name, name), Path(self.folder.name, f"{name}.output")
        return self.files[0].open("wb")

    def _wait(self) -> None:
        with self.folder:
            self.process = self._start(subprocess.DEVNULL, self.errors, *self.files)
            super()._wait()
            if not self.files[1].exists():
                raise UserError(
                    f"{self._name} did not write the file that its second argument names"
                )
            self.output.close()
            self.output = self.files[1].open("rb")


@dataclass(frozen=True, kw_only=True)
class Cs110(Pipeline):
    """A job of CS 110 scripts. A line's key is its first token, and a key's values share a line."""

    name: str = "cs110"

    imports = (__name__,)
    separator = b" "
    ending = b"\n"
    script = ScriptOnFiles
    reader = WholeFiles

    def tidy(self, block: bytes) -> bytes:
        pairs = (line.strip().split(None, 1) for line in block.split(b"\n"))
        return b"".join([b" ".join(fields) + b"\n" for fields in pairs if fields])

    def for_reducer(self, line: bytes, count: int, before: bytes | None) -> bytes:
        key, space, value = line.partition(b" ")
        values = (space + value) * count
        if before is None:
            return key + values
        is_new_key = before.partition(b" ")[0] != key
        return b"\n" + key + values if is_new_key else values
