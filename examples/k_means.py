"""k-means, a job a round, until no centre moves. The centres go to the tasks as a setting.

Mapper   IN  a point             OUT its nearest centre, (x, y, 1)
Combiner IN  centre, sums        OUT centre, (sum of x, sum of y, points)
Reducer  IN  centre, sums        OUT centre, its points' mean

    python examples/k_means.py examples/data/points.csv

As a job, it is one round:

    --input examples/data/points.csv
"""

import math
import sys

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Setting, Step, run
from pydoop_jobs.readers import Csv


class Assign(Mapper):
    def map(self, context):
        point, centres = (context.value["x"], context.value["y"]), context.settings["centres"]
        nearest = min(centres, key=lambda number: math.dist(point, centres[number]))
        context.emit(nearest, (*point, 1))


class AddUp(Reducer):
    def reduce(self, context):
        context.emit(context.key, tuple(map(sum, zip(*context.values, strict=True))))


class Mean(Reducer):
    def reduce(self, context):
        x, y, points = map(sum, zip(*context.values, strict=True))
        context.emit(context.key, (x / points, y / points))


STARTS = {0: (0.0, 0.0), 1: (1.0, 1.0)}
step = Step(Assign, reader=Csv(types={"x": float, "y": float}), combiner=AddUp, reducer=Mean)
job = Job(step, settings={"centres": Setting(STARTS)})


def k_means(points, starts):
    centres = dict(enumerate(starts))
    while True:
        result = run(job, points, settings={"centres": centres})
        moved = centres | dict(result.pairs)
        if all(math.dist(moved[number], centres[number]) < 1e-9 for number in centres):
            return list(moved.values())  # The last round's result stays.
        result.remove()
        centres = moved


if __name__ == "__main__":
    for x, y in k_means(sys.argv[1:], STARTS.values()):
        print(f"{x:.3f}\t{y:.3f}")
