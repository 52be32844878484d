"""Measures where a task's time goes, for `--profile` and for Pydoop's `--pstats-dir`."""

import linecache
import marshal
import posixpath
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from pydoop_jobs.loading.modules import BUILT_IN
from pydoop_jobs.loading.user_code import is_user_file

INTERVAL = 0.001
OURS = str(Path(__file__).parents[1])
STAGES = {
    **dict.fromkeys(("map_task.py", "mapping.py", "map_runners.py"), "reading"),
    **dict.fromkeys(("shuffling.py", "reducing.py"), "shuffle"),
    "parts.py": "writing",
    "script.py": "waiting for the script",
}


@contextmanager
def for_pydoop(conf: Any) -> Iterator[None]:
    """Run cProfile within the `with`, if `pydoop submit --pstats-dir` asks, and store its file."""
    if not (folder := conf.get("pydoop.jobs.pstats.dir")):
        yield
        return
    import cProfile

    import pydoop.hdfs as hdfs

    with cProfile.Profile() as profile:
        yield
    profile.create_stats()
    kind = "m" if conf.get_bool("mapreduce.task.ismap") else "r"
    fields = kind, conf.get_int("mapreduce.task.partition"), conf["mapreduce.task.attempt.id"]
    name = conf.get("pydoop.jobs.pstats.fmt", "%s_%05d_%s") % fields
    hdfs.dump(marshal.dumps(profile.stats), posixpath.join(folder, name), mode="wb")


class Sampler:
    """A sampling profiler, which notes the task's current line a thousand times a second."""

    def __init__(self) -> None:
        self.seconds: dict[tuple[str, int, str], float] = defaultdict(float)
        self.latest = time.perf_counter()
        signal.signal(signal.SIGALRM, self._sample)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, INTERVAL, INTERVAL)

    def _sample(self, _signal: int, frame: FrameType | None) -> None:
        now = time.perf_counter()
        self.seconds[self._place(frame)] += now - self.latest
        self.latest = now

    def _place(self, frame: FrameType | None) -> tuple[str, int, str]:
        """Return the file, line and function of the innermost user frame, or our stage's name."""
        while frame:
            code = frame.f_code
            if is_user_file(code.co_filename) or code.co_filename.startswith(str(BUILT_IN)):
                return code.co_filename, frame.f_lineno or code.co_firstlineno, code.co_qualname
            stage = STAGES.get(Path(code.co_filename).name)
            if stage and code.co_filename.startswith(OURS):
                return "", 0, stage
            frame = frame.f_back
        return "", 0, "starting"

    def stop(self) -> list[tuple[str, int, str, str, float]]:
        """Stop sampling. Return the 40 busiest lines as (file, number, function, text, seconds)."""
        signal.setitimer(signal.ITIMER_REAL, 0)
        return [
            (Path(file).name, line, function, linecache.getline(file, line).strip(), seconds)
            for (file, line, function), seconds in sorted(
                self.seconds.items(), key=lambda x: -x[1]
            )[:40]
        ]
