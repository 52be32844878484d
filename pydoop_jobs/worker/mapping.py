"""Gives some files to the job's mapper, in the process that has loaded the job."""

import functools
import json
from collections.abc import Iterable
from typing import IO, NamedTuple

from pydoop.mapreduce import api

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from pydoop_jobs.readers.base import Piece, Reader, Source
from pydoop_jobs.worker.map_runners import MapRunner, map_runner_of
from pydoop_jobs.worker.parts import Part
from pydoop_jobs.worker.shuffling import Shuffle
from pydoop_jobs.worker.task import Context, MappingContext, Task


class InputFile(NamedTuple):
    """A piece of a file, or one member of an archive, as plain bytes."""

    name: str
    stream: IO[bytes]
    piece: Piece
    start: int  # The stream's first byte in the file.
    is_plain: bool  # Whether the file stores those very bytes.
    mapper: int  # The number of the mapper that gets it.


class Mapping:
    """Makes a mapper, gives it the files' records, and closes it."""

    def __init__(self, task: Task, split_number: int, place: int) -> None:
        """`place` counts the processes of the split's task."""
        self.task, self.suffix = task, f"m-{split_number:05d}"
        self.output = (
            Shuffle(task, split_number, place) if task.reducers else Part(task, self.suffix)
        )
        self.runner: MapRunner | None = None
        self.name = "no input"

    def run(self, files: Iterable[InputFile]) -> None:
        """Maps the files, and sends on all that the mapper emitted."""
        for file in files:
            # A task that starts in mid-file numbers its lines from there.
            lines_start = 0 if file.piece.ranges else file.start
            try:
                self._read(file, lines_start)
            except BadInput as bad:
                bad.start = 0 if isinstance(bad, BadHeader) else lines_start
                raise
        self._close_mapper()
        self.output.close()

    def _read(self, file: InputFile, lines_start: int) -> None:
        task, piece = self.task, file.piece
        reader = piece.reader or task.job.reader(task.number, piece.input)
        runner = self._enter(file, reader)
        decoding = Decoding(
            named=task.encoding,
            declared=reader.declared_encoding,
            warn=task.metadata["warnings"].append,
            reject=functools.partial(self._reject, lines_start),
            is_partial=piece.is_partial,
        )
        note = task.metadata[f"reader {piece.input or ''}".strip()].append
        source = Source(
            file.name, file.stream, piece, file.start, file.is_plain, decoding, runner.context, note
        )
        task.doing = reading = functools.partial("reading {}".format, file.name)
        for batch in reader.batches(source):
            if task.watcher:
                task.watcher.read(file.name, reader.glimpse(batch, whole=True))
            task.sampler.note_records("input", functools.partial(reader.glimpse, batch))
            runner.give(batch, source)
            task.doing = reading

    def _enter(self, file: InputFile, reader: Reader) -> MapRunner:
        """Tells the mapper which file it is at. Another input gets another mapper."""
        task, conf, piece = self.task, self.task.conf, file.piece
        if self.runner and (
            self.runner.context.input_name != piece.input
            or type(self.runner.reader) is not type(reader)
        ):
            self._close_mapper()
        self.name = file.name
        path = piece.filename or piece.path
        file_system = "" if "://" in path else conf.get("fs.defaultFS", "").rstrip("/")
        member = file.name.removeprefix(piece.name)
        split = api.FileSplit(file_system + path + member, piece.start, piece.end - piece.start)
        if path:
            for what, value in zip(("file", "start", "length"), split, strict=True):
                conf[f"mapreduce.map.input.{what}"] = conf[f"map.input.{what}"] = str(value)
        context = self.runner.context if self.runner else self._context(piece)
        context.split = split
        if self.runner is None:
            component = task.step.mapper_for(piece.input)
            mapper = task.create(f"mapper for {file.name}", component, context)
            self.runner = map_runner_of(mapper, plainly=task.maps_plainly)(mapper, reader, context)
        self.runner.reader = reader
        return self.runner

    def _context(self, piece: Piece) -> Context:
        task, output = self.task, self.output
        context = MappingContext(task, "mapper", output.emit, getattr(output, "emit_text", None))
        context.input_name = piece.input
        if isinstance(output, Shuffle) and output.combiner and not task.watcher:
            context.emit_combined = output.combined.emit
        if task.skip_bad:
            context.hold()
        return context

    def _close_mapper(self) -> None:
        if self.runner is not None:
            self.runner.context.stop_holding()
            self.runner.finish()
            self.task.doing = lambda: f"closing the mapper after {self.name}"
            self.task.check_returned(self.runner.mapper.close(), "close")
            self.runner = None

    def _reject(self, lines_start: int, bad: BadInput) -> None:
        if not self.task.skip_bad:
            raise bad
        fields = [bad.file, bad.line, bad.cause, bad.text, lines_start if bad.line else 0]
        self.task.output.append(f"_bad-{self.suffix}", f"{json.dumps(fields)}\n".encode())
