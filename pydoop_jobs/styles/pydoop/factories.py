"""Converts an existing Pydoop program to a `Job`, which behaves as under `pydoop submit`."""

import pickle
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydoop.mapreduce import api, pipes

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats import keys
from pydoop_jobs.formats.printing import Printer, in_full
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.program import Stage, Translation, Use
from pydoop_jobs.programs.stages import stage_of
from pydoop_jobs.readers.base import InputScan, Reader, Source
from pydoop_jobs.readers.lines import AsHadoopCuts, Lines
from pydoop_jobs.styles.pydoop import java_formats
from pydoop_jobs.styles.pydoop.java_formats import Formats
from pydoop_jobs.worker.task import Context

FACTORY_FIELDS = {
    "reducer": "rclass",
    "combiner": "cclass",
    "partitioner": "pclass",
    "record_reader": "rrclass",
    "record_writer": "rwclass",
}


@contextmanager
def intercepting_run_task(
    stage: Stage, use: Use, formats: Formats = java_formats.NONE
) -> Iterator[list[Translation]]:
    """Replace Pydoop's `run_task` within the `with`, so that it passes its job to `use`.

    It gives a list, to which each job that `run_task` is called with is added.
    """
    calls: list[Translation] = []
    failures: list[BaseException] = []

    def run_task(factory: Any, **options: Any) -> None:
        calls.append(FactoryJob(factory, formats, **options).translate(stage))
        try:
            use(calls[-1])
        except BaseException as failure:
            failures.append(failure)
            raise

    original, pipes.run_task = pipes.run_task, run_task
    try:
        yield calls
    except SystemExit as ending:  # As in `sys.exit(run_task(...))`.
        if ending.code or not calls:
            raise
    finally:
        pipes.run_task = original
    if failures:  # The program caught it.
        raise failures[0]


def _interned(key: Any) -> Any:
    """Return a key with its strings interned, so that equal keys always have equal pickles."""
    if type(key) is tuple:
        return tuple(map(_interned, key))
    return sys.intern(key) if type(key) is str else key


class HadoopLines(Lines):
    """Reads lines for a Pydoop program, keyed by byte offset, and as raw bytes if it asks."""

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return AsHadoopCuts(files)

    def __init__(self, raw_keys: bool, raw_values: bool) -> None:
        super().__init__(decode=not raw_values)
        self.raw_keys = raw_keys

    def records(self, batch: Any) -> Any:
        return [(struct.pack(">q", at), line) for at, line in batch] if self.raw_keys else batch


class CustomRecords(Reader):
    """A reader that lets a Pydoop program's `RecordReader` open the file and give the records."""

    unpacks = decodes = False
    opens_files = True

    def __init__(self, factory: Any) -> None:
        self.factory = factory

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return AsHadoopCuts(files)

    def batches(self, source: Source) -> Iterator[Any]:
        reader = self.factory.create_record_reader(source.context)
        yield reader
        reader.close()


class Writing:
    """Wraps a Pydoop program's last mapper or reducer, so that it emits to its `RecordWriter`."""

    def __init__(self, factory: Any, create: Callable[[Any], Any], context: Context) -> None:
        context.job_conf["pydoop.jobs.own.writer"] = "true"
        self.writer = factory.create_record_writer(context)
        context.emit = self.writer.emit
        self.inner = create(context)
        self.map = getattr(self.inner, "map", None)
        self.reduce = getattr(self.inner, "reduce", None)

    def close(self) -> None:
        self.inner.close()
        self.writer.close()


class FactoryJob:
    """Converts the `Factory` and the options that a Pydoop program gave `run_task` to a job."""

    def __init__(
        self,
        factory: Any,
        formats: Formats,
        raw_keys: bool = False,
        raw_values: bool = False,
        private_encoding: bool = True,
        auto_serialize: bool = True,
        **_profiling: Any,
    ) -> None:
        self.factory, self.formats = factory, formats
        self.raw_keys, self.raw_values = raw_keys, raw_values
        self.pickles, self.auto_serialize = private_encoding, auto_serialize

    def translate(self, stage: Stage) -> Translation:
        """Return the Pydoop program as a job, cut down to one stage for `--map-only` and such."""
        job = Job(self._step(stage), printer=self._printer("\t"), encode_key=keys.encode_any)
        whole = Translation(
            job,
            takes_any_setting=True,
            is_foreign=True,
            java=self.formats.classes,
            make_printer=self._printer,
        )
        return stage_of(whole, stage)

    def _step(self, stage: Stage) -> Step:
        names = ["mapper", *filter(self._has, FACTORY_FIELDS)]
        if stage is Stage.NO_REDUCER:
            names = [name for name in names if name not in ("reducer", "combiner")]
        made = {name: getattr(self.factory, f"create_{name}") for name in names}
        if "combiner" in made and "reducer" not in made:
            raise UserError("the program has a combiner but no reducer, which Pydoop refuses too")
        last = "reducer" if "reducer" in made else "mapper"
        made[last] = self._printing(made[last])
        if "reducer" in made and not self.pickles:
            sender = "combiner" if "combiner" in made else "mapper"
            made[sender] = self._sending_bytes(made[sender])
        reader = self._reader()
        # Each of its mappers would open the task's one part.
        reader.task_per_file = last == "mapper" and self._has("record_writer")
        return Step(
            made["mapper"],
            combiner=made.get("combiner"),
            reducer=made.get("reducer"),
            partitioner=self._partitioner if {"partitioner", "reducer"} <= set(made) else None,
            reader=reader,
        )

    def _reader(self) -> Reader:
        if self._has("record_reader"):
            return CustomRecords(self.factory)
        if "inputformat" in self.formats.classes:
            return java_formats.JavaRecords(self.raw_keys, self.raw_values)
        return HadoopLines(self.raw_keys, self.raw_values)

    def _has(self, name: str) -> bool:
        method = getattr(type(self.factory), f"create_{name}")
        if method is getattr(pipes.Factory, f"create_{name}"):
            return getattr(self.factory, FACTORY_FIELDS[name]) is not None
        return method is not getattr(api.Factory, f"create_{name}")

    def _bytes(self, item: Any) -> bytes:
        return in_full(item).encode() if self.auto_serialize else bytes(memoryview(item))

    def _printer(self, separator: str) -> Printer:
        if "outputformat" in self.formats.classes:
            return java_formats.record_printer(self._bytes, self.formats.output_schemas)
        between = separator.encode()
        return lambda key, value: self._bytes(key) + between + self._bytes(value) + b"\n"

    def _printing(self, create: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def create_last(context: Context) -> Any:
            has_writer = self._has("record_writer")
            return Writing(self.factory, create, context) if has_writer else create(context)

        return create_last

    def _sending_bytes(self, create: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def create_sender(context: Context) -> Any:
            emit = context.__dict__.setdefault("plain_emit", context.emit)
            context.emit = lambda key, value: emit(self._bytes(key), self._bytes(value))
            return create(context)

        return create_sender

    def _partitioner(self, context: Context) -> Any:
        partitioner = self.factory.create_partitioner(context)
        if partitioner and self.pickles:
            partition = partitioner.partition
            partitioner.partition = lambda key, reducers: partition(
                pickle.dumps(_interned(key), pickle.HIGHEST_PROTOCOL), reducers
            )
        return partitioner
