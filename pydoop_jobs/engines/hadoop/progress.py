"""Works out how far a Hadoop job has come, and how long its present phase may still take."""

import re
from collections.abc import Sequence

ATTEMPT = re.compile(r"_([mr])_(\d+)_\d+$")  # That of a script's combiner has a longer name.
# Hadoop counts reading as two thirds of a map task that sorts, and as the last third of a reducer.
MAP_READING, BEFORE_REDUCING = 0.667, 2 / 3
LEAST_SECONDS, LEAST_SHARE, MOST_SHARE = 3, 0.01, 0.98  # Past these, an estimate would be noise.


class JobProgress:
    """Tracks a job's map and reduce progress, weighting each task by the size of its input."""

    def __init__(self, split_sizes: Sequence[int], reducers: int) -> None:
        """Start at zero. `split_sizes` is empty for a job whose input a Java format divides."""
        # Hadoop starts the largest splits first, and numbers its tasks in that order.
        self.weights = {"m": sorted(split_sizes, reverse=True), "r": [1] * reducers}
        self.shares: dict[str, dict[int, float]] = {"m": {}, "r": {}}
        self.map = self.reduce = 0.0
        self.started: dict[str, float] = {}  # When each phase was first seen, in seconds.

    def note_task(self, attempt: str, share: float, finished: float, maps: int) -> None:
        """Record the progress of one local task, in a job of `maps` map tasks.

        `share` is Hadoop's figure, which follows the input that Java has sent to Python. `finished`
        is the fraction of that input that Python has finished with, and is 1 only at the end.
        """
        if not (found := ATTEMPT.search(attempt)):
            return
        if len(self.weights["m"]) != maps:
            self.weights["m"] = [1] * maps
        if found[1] == "r":
            share = max(0, share - BEFORE_REDUCING) / (1 - BEFORE_REDUCING)
        elif self.weights["r"]:
            share = min(share / MAP_READING, 1)
        shares, number = self.shares[found[1]], int(found[2])
        shares[number] = max(share * finished, shares.get(number, 0))
        self.map, self.reduce = map(self._total, "mr")

    def _total(self, kind: str) -> float:
        weights = [weight or 1 for weight in self.weights[kind]]
        done = sum(weights[number] * share for number, share in self.shares[kind].items())
        return done / (sum(weights) or 1)

    def note_job(self, maps: float, reduces: float) -> None:
        """Record the fractions of mapping and reducing that YARN reports for the whole job."""
        self.map, self.reduce = maps, reduces

    @property
    def done(self) -> float:
        """Return the fraction of the whole job that is finished, for a progress bar."""
        return (self.map + self.reduce) / 2 if self.weights["r"] else self.map

    def describe(self, seconds: float) -> str:
        """Return text such as `map 40%, reduce 0%, about 30 s left to map`.

        `seconds` is the time since the job started.
        """
        state = f"map {int(100 * self.map)}%, reduce {int(100 * self.reduce)}%"
        phase, share = ("map", self.map) if self.map < 1 else ("reduce", self.reduce)
        spent = seconds - self.started.setdefault(phase, seconds)
        if spent < LEAST_SECONDS or not LEAST_SHARE <= share <= MOST_SHARE:
            return state
        left = spent * (1 - share) / share
        about = f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
        return f"{state}, about {about} left to {phase}"
