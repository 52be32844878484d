"""The Python end of a Hadoop pipes task. Pydoop connects and authenticates; we run the task."""

import faulthandler
import itertools
import json
import os
import pickle
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from io import BufferedReader
from pathlib import Path

from pydoop.mapreduce import binary_protocol as protocol
from pydoop.mapreduce import connections, pipes

from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.parts import SIDE_FOLDER
from pydoop_jobs.programs.hadoop_settings import REDUCERS
from pydoop_jobs.readers.base import Piece, Split
from pydoop_jobs.worker import configuration, tracebacks
from pydoop_jobs.worker.attempt import Attempt
from pydoop_jobs.worker.isolation import ProcessEnded
from pydoop_jobs.worker.map_task import MapTask
from pydoop_jobs.worker.reducing import run_reduce_task

SECRET_LOCATION = "hadoop.pipes.shared.secret.location"
MESSAGE_BYTES = 1 << 20  # Java holds a message whole, twice.


class Pipes:
    """A task's connection to Hadoop's Java: input comes down it, and output and counters go up."""

    def __init__(self, attempt: Path, port: int) -> None:
        context = pipes.TaskContext(None)
        context._setup_avro_ser = lambda: None  # The Pydoop style does that itself.
        os.environ[SECRET_LOCATION] = str(attempt / "secret")
        self.connection = connections.NetworkConnection(context, "127.0.0.1", port)
        for _ in ("authenticate", "start", "set the job's configuration"):
            next(self.connection.downlink)
        self.conf = context.job_conf
        self.incoming = self.connection.downlink.stream
        self.uplink = self.connection.uplink
        self.received = 0  # The bytes of map input so far.

    def shuffle(self, frames: bytes) -> None:
        self.uplink.partitioned_output(0, b"", frames)

    def append(self, file: str, data: bytes) -> None:
        if file.startswith("_metadata-") and "pydoop.jobs.java.mapper" in self.conf:
            return  # Java's own counters are true of such a job.
        file = f"{SIDE_FOLDER}/{file}" if file.startswith("_") else file
        # Where Java writes the records, each message must hold whole ones.
        size = (len(data) if "pydoop.jobs.java.outputformat" in self.conf else 0) or MESSAGE_BYTES
        for start in range(0, len(data) or 1, size):
            self.uplink.output(file.encode(), data[start : start + size])

    def count(self, counters: Mapping[tuple[str, str], int]) -> None:
        for number, ((group, name), amount) in enumerate(counters.items()):
            self.uplink.register_counter(number, str(group), str(name))
            self.uplink.increment_counter(number, amount)

    def _bytes(self) -> bytes:
        size = self.incoming.read_vint()
        self.received += size
        return self.incoming.read(size) if size else b""

    def streams(self) -> Iterator[tuple[int, BufferedReader]]:
        """Yield the start offset and a stream of the bytes of each piece of a map task's input."""
        while self.incoming.read_vint() == protocol.MAP_ITEM:
            start, first = int.from_bytes(self._bytes()), self._bytes()
            rest = iter(self._next_of_piece, b"") if first else iter(())
            yield start, as_file(itertools.chain([first], rest))
            for _ in rest:  # A reader may stop early, as at the padding after a tar.
                pass

    def javas_split(self) -> Split:
        """Return the task's split from Hadoop's settings, for a job with a Java InputFormat."""
        uri, start, length = (
            self.conf.get(f"mapreduce.map.input.{x}", "") for x in ("file", "start", "length")
        )
        path = re.sub(r"^\w+://[^/]*", "", uri)
        paths, names = (
            self.conf[f"pydoop.jobs.{x}"].split("\n") for x in ("inputs", "input.names")
        )
        path = uri if uri in paths else path
        name = dict(zip(paths, names, strict=False)).get(path, path or "the shuffle")
        piece = Piece(name, path, int(start or 0), int(start or 0) + int(length or 0))
        return Split(self.conf.get_int("mapreduce.task.partition"), [piece])

    def _next_of_piece(self) -> bytes:
        self.incoming.read_vint()
        self._bytes()
        return self._bytes()

    def records(self) -> Iterator[bytes]:
        """Yield the blocks of sorted pairs that Hadoop sends to a reduce task."""
        number, read = self.incoming.read_vint, self.incoming.read
        while number() == protocol.REDUCE_VALUE:
            yield read(number())


def _run_task(folder: Path, port: int) -> None:
    host = Pipes(folder, port)
    conf = host.conf
    bundle = Path(conf["pydoop.jobs.bundle"]).absolute()
    side = Path(conf["pydoop.jobs.side"]).absolute() if "pydoop.jobs.side" in conf else None
    given: configuration.TaskConfiguration = pickle.loads(
        (bundle / configuration.FILE).read_bytes()
    )
    conf |= {**given.conf, REDUCERS: conf[REDUCERS]}
    attempt = Attempt(host, conf, given, folder, bundle, side)
    if host.incoming.read_vint() == protocol.RUN_MAP:
        attempt.progress.bytes_read = lambda: host.received
        split, _, _ = host.incoming.read_tuple("bii")
        planned = split[4 : 4 + int.from_bytes(split[:4])]
        MapTask(attempt, pickle.loads(planned) if planned else host.javas_split()).run(
            host.streams()
        )
    else:
        reducer, _ = host.incoming.read_tuple("ii")
        run_reduce_task(attempt, reducer, host.records())
    host.uplink.done()
    host.uplink.flush()


def _report(failure: BaseException) -> str:
    """Return the text that describes a task's failure to `engines/hadoop/failures.py`."""
    if isinstance(failure, BadInput):
        place = [failure.file, failure.line, failure.cause, failure.text[:300], failure.start]
        return json.dumps([type(failure).__name__, *place])
    if isinstance(failure, UserError):
        return str(failure)[-30_000:]
    return tracebacks.describe(failure, "reading its input or writing its output")


def main(port: int | None = None) -> None:
    """Run one map or reduce task, and exit.

    Without `port`, Java's port is read from standard input, since a shell would drop its variable.
    """
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)
    folder, status = Path(os.environ["PYDOOP_JOBS_ATTEMPT"]), 0
    try:
        _run_task(folder, port or int(input()))
    except ProcessEnded as ending:  # With no report, YARN may try the task again.
        status = ending.status
    except BaseException as failure:
        status = 1
        (folder / "report").write_text(_report(failure), errors="backslashreplace")
    sys.stdout.flush()
    os._exit(status)  # A thread that the job left behind must not keep the task alive.
