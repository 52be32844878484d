"""PageRank, a job a round, until no rank moves. The ranks add up to at most the number of pages.

Start   IN  page, target             OUT page, (1.0, [target, ...])
Round   IN  page, (rank, targets)    OUT page, (0.15 + 0.85 * what it was given, targets)

    python examples/pagerank.py examples/data/links.csv

As a job, it is the start and one round:

    --input examples/data/links.csv
"""

import sys

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Setting, Step, run
from pydoop_jobs.readers import Csv

DAMPING = 0.85


class ListLinks(Mapper):
    def map(self, context):
        context.emit(context.value["page"], context.value["target"])
        context.emit(context.value["target"], None)  # It is a page, even if it has no links.


class StartPage(Reducer):
    def reduce(self, context):
        context.emit(context.key, (1.0, sorted(filter(None, context.values))))


class ShareRank(Mapper):
    def map(self, context):
        rank, targets = context.value
        context.emit(context.key, (rank, targets))
        for target in targets:
            context.emit(target, rank / len(targets))


class CollectRank(Reducer):
    def reduce(self, context):
        rank, before, targets = 1 - DAMPING, 0.0, ()
        for value in context.values:
            if isinstance(value, tuple):
                before, targets = value
            else:
                rank += DAMPING * value
        if abs(rank - before) > context.settings["tolerance"]:
            context.increment_counter(context.get_counter("Pages", "moving"), 1)
        context.emit(context.key, (rank, targets))


start = Step(ListLinks, reader=Csv(), reducer=StartPage)
one_round = Step(ShareRank, reducer=CollectRank)
job = Job(start, one_round, settings={"tolerance": Setting(1e-4)})


def pagerank(links, tolerance=0.001):
    result = run(start, links)
    while True:
        before = result
        result = run(one_round, before, settings={"tolerance": tolerance})
        before.remove()
        if not result.counters["Pages", "moving"]:
            return result


if __name__ == "__main__":
    for page, (rank, _) in pagerank(sys.argv[1:]).pairs:
        print(f"{page}\t{rank:.3f}")
