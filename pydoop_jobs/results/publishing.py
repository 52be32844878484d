"""Publishes a result, so that it appears whole or not at all and replaces one only if asked."""

import contextlib
import json
import os
import posixpath
import re
import socket
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Protocol

from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs, HdfsError, is_valid
from pydoop_jobs.formats.manifest import InputRecord, Manifest
from pydoop_jobs.formats.parts import SIDE_FOLDER
from pydoop_jobs.formats.result_folder import (
    FORMAT,
    MANIFEST,
    MARKER,
    PACKED_FORMAT,
    SIDE_DATA,
    SKIPPED,
    ResultFolder,
)
from pydoop_jobs.programs.hadoop_settings import COMPRESS, flag
from pydoop_jobs.programs.program import Stage
from pydoop_jobs.results.history import UNNAMED, Run, new_run_id
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.tables import hive

SUCCESS = "_SUCCESS"


class Writer(Protocol):
    """The interface of something that stores small files in HDFS in the background."""

    def write(self, path: str, content: bytes | Path) -> None:
        """Start to store some bytes, or a local file."""

    def finish_writes(self) -> None:
        """Wait until every file has been stored."""


class Publication:
    """Moves one run's output from a hidden folder to its final name in HDFS.

    Making one checks the name, so that a bad `--output` is refused before the job runs.
    """

    def __init__(self, hdfs: Hdfs, prepared: Prepared) -> None:
        self.hdfs, self.overwrite = hdfs, prepared.specification.overwrite
        self.inputs, self.described_input = prepared.input_files, prepared.described_input
        program, output = prepared.program, prepared.specification.output
        is_whole = program.stage is Stage.WHOLE
        self.name_of_job = named = prepared.conf.get("mapreduce.job.name") or program.name
        self.job = named if is_whole else f"{named} ({program.stage})"
        self.id = new_run_id()
        if output is None:  # A loop starts several jobs in one second.
            name = re.sub(r"[^\w.-]", "_", named)[:100]
            output = f"{UNNAMED}/{name}-{datetime.now():%Y%m%d-%H%M%S-%f}"
        self.side = posixpath.join(hdfs.absolute(SIDE_DATA), self.id)
        self.path = hdfs.absolute(output)
        self.is_published = self.is_stranded = False
        output_format = prepared.translation.java.get("outputformat", "TextOutputFormat")
        is_compressed = "outputformat" in prepared.translation.java and flag(
            prepared.conf, COMPRESS
        )
        self.is_encoded = is_compressed or not output_format.endswith("TextOutputFormat")
        self.table = prepared.for_tasks.table
        self.format = PACKED_FORMAT if self.table or prepared.codec else FORMAT
        self.name = hdfs.shown(self.path)
        if not is_valid(self.path) or not output:
            raise UserError(
                f"--output {output!r} is not a folder of HDFS; --save writes a file here"
            )
        for file in self.inputs:
            if file.hdfs and f"{file.path}/".startswith(f"{self.path.rstrip('/')}/"):
                raise UserError(f"the output {self.name} is or holds the input {file.name}")
        self._refuse_to_join_a_table()
        self._must_replace()

    def _refuse_to_join_a_table(self) -> None:
        """Refuse an output that would be inside another result.

        A folder such as `day=1` inside a result would be read as more of that result's rows.
        """
        table = self.path
        while hive.is_partition(table):
            table = posixpath.dirname(table)
            if any(MARKER.search(child.path) for child in self.hdfs.children(table)):
                raise UserError(
                    f"{self.name} would be inside the result {self.hdfs.shown(table)}: "
                    "remove that, or choose another --output"
                )

    def _must_replace(self) -> bool:
        if not self.hdfs.status(self.path):
            return False
        if self.hdfs.children(self.path) and not ResultFolder(self.hdfs, self.path).is_ours_alone():
            raise UserError(
                f"{self.name} exists and holds something other than a result, so it is never "
                "replaced: choose another --output"
            )
        if not self.overwrite:
            raise UserError(f"{self.name} exists; --overwrite replaces it")
        return True

    @contextlib.contextmanager
    def staging(self, writer: Writer) -> Iterator[str]:
        """Record the run in HDFS, and give a temporary hidden folder for its output."""
        hdfs, host = self.hdfs, socket.gethostname()
        self.run = run = Run(
            self.id, self.job, self.described_input, time.time(), self.path, host, os.getpid()
        )
        self.writer = writer
        writer.write(run.record(hdfs), json.dumps(run._asdict()).encode())
        hdfs.make_folder(posixpath.dirname(run.staging))
        hdfs.make_folder(run.staging, 0o700)
        try:
            yield run.staging
        finally:
            with contextlib.suppress(HdfsError):
                if not self.is_stranded:
                    hdfs.delete(run.staging)
                if not self.is_published and not self.is_stranded:
                    hdfs.delete(self.side)
                    hdfs.delete(run.record(hdfs))

    def _keep_side_data(self, last: ResultFolder, skipped: Path, manifest: Manifest) -> None:
        hdfs = self.hdfs
        manifest.inputs = [InputRecord(x.name, x.path, not x.hdfs, x.stamp) for x in self.inputs]
        manifest.format, manifest.written_by_java = self.format, self.is_encoded
        hdfs.make_folder(self.side, 0o700)  # It holds the job's code.
        self.writer.write(f"{self.side}/{MANIFEST}", manifest.encode())
        if skipped.stat().st_size:
            self.writer.write(f"{self.side}/{SKIPPED}", skipped)
        is_in_order = not self.is_encoded and not (self.table and self.table.partition_by)
        orders = last.files("_order-") if is_in_order else []
        for file in [*last.files("_pairs-"), *orders]:
            kept = posixpath.join(self.side, posixpath.basename(file.path))
            try:
                hdfs.rename(file.path, kept)
            except HdfsError:  # HDFS cannot rename across encryption zones or mounts.
                hdfs.write(kept, file.pieces())
        self.writer.finish_writes()
        hdfs.write(f"{last.path}/_pydoop-jobs-{self.format}-{self.id}", [])

    def publish(self, finished: ResultFolder, skipped: Path, manifest: Manifest) -> ResultFolder:
        """Store a finished job's metadata, and rename its output folder to the result's name."""
        hdfs = self.hdfs
        try:
            self._keep_side_data(finished, skipped, manifest)
        except UserError as failure:  # Without that, its parts would be merged and read wrongly.
            raise self._stranded(finished, failure) from None
        try:
            hdfs.delete(f"{finished.path}/{SIDE_FOLDER}")
            self._put_in_place(finished.path)
        except HdfsError as failure:
            raise self._stranded(finished, failure) from None
        return ResultFolder(hdfs, self.path)

    def _stranded(self, finished: ResultFolder, failure: UserError) -> UserError:
        self.is_stranded = True
        return UserError(
            f"{failure}\nThe job's output is kept in {self.hdfs.shown(finished.path)} until "
            "you move it, or run `clean`"
        )

    def _put_in_place(self, finished: str) -> None:
        """Move a finished folder to the result's name, and delete any result that it replaces.

        If we die between the two moves, the old result is still in plain sight.
        """
        hdfs, old = self.hdfs, f"{self.path}.replaced-{self.id}"
        if replacing := self._must_replace():
            self._move(self.path, old)
        try:
            self._move(finished, self.path)
            self.is_published = True
        except HdfsError:
            if hdfs.status(f"{self.path}/{SUCCESS}"):
                raise UserError(f"another command has just written {self.name}") from None
            raise
        finally:
            if replacing and not hdfs.status(self.path):
                self._move(old, self.path)
            elif replacing and (self.is_published or hdfs.renames_at_once(old)):
                with contextlib.suppress(HdfsError):
                    hdfs.delete(old, to_trash=True)

    def _move(self, folder: str, new: str) -> None:
        if self.hdfs.renames_at_once(new):
            self.hdfs.rename(folder, new)
            return
        self.hdfs.delete(f"{folder}/{SUCCESS}")
        self.hdfs.rename(folder, new)
        self.hdfs.write(f"{new}/{SUCCESS}", [])
