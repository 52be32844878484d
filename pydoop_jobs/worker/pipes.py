"""The Python end of a Hadoop pipes task. Pydoop connects and authenticates; we run the task."""

import faulthandler
import gc
import itertools
import json
import os
import pickle
import re
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from io import BufferedReader
from pathlib import Path
from typing import Any

from pydoop.mapreduce import binary_protocol as protocol
from pydoop.mapreduce import connections, pipes

from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.places import whole_file
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.parts import SIDE_FOLDER
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.formats.typed import print_typed, read_typed
from pydoop_jobs.job import Job
from pydoop_jobs.programs.hadoop_settings import REDUCERS, SEPARATOR
from pydoop_jobs.programs.loading import BUILT_IN, load
from pydoop_jobs.programs.program import ORDERS, Orders
from pydoop_jobs.readers.base import Piece
from pydoop_jobs.worker import profiling, reports
from pydoop_jobs.worker.mapping import MapTask, Split
from pydoop_jobs.worker.reducing import run_reduce
from pydoop_jobs.worker.task import Task
from pydoop_jobs.worker.watching import watched

SECRET_LOCATION = "hadoop.pipes.shared.secret.location"
MESSAGE_BYTES = 1 << 20  # Java holds a message whole, twice.


class Pipes:
    """The host of a real task."""

    def __init__(self, attempt: Path, port: int) -> None:
        context = pipes.TaskContext(None)
        context._setup_avro_ser = lambda: None  # programs/java_formats.py does that.
        os.environ[SECRET_LOCATION] = str(attempt / "secret")
        self.connection = connections.NetworkConnection(context, "127.0.0.1", port)
        for _ in ("authenticate", "start", "set the job's configuration"):
            next(self.connection.downlink)
        self.conf = context.job_conf
        self.incoming = self.connection.downlink.stream
        self.uplink = self.connection.uplink
        self.input_name = os.open(attempt / "input", os.O_WRONLY | os.O_CREAT)
        self.reported = 0.0

    def shuffle(self, frames: bytes) -> None:
        self.uplink.partitioned_output(0, b"", frames)

    def append(self, file: str, data: bytes) -> None:
        if file.startswith("_notes-") and "pydoop.jobs.script" in self.conf:
            return  # Java's own counters are true of such a job.
        file = f"{SIDE_FOLDER}/{file}" if file.startswith("_") else file
        # Where Java writes the records, each message must hold whole ones.
        size = (len(data) if "pydoop.jobs.java.outputformat" in self.conf else 0) or MESSAGE_BYTES
        for start in range(0, len(data) or 1, size):
            self.uplink.output(file.encode(), data[start : start + size])

    def report(self, status: str | None) -> None:
        if time.monotonic() - self.reported > 0.2:
            self.reported = time.monotonic()
            if status is not None:
                self.uplink.status(str(status))
            self.uplink.progress(0.0)
            self.uplink.flush()

    def reading(self, name: str) -> None:
        """Left for Java to find, in case this process is killed."""
        os.pwrite(self.input_name, os.fsencode(name) + b"\0", 0)

    def _bytes(self) -> bytes:
        size = self.incoming.read_vint()
        return self.incoming.read(size) if size else b""

    def streams(self) -> Iterator[tuple[int, BufferedReader]]:
        while self.incoming.read_vint() == protocol.MAP_ITEM:
            start, first = int.from_bytes(self._bytes()), self._bytes()
            rest = iter(self._next_of_piece, b"") if first else iter(())
            yield start, as_file(itertools.chain([first], rest))
            for _ in rest:  # A reader may stop early, as at the padding after a tar.
                pass

    def javas_split(self) -> Split:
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
        number, read = self.incoming.read_vint, self.incoming.read
        while number() == protocol.REDUCE_VALUE:
            yield read(number())

    def finish(self, task: Task) -> None:
        for number, ((group, name), amount) in enumerate(task.counters.items()):
            self.uplink.register_counter(number, str(group), str(name))
            self.uplink.increment_counter(number, amount)
        self.uplink.done()
        self.uplink.flush()


