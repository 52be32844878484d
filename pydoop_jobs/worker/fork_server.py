"""A Python that has imported the worker, and forks one for each of a client's tasks.

It has the client's environment, never runs a job's code, and ends with the client. Requests are
lines in a FIFO: `import MODULE`, or a port and an attempt's folder in hexadecimal.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
from pathlib import Path

from pydoop_jobs.worker import isolation, pipes

COMMON = ("pydoop_jobs.programs.stages", "pydoop_jobs.readers.pairs")


def _become_task(folder: Path, port: int, inherited: list[int]) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    log, nothing = (
        os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND),
        os.open(os.devnull, os.O_RDONLY),
    )
    for target, source in enumerate((nothing, log, log)):
        os.dup2(source, target)
    for descriptor in (log, nothing, *inherited):
        os.close(descriptor)
    os.environ["PYDOOP_JOBS_ATTEMPT"] = str(folder)
    isolation.reseed()
    pipes.main(port)


def _leave(file: Path, number: int) -> None:
    with contextlib.suppress(OSError):  # Java may have removed the folder.
        file.with_suffix(".partial").write_text(str(number))
        file.with_suffix(".partial").rename(file)


def _end_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def main(requests: int) -> None:
    """Fork a task's Python for each request on a descriptor, until standard input is closed."""
    for name in COMMON:
        importlib.import_module(name)
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake)
    tasks: dict[int, Path] = {}
    while 0 not in (ready := select.select([0, requests, woken], [], [])[0]):
        for request in (
            os.read(requests, 1 << 16).decode().splitlines() if requests in ready else ()
        ):
            first, second = request.split()
            if first == "import":
                importlib.import_module(second)
                continue
            folder = Path(os.fsdecode(bytes.fromhex(second)))
            gc.freeze()
            if (pid := os.fork()) == 0:
                try:
                    _become_task(folder, int(first), [requests, woken, wake])
                finally:
                    os._exit(1)
            tasks[pid] = folder
            _leave(folder / "pid", pid)
        if woken in ready:
            os.read(woken, 1 << 16)
        while tasks and (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            _end_group(ended.si_pid)  # What the task left running. Its number is not yet free.
            status = isolation.shell_status(os.waitpid(ended.si_pid, 0)[1])
            _leave(tasks.pop(ended.si_pid) / "status", status)
    for pid in tasks:
        os.kill(pid, signal.SIGKILL)
        _end_group(pid)
        os.waitpid(pid, 0)
    os._exit(0)
