"""Runs a map task. Small files share a task, but each file's mapper gets a fresh process."""

import contextlib
import functools
import gc
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from io import BufferedReader
from operator import attrgetter
from typing import IO

from hdfs_tools import containers, text
from pydoop_jobs.formats.counters import BYTES_READ
from pydoop_jobs.readers.base import Split
from pydoop_jobs.worker import isolation, text_survey
from pydoop_jobs.worker.attempt import Attempt
from pydoop_jobs.worker.configuration import SURVEY, Survey
from pydoop_jobs.worker.mapping import InputFile, Mapping, survey
from pydoop_jobs.worker.output import TaskOutput
from pydoop_jobs.worker.task import Task

NAMED_FILES, WORTH_SPLITTING = 5, 8 << 20  # Limits for what the job's report lists.
HELD_IN_MEMORY = 4 << 20
TASK_IDS = ("mapreduce.task.id", "mapreduce.task.attempt.id", "mapred.tip.id", "mapred.task.id")
Streams = Iterable[tuple[int, BufferedReader]]  # Each piece's first offset, and its bytes.


class MapTask:
    """Opens a split's files, and runs the job's mapper on each."""

    def __init__(self, attempt: Attempt, split: Split) -> None:
        self.attempt, self.split = attempt, split
        self.output = attempt.output()

    def run(self, streams: Streams) -> None:
        """Run the mapper on the split. `streams` gives the bytes of each of the split's pieces."""
        self.attempt.enter_work_folder()
        files = self._files(streams)
        first = list(itertools.islice(files, 1))
        files = itertools.chain(first, files)
        if self.attempt.conf.get(SURVEY) == Survey.TEXT:
            notes = (text_survey.survey_text(x.piece, x.start, x.stream) for x in files)
            self.output.metadata.surveyed += notes
        elif not self.split.mappers or not first:
            self._map(files, 0, self.output)
        elif self._is_only_file(first[0]):
            self._become_mapper(first[0].mapper)
            self._map(files, 0, self.output)
        else:
            self._map_each_apart(files)
        names = list(dict.fromkeys(piece.name for piece in self.split.pieces))
        self.output.notes.files, self.output.notes.file_count = names[:NAMED_FILES], len(names)
        self.output.close(f"m-{self.split.number:05d}", self.attempt.number)

    def _is_only_file(self, file: InputFile) -> bool:
        is_member = file.name != file.piece.name
        return not is_member and self.split.pieces[-1].mapper == file.mapper

    def _files(self, streams: Streams) -> Iterator[InputFile]:
        """Yield each input of the split, decompressed. Read each one before asking for the next."""
        for piece, (start, stream) in zip(self.split.pieces, streams, strict=True):
            self.output.counters[BYTES_READ] += piece.size
            self.attempt.progress.note_reading(piece.name)
            if (
                piece.start
                or not piece.passes_over
                or text.is_plain(piece.name, stream.peek(512)[:512])
            ):
                yield InputFile(piece.name, stream, piece, start, True, piece.mapper)
                continue
            if piece.size >= WORTH_SPLITTING:
                self.output.notes.unsplit.append(piece.name)
            warn = self.output.metadata.warnings.append
            members = containers.members(piece.name, stream, warn, piece.passes_over)
            for place, (name, member) in enumerate(members):
                self.attempt.progress.note_reading(name)
                mapper = piece.mapper + place * self.split.mappers  # One that no other file has.
                workbook = member.workbook if isinstance(member, containers.Sheet) else None
                yield InputFile(name, member, piece, start, False, mapper, workbook)

    def _map(self, files: Iterable[InputFile], place: int, output: TaskOutput) -> None:
        """Load the job in this process, and run its mapper on some files.

        `place` numbers the process, to keep pairs in the input's order.
        """

        def use(task: Task) -> None:
            if SURVEY in task.conf:
                survey(task, files)
            else:
                Mapping(task, self.split.number, place).run(files)

        self.attempt.run_job(output, self.output.notes, use)

    def _become_mapper(self, number: int) -> None:
        """Change the task number and IDs in the job's settings to those of the mapper `number`.

        On Hadoop each file has a task of its own, from whose number a job may make IDs.
        """
        conf = self.attempt.conf
        for name in conf.keys() & {"mapreduce.task.partition", "mapred.task.partition"}:
            conf[name] = str(number)
        for name in conf.keys() & {"mapreduce.job.maps", "mapred.map.tasks"}:
            conf[name] = str(self.split.mappers)
        for name in conf.keys() & TASK_IDS:
            conf[name] = re.sub(r"_m_\d+", f"_m_{number:06d}", conf[name])

    def _by_mapper(self, files: Iterable[InputFile]) -> Iterator[Iterator[InputFile]]:
        """Yield the files of each mapper in turn, after resetting the work folder and task IDs."""
        for mapper, same in itertools.groupby(files, attrgetter("mapper")):
            self.attempt.enter_work_folder()
            self._become_mapper(mapper)
            yield same

    def _map_each_apart(self, files: Iterable[InputFile]) -> None:
        """Map each mapper's files in a forked process of its own.

        This process never loads the job, so each child starts as a new task would.
        """
        self.attempt.program.get_ready_to_load(self.attempt.work)
        with isolation.Forker(self.attempt.folder) as forker:
            for place, same in enumerate(self._by_mapper(files)):
                with contextlib.ExitStack() as copies:
                    held = [self._held(file, copies) for file in same]
                    self.attempt.progress.note_reading(held[0].name)
                    gc.freeze()  # Or a child's collector would touch, and so copy, all our memory.
                    forker.run(functools.partial(self._map_copies, held, place), self.output)
                self.attempt.progress.finish_batch()

    def _map_copies(self, held: list[InputFile], place: int, output: TaskOutput) -> None:
        """Map some copied files in a forked child, whose progress follows its place in them."""
        progress, copies = self.attempt.progress, [file.stream for file in held]
        start, end = progress.finished, progress.bytes_read()
        size = sum(map(_size_of, copies)) or 1

        def bytes_read() -> float:
            share = sum(copy.tell() for copy in copies if not copy.closed) / size
            return start + (end - start) * share

        progress.bytes_read = bytes_read
        self._map(held, place, output)

    def _held(self, file: InputFile, copies: contextlib.ExitStack) -> InputFile:
        """Return a file with its bytes copied, for a forked child.

        A child cannot share our place in the stream from Java, so it gets a copy of its file.
        """
        copy = tempfile.SpooledTemporaryFile(HELD_IN_MEMORY, dir=str(self.attempt.folder))  # noqa: SIM115
        shutil.copyfileobj(file.stream, copies.enter_context(copy))
        copy.seek(0)
        return file._replace(stream=copy)


def _size_of(copy: IO[bytes]) -> int:
    size = copy.seek(0, os.SEEK_END)
    copy.seek(0)
    return size