class Attempt:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port = folder, port
        self.task: Task | None = None
        self.work = folder / "work"
        self.origins: Mapping[str, str] = {}

    def run(self) -> None:
        self.host = Pipes(self.folder, self.port)
        self.side = os.path.abspath(self.host.conf.get("pydoop.jobs.side", ""))
        bundle = Path(self.host.conf["pydoop.jobs.bundle"]).absolute()
        self.work.mkdir()
        for entry in bundle.iterdir():
            (self.work / entry.name).symlink_to(entry)
        os.chdir(self.work)
        self.orders: Orders = pickle.loads((bundle / ORDERS).read_bytes())
        self.host.conf |= {**self.orders.conf, REDUCERS: self.host.conf[REDUCERS]}
        os.environ.update(self.orders.program.options.get("env", {}))
        self.origins = self.orders.program.origins
        with profiling.for_pydoop(self.host.conf), watched(self._doing, self._note_place):
            load(self.orders.program, self.work, self._run_task)
        assert self.task
        self.host.finish(self.task)

    def _doing(self) -> str:
        return self.task.doing() if self.task else "loading it"

    def _note_place(self, seconds: int, where: str) -> None:
        """Java passes it on."""
        with whole_file(self.folder / "at") as file:
            file.write(f"{seconds} {where}".encode(errors="backslashreplace"))

    def _run_task(self, job: Job) -> None:
        host = self.host
        number = host.conf.get_int("pydoop.jobs.step")
        is_last = number == len(job.steps) - 1
        separator = host.conf.get(SEPARATOR, "\t")
        self.task = Task(
            job,
            number,
            0 if "pydoop.jobs.script" in host.conf else host.conf.get_int(REDUCERS),
            job.printer_for(separator) if is_last else print_typed,
            pickle.loads(self.orders.settings),
            host.conf,
            host,
            self._load_side,
            self.orders.skip_bad,
            self.orders.encoding,
            keeps_types=is_last and job.printer is print_pair and not job.java,
            maps_plainly=self.orders.program.stage in ("map-only", "grouped"),
        )
        if self.orders.profiles:
            self.task.stop_profile = profiling.Sampler((str(self.work), str(BUILT_IN))).stop
        # The collector would walk a key's values again and again, and find nothing.
        gc.set_threshold(200_000, 20, 100)
        if host.incoming.read_vint() == protocol.RUN_MAP:
            split, _, _ = host.incoming.read_tuple("bii")
            planned = split[4 : 4 + int.from_bytes(split[:4])]
            MapTask(self.task, pickle.loads(planned) if planned else host.javas_split()).run(
                host.streams()
            )
        else:
            reducer, _ = host.incoming.read_tuple("ii")
            run_reduce(self.task, reducer, host.records())

    def _load_side(self) -> list[tuple[Any, Any]]:
        with open(self.side, "rb") as lines:
            return list(read_typed(lines))

    def report(self, failure: BaseException) -> str:
        if isinstance(failure, BadInput):
            place = [failure.file, failure.line, failure.cause, failure.text[:300], failure.start]
            return json.dumps(place)
        if isinstance(failure, UserError):
            return str(failure)[-24_000:]
        text = reports.describe(failure, self._doing())
        return reports.with_own_paths(text, self.work, self.origins)


def main(port: int | None = None) -> None:
    """The port comes on standard input, since a shell would drop Hadoop's variable."""
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)
    attempt = Attempt(Path(os.environ["PYDOOP_JOBS_ATTEMPT"]), port or int(input()))
    status = 0
    try:
        attempt.run()
    except BaseException as failure:  # A job's sys.exit() is a failure too.
        status = 1
        (attempt.folder / "report").write_text(attempt.report(failure), errors="backslashreplace")
    sys.stdout.flush()
    os._exit(status)  # A thread that the job left behind must not keep the task alive.
