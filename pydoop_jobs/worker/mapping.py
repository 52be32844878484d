"""Reads some input files and runs the job's mapper on their records."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from pydoop.mapreduce import api

from hdfs_tools.containers import Workbook
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from pydoop_jobs.readers.base import Piece, Reader, Source
from pydoop_jobs.worker.map_runners import MapRunner, map_runner_of
from pydoop_jobs.worker.parts import Part
from pydoop_jobs.worker.shuffling import Shuffle
from pydoop_jobs.worker.task import Context, MappingContext, Task


class InputFile(NamedTuple):
    """An open input of a map task: a piece of a file, or an archive's member, decompressed."""

    name: str
    stream: IO[bytes]
    piece: Piece
    start: int  # The stream's first byte in the file.
    is_plain: bool  # Whether the file stores those very bytes.
    mapper: int  # The number of the mapper that gets it.
    workbook: Workbook | None = None  # If it is a sheet of one.

    @property
    def lines_start(self) -> int:
        """Return the byte offset in the file from which this input's lines are counted."""
        return 0 if self.piece.ranges else self.start


def _reader_of(task: Task, file: InputFile) -> Reader:
    return file.piece.reader or task.job.reader(task.number, file.piece.input)


@contextlib.contextmanager
def _opened(
    task: Task, file: InputFile, context: Context, reject: Callable[[BadInput], None]
) -> Iterator[Source]:
    """Wrap an input file as the `Source` that a reader takes.

    A `BadInput` raised within the `with` is told the offset from which its line was counted.
    """
    piece = file.piece
    decoding = Decoding(
        named=task.encoding,
        declared=_reader_of(task, file).declared_encoding,
        warn=task.metadata.warnings.append,
        reject=reject,
        settled=piece.encoding,
        is_partial=piece.is_partial,
    )
    note = functools.partial(task.metadata.add_reader_note, piece.input)
    task.doing = functools.partial("reading {}".format, file.name)
    try:
        yield Source(
            file.name,
            file.stream,
            piece,
            file.start,
            file.is_plain,
            decoding,
            context,
            note,
            file.workbook,
        )
    except BadInput as bad:
        bad.start = 0 if isinstance(bad, BadHeader) else file.lines_start
        raise


def survey(task: Task, files: Iterable[InputFile]) -> None:
    """Let the reader scan some pieces of files and note their format, without any mapper."""
    context = MappingContext(task, lambda key, value: None)
    for file in files:
        with _opened(task, file, context, lambda bad: None) as source:
            _reader_of(task, file).survey(source)


class Mapping:
    """One mapper's whole run: it creates the mapper, gives it the records, and closes it."""

    def __init__(self, task: Task, split_number: int, place: int) -> None:
        """Choose where pairs go. `place` numbers this process among those of the split's task."""
        self.task, self.suffix = task, f"m-{split_number:05d}"
        self.output = (
            Shuffle(task, split_number, place) if task.reducers else Part(task, self.suffix)
        )
        self.runner: MapRunner | None = None
        self.name = "no input"

    def run(self, files: Iterable[InputFile]) -> None:
        """Run the mapper on the files, and send on all that it emitted."""
        for file in files:
            self._read(file)
        self._close_mapper()
        self.output.close()

    def _read(self, file: InputFile) -> None:
        task, reader = self.task, _reader_of(self.task, file)
        runner = self._enter(file, reader)
        reject = functools.partial(self._reject, file.lines_start)
        with _opened(task, file, runner.context, reject) as source:
            reading = task.doing
            for batch in reader.batches(source):
                if task.watcher:
                    task.watcher.read(file.name, reader.glimpse(batch, whole=True))
                task.sampler.note_records(
                    task.notes.input, functools.partial(reader.glimpse, batch)
                )
                runner.give(batch, source)
                task.doing = reading
                if not runner.has_waiting_records():
                    task.input_progress.finish_batch()

    def _enter(self, file: InputFile, reader: Reader) -> MapRunner:
        """Set the context and settings for the next file, and return the runner of its mapper.

        A file from another of the job's inputs gets a new mapper.
        """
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

    def _context(self, piece: Piece) -> MappingContext:
        task, output = self.task, self.output
        context = MappingContext(task, output.emit, getattr(output, "emit_text", None))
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
