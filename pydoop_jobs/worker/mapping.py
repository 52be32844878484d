"""A map task."""

import functools
import json
from collections.abc import Iterable
from io import BufferedReader
from typing import Any, NamedTuple

from pydoop.mapreduce import api

from hdfs_tools import containers, text
from hdfs_tools.errors import BadInput, UserError
from pydoop_jobs.blocks import BlockMapper
from pydoop_jobs.gathering import GatheringMapper
from pydoop_jobs.readers.base import Piece, Source
from pydoop_jobs.readers.books import Books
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
        self.reader = task.job.reader(task.number)
        self.output = Shuffle(task, split.number) if task.reducers else Part(task, self.suffix)
        self.context = Context(
            task, task.watch(self.output.emit) if task.watch else self.output.emit
        )
        self.mapper: Any = None
        self.one_file = self.reader.mapper_per_file
        self.block: list[Any] = []
        self.block_bytes = 0
        self.names: list[str] = []
        self.notes: list[list[Any]] = []

    def run(self, streams: Iterable[tuple[int, BufferedReader]]) -> None:
        """`streams` has each piece's first offset and its bytes."""
        for piece, (start, stream) in zip(self.split.pieces, streams, strict=True):
            if self.one_file:
                self._close_mapper()
            self._enter(piece)
            self._open_mapper(piece.name)
            is_plain = bool(piece.start) or text.is_plain(stream.peek(512))
            members = containers.members(piece.name, stream, self.reader.members)
            reject = functools.partial(self._reject, start)
            for name, member in [(piece.name, stream)] if is_plain else members:
                source = Source(
                    name, member, piece, start, is_plain, self.context, reject, self.notes.append
                )
                try:
                    self._read(source)
                except BadInput as bad:
                    bad.start = start
                    raise
        self._open_mapper("no input")
        self._close_mapper()
        self.output.close()
        if self.notes:
            self.task.host.append(f"_books-{self.suffix}", json.dumps(self.notes).encode())

    def _enter(self, piece: Piece) -> None:
        conf = self.task.conf
        uri = conf.get("fs.defaultFS", "").rstrip("/") + piece.path
        self.context.split = api.FileSplit(uri, piece.start, piece.end - piece.start)
        conf["mapreduce.map.input.file"] = conf["map.input.file"] = uri

    def _open_mapper(self, name: str) -> None:
        if self.mapper is None:
            self.task.doing = lambda: f"creating the mapper for {name}"
            self.task.host.reading(name)
            self.mapper = self.task.step.mapper(self.context)
            if isinstance(self.mapper, GatheringMapper) and not isinstance(self.reader, Books):
                raise UserError("a GatheringMapper reads books: give its step reader=Books()")
            # A mapper that looks at its file once must not be given another.
            self.one_file |= self.context.asked_for_split

    def _close_mapper(self) -> None:
        if self.mapper is not None:
            self._map_block()
            last = self.split.pieces[-1].name if self.split.pieces else "no input"
            self.task.doing = lambda: f"closing the mapper after {(self.names or [last])[-1]}"
            if isinstance(self.mapper, GatheringMapper):
                self.mapper.emit_gathered(self.context)
            self.task.check_returned(self.mapper.close(), "close")
            self.mapper = None

    def _read(self, source: Source) -> None:
        task, context, reader, name = self.task, self.context, self.reader, source.name
        task.host.reading(name)
        self.names = [*self.names[:1], name] if self.block else [name]
        task.doing = lambda: f"reading {name}"
        for batch in reader.batches(source):
            if isinstance(self.mapper, BlockMapper):
                self.block.append(batch)
                self.block_bytes += reader.size(batch)
                if self.block_bytes >= self.mapper.block_size:
                    self._map_block()
                    self.names = [name]
            else:
                task.doing = lambda: f"mapping {name}, at the key {context.key!r:.200}"
                map_record = self.mapper.map
                for context.key, context.value in reader.records(batch):
                    if (returned := map_record(context)) is not None:
                        task.check_returned(returned, "map")
            task.doing = lambda: f"reading {name}"

    def _map_block(self) -> None:
        if self.block:
            self.task.doing = lambda: f"mapping a block of {' to '.join(self.names)}"
            if isinstance(self.mapper, GatheringMapper):
                self.context.value = b"".join(self.block)
            else:
                self.context.key, self.context.value = self.reader.join(self.block)
            self.block, self.block_bytes = [], 0
            self.task.check_returned(self.mapper.map(self.context), "map")
            self.context.key = self.context.value = None

    def _reject(self, start: int, bad: BadInput) -> None:
        if not self.task.skip_bad:
            raise bad
        record = json.dumps([bad.file, bad.line, bad.cause, bad.text, start])
        self.task.host.append(f"_bad-{self.suffix}", f"{record}\n".encode())
