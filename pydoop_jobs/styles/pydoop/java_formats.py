"""Exchanges records with Java input and output formats. JavaFormats.java is the other end."""

import functools
import io
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from hdfs_tools.errors import BadInput
from pydoop_jobs.formats.printing import Printer
from pydoop_jobs.readers.base import Reader, Source

AVRO = "pydoop.mapreduce.avro"
AVRO_REQUIREMENT = "fastavro>=1.10,<2"
# As in Pydoop, any other type stays the bytes that Java wrote.
DECODERS: dict[str, Callable[[bytes], Any]] = {
    "Text": bytes.decode,
    "LongWritable": functools.partial(int.from_bytes, signed=True),
}


class Formats(NamedTuple):
    """The Java formats that a program's command line named."""

    classes: Mapping[str, str]  # By role: "inputformat" or "outputformat".
    output_schemas: Mapping[str, str]  # Avro's, of the "key" and the "value".


NONE = Formats({}, {})


class JavaRecords(Reader):
    """Reads the keys and values that a Java InputFormat has produced and sent to the task."""

    unpacks = False

    def __init__(self, raw_keys: bool, raw_values: bool) -> None:
        self.raw = {"key": raw_keys, "value": raw_values}

    def batches(self, source: Source) -> Iterator[Iterator[tuple[Any, Any]]]:
        yield self._records(source)

    def _records(self, source: Source) -> Iterator[tuple[Any, Any]]:
        key, value = (self._decoder(field, source.context.job_conf) for field in self.raw)
        read = source.stream.read
        while size := read(4):
            try:
                yield key(read(int.from_bytes(size))), value(read(int.from_bytes(read(4))))
            except UnicodeDecodeError as failure:
                cause = "a record is not UTF-8: give run_task raw_values=True"
                raise BadInput(source.name, 0, cause, repr(failure.object)) from None

    def _decoder(self, field: str, conf: Mapping[str, str]) -> Callable[[bytes], Any]:
        if self.raw[field]:
            return bytes
        if schema := conf.get(f"{AVRO}.{field}.input.schema"):
            import fastavro

            parsed = fastavro.parse_schema(json.loads(schema))
            return lambda data: fastavro.schemaless_reader(io.BytesIO(data), parsed)
        return DECODERS.get(conf[f"pydoop.jobs.{field}.type"], bytes)


def _avro_encoder(schema: str) -> Callable[[Any], bytes]:
    import fastavro

    parsed = fastavro.parse_schema(json.loads(schema))

    def encode(item: Any) -> bytes:
        fastavro.schemaless_writer(data := io.BytesIO(), parsed, item)
        return data.getvalue()

    return encode


def record_printer(plain: Callable[[Any], bytes], schemas: Mapping[str, str]) -> Printer:
    """Return a function that encodes a pair as length-prefixed bytes for a Java OutputFormat.

    A key or a value that has an Avro schema is written as Avro, and any other by `plain`.
    """
    key_bytes, value_bytes = (
        _avro_encoder(schemas[field]) if field in schemas else plain for field in ("key", "value")
    )

    def framed(field: bytes) -> bytes:
        return len(field).to_bytes(4) + field

    return lambda key, value: framed(key_bytes(key)) + framed(value_bytes(value))
