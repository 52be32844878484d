"""A result appears whole or not at all, and replaces only a result, when asked."""

import contextlib
import json
import os
import posixpath
import re
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs, HdfsError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.programs.preparing import Prepared
from pydoop_jobs.results.history import Run
from pydoop_jobs.results.result import FORMAT, MANIFEST, SKIPPED, Result

OUR_FILES = re.compile(rf"(part|_order|_books)-.*|_SUCCESS|{MANIFEST}|{SKIPPED}")


class Publication:
    def __init__(
        self,
        hdfs: Hdfs,
        prepared: Prepared,
        output: str | None,
        overwrite: bool,
        inputs: Sequence[SourceFile],
    ) -> None:
        self.hdfs, self.overwrite, self.inputs = hdfs, overwrite, inputs
        stage = prepared.program.stage
        self.job = prepared.name if stage == "whole" else f"{prepared.name} ({stage})"
        unique = secrets.token_hex(2)
        self.id = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{unique}"
        if output is None:
            output = (
                f"out/{prepared.name.replace(':', '_')}-{datetime.now():%Y%m%d-%H%M%S}-{unique}"
            )
        self.path = hdfs.absolute(output)
        self.name = hdfs.shown(self.path)
        if ":" in self.path or not output:
            raise UserError(
                f"--output {output!r} is not a folder of HDFS; --save writes a file here"
            )
        for file in inputs:
            if file.hdfs and f"{file.path}/".startswith(f"{self.path.rstrip('/')}/"):
                raise UserError(f"the output {self.name} is or holds the input {file.name}")
        self._must_replace()

    def _must_replace(self) -> bool:
        if not self.hdfs.status(self.path):
            return False
        names = [posixpath.basename(child.path) for child in self.hdfs.children(self.path)]
        if names and (MANIFEST not in names or not all(map(OUR_FILES.fullmatch, names))):
            raise UserError(
                f"{self.name} exists and is not just a result of ours, so it is never replaced: "
                "choose another --output"
            )
        if not self.overwrite:
            raise UserError(f"{self.name} exists; --overwrite replaces it")
        return True

    @contextlib.contextmanager
    def staging(self, described_input: str) -> Iterator[str]:
        hdfs, host = self.hdfs, socket.gethostname()
        self.run = run = Run(
            self.id, self.job, described_input, time.time(), self.path, host, os.getpid()
        )
        inputs = [
            {"name": file.name, "path": file.path, "local": not file.hdfs, "stamp": file.stamp}
            for file in self.inputs
        ]
        manifest = {"format": FORMAT, "run": run.id, "job": run.job, "inputs": inputs}
        documents = {run.record(hdfs): run._asdict(), f"{run.staging}/{MANIFEST}": manifest}
        hdfs.make_folder(posixpath.dirname(run.staging))
        hdfs.make_folder(run.staging, 0o700)
        try:
            with ThreadPoolExecutor() as pool:  # Each write waits 0.4 s, while the job runs.
                self.writes = [
                    pool.submit(hdfs.write, path, [json.dumps(document).encode()])
                    for path, document in documents.items()
                ]
                yield run.staging
        finally:
            with contextlib.suppress(HdfsError):
                hdfs.delete(run.staging)

    def publish(self, finished: Result) -> Result:
        hdfs = self.hdfs
        for write in self.writes:
            write.result()
        hdfs.rename(f"{self.run.staging}/{MANIFEST}", f"{finished.path}/{MANIFEST}")
        # If we die between the two renames, the old result is still in plain sight.
        old = f"{self.path}.replaced-{self.id}"
        if replacing := self._must_replace():
            hdfs.rename(self.path, old)
        try:
            hdfs.rename(finished.path, self.path)
        except HdfsError:
            if hdfs.status(self.path):
                raise UserError(f"another command has just written {self.name}") from None
            raise
        finally:
            if replacing and hdfs.status(self.path):
                hdfs.delete(old)
            elif replacing:
                hdfs.rename(old, self.path)
        return Result(hdfs, self.path)
