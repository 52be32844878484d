"""A map task. Small files share a task, and each still gets a mapper of its own."""

import functools
import itertools
import json
from collections.abc import Iterable
from io import BufferedReader
from typing import NamedTuple

from pydoop.mapreduce import api

from hdfs_tools import containers, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from pydoop_jobs.formats.counters import BYTES_READ
from pydoop_jobs.readers.base import Piece, Reader, Source
from pydoop_jobs.worker.feeding import Feed, feed_of
from pydoop_jobs.worker.parts import Part
from pydoop_jobs.worker.shuffling import Shuffle
from pydoop_jobs.worker.task import SAMPLES, Context, MappingContext, Task

NAMED_FILES, WORTH_SPLITTING = 5, 8 << 20  # For a report.


class Split(NamedTuple):
    number: int
    pieces: list[Piece]


class MapTask:
    def __init__(self, task: Task, split: Split) -> None:
        self.task, self.split = task, split
        self.suffix = f"m-{split.number:05d}"
        self.output = Shuffle(task, split.number) if task.reducers else Part(task, self.suffix)
        self.feed: Feed | None = None
        self.name = "no input"

    def run(self, streams: Iterable[tuple[int, BufferedReader]]) -> None:
        """`streams` has each piece's first offset and its bytes."""
        task = self.task
        for piece, (start, stream) in zip(self.split.pieces, streams, strict=True):
            try:
                self._read(piece, start, stream)
            except BadInput as bad:
                bad.start = 0 if isinstance(bad, BadHeader) or piece.ranges else start
                raise
            task.counters[BYTES_READ] += piece.size
        if self.feed is None:  # A mapper may emit in `close`, whatever it was given.
            first = next(iter(task.step.input_names), None)
            self._enter(Piece(self.name, "", 0, 0, input=first), self.name, Reader())
        self._close_mapper()
        self.output.close()
        names = list(dict.fromkeys(piece.name for piece in self.split.pieces))
        task.seen |= {"files": names[:NAMED_FILES], "file count": [len(names)]}
        task.leave_notes(self.suffix)

    def _read(self, piece: Piece, start: int, stream: BufferedReader) -> None:
        task = self.task
        reader = piece.reader or task.job.reader(task.number, piece.input)
        remark, note = (
            task.notes["remarks"].append,
            task.notes[f"reader {piece.input or ''}".strip()].append,
        )
        decoding = Decoding(task.encoding, piece.encoding, reader.declared_encoding, remark)
        reject = functools.partial(self._reject, 0 if piece.ranges else start)
        is_plain = bool(piece.start) or not reader.unpacks or text.is_plain(stream.peek(512)[:512])
        if not is_plain and piece.size >= WORTH_SPLITTING:
            task.seen["unsplit"].append(piece.name)
        members = containers.members(piece.name, stream, remark, reader.passes_over)
        for name, member in [(piece.name, stream)] if is_plain else members:
            feed = self._enter(piece, name, reader)
            source = Source(
                name, member, piece, start, is_plain, decoding, feed.context, reject, note
            )
            task.doing = reading = functools.partial("reading {}".format, name)
            for batch in reader.batches(source):
                if task.watcher:
                    task.watcher.read(name, reader.glimpse(batch, whole=True))
                if not task.seen["input"]:
                    for record in itertools.islice(reader.glimpse(batch), SAMPLES):
                        task.sample("input", *record)
                feed.give(batch, source)
                task.doing = reading

    def _enter(self, piece: Piece, name: str, reader: Reader) -> Feed:
        """`name` is the piece's, or that of a file in it."""
        task, conf, feed = self.task, self.task.conf, self.feed
        if feed and not (
            task.step.join_files
            and feed.context.input_name == piece.input
            and type(feed.reader) is type(reader)
        ):
            self._close_mapper()
        self.name = name
        task.host.reading(name)
        default = "" if "://" in piece.path else conf.get("fs.defaultFS", "").rstrip("/")
        uri = default + piece.path + name.removeprefix(piece.name)
        split = api.FileSplit(uri, piece.start, piece.end - piece.start)
        for what, value in (
            zip(("file", "start", "length"), split, strict=True) if piece.path else ()
        ):
            conf[f"mapreduce.map.input.{what}"] = conf[f"map.input.{what}"] = str(value)
        context = self.feed.context if self.feed else self._context(piece)
        context.split = split
        if self.feed is None:
            mapper = task.create(f"mapper for {name}", task.step.mapper_for(piece.input), context)
            self.feed = feed_of(mapper, plainly=task.maps_plainly)(mapper, reader, context)
        self.feed.reader = reader
        return self.feed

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
        if self.feed is not None:
            self.feed.context.stop_holding()
            self.feed.finish()
            self.task.doing = lambda: f"closing the mapper after {self.name}"
            self.task.check_returned(self.feed.mapper.close(), "close")
            self.feed = None

    def _reject(self, start: int, bad: BadInput) -> None:
        if not self.task.skip_bad:
            raise bad
        record = json.dumps([bad.file, bad.line, bad.cause, bad.text, start * bool(bad.line)])
        self.task.host.append(f"_bad-{self.suffix}", f"{record}\n".encode())
