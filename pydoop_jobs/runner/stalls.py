"""Tells the user of tasks that stay at one record."""

from hdfs_tools import displays
from hdfs_tools.console import say
from pydoop_jobs.worker.watching import LONG, described


class Stalls:
    """Warns once of each task that is stuck, and at Ctrl-C says where each one was."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}  # By task.
        self.warned: set[str] = set()

    def remember(self, task: str, seconds: int, where: str) -> None:
        """Record the place where a task has been stuck for some seconds. Zero means it moved on."""
        self.latest[task] = described(seconds, where) if seconds else ""

    def note(self, task: str, seconds: int, where: str) -> None:
        """Record where a task is stuck, and warn the user once if it has been there for long."""
        self.remember(task, seconds, where)
        if seconds >= LONG and task not in self.warned:
            self.warned.add(task)
            key = displays.current().way_to_stop
            say(f"{self.latest[task]}\nIf that is a loop with no end, {key} stops the job.")

    def __enter__(self) -> "Stalls":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        for place in filter(None, self.latest.values()) if kind is KeyboardInterrupt else ():
            say(place)
