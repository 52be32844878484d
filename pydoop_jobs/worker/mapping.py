"""A map task. Small files share a task, and each still gets a mapper of its own."""

import functools
import json
from collections.abc import Iterable
from io import BufferedReader
from typing import NamedTuple

from pydoop.mapreduce import api

from hdfs_tools import containers, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from pydoop_jobs.readers.base import Piece, Source
from pydoop_jobs.worker.feeding import Feed, feed_of
from pydoop_jobs.worker.parts import Part
from pydoop_jobs.worker.shuffling import Shuffle
from pydoop_jobs.worker.task import Context, Task


class Split(NamedTuple):
    number: int
    pieces: list[Piece]


class MapTask:
    def __init__(self, task: Task, split: Split) -> None:
        self.task, self.split = task, split
        self.suffix = f"m-{split.number:05d}"
        self.output = Shuffle(task, split.number) if task.reducers else Part(task, self.suffix)
        self.emit = task.watch(self.output.emit) if task.watch else self.output.emit
        self.feed: Feed | None = None
        self.name = "no input"

    def run(self, streams: Iterable[tuple[int, BufferedReader]]) -> None:
        """`streams` has each piece's first offset and its bytes."""
        for piece, (start, stream) in zip(self.split.pieces, streams, strict=True):
            try:
                self._read(piece, start, stream)
            except BadInput as bad:
                bad.start = 0 if isinstance(bad, BadHeader) else start
                raise
        if self.feed is None:  # A mapper may emit in `close`, whatever it was given.
            self._enter(Piece(self.name, "", 0, 0), self.name)
        self._close_mapper()
        self.output.close()
        self.task.leave_notes(self.suffix)

    def _read(self, piece: Piece, start: int, stream: BufferedReader) -> None:
        task, reader = self.task, self.task.job.reader(self.task.number)
        remark, note = task.notes["remarks"].append, task.notes["reader"].append
        decoding = Decoding(task.encoding, piece.encoding, reader.declared_encoding, remark)
        reject = functools.partial(self._reject, start)
        is_plain = bool(piece.start) or not reader.unpacks or text.is_plain(stream.peek(512)[:512])
        members = containers.members(piece.name, stream, remark, reader.passes_over)
        for name, member in [(piece.name, stream)] if is_plain else members:
            feed = self._enter(piece, name)
            source = Source(
                name, member, piece, start, is_plain, decoding, feed.context, reject, note
            )
            task.doing = reading = functools.partial("reading {}".format, name)
            for batch in reader.batches(source):
                feed.give(batch, name)
                task.doing = reading

    def _enter(self, piece: Piece, name: str) -> Feed:
        """`name` is the piece's, or that of a file in it."""
        task, conf = self.task, self.task.conf
        if not task.step.join_files:
            self._close_mapper()
        self.name = name
        task.host.reading(name)
        uri = conf.get("fs.defaultFS", "").rstrip("/") + piece.path + name.removeprefix(piece.name)
        split = api.FileSplit(uri, piece.start, piece.end - piece.start)
        for what, value in (
            zip(("file", "start", "length"), split, strict=True) if piece.path else ()
        ):
            conf[f"mapreduce.map.input.{what}"] = conf[f"map.input.{what}"] = str(value)
        context = self.feed.context if self.feed else Context(task, self.emit)
        context.split = split
        if self.feed is None:
            task.doing = lambda: f"creating the mapper for {name}"
            mapper = task.step.mapper(context)
            self.feed = feed_of(mapper)(mapper, task.job.reader(task.number), context)
        return self.feed

    def _close_mapper(self) -> None:
        if self.feed is not None:
            self.feed.finish()
            self.task.doing = lambda: f"closing the mapper after {self.name}"
            self.task.check_returned(self.feed.mapper.close(), "close")
            self.feed = None

    def _reject(self, start: int, bad: BadInput) -> None:
        if not self.task.skip_bad:
            raise bad
        record = json.dumps([bad.file, bad.line, bad.cause, bad.text, start])
        self.task.host.append(f"_bad-{self.suffix}", f"{record}\n".encode())
