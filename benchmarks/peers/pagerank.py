"""Twenty rounds of PageRank, a job each. Arguments: INPUT OUTPUT."""

import sys

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Step, run
from pydoop_jobs.readers import Csv

ROUNDS = 20


class ListLinks(Mapper):
    def map(self, context: Context) -> None:
        context.emit(context.value["page"], context.value["target"])


class StartPage(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, (1.0, list(context.values)))


class ShareRank(Mapper):
    def map(self, context: Context) -> None:
        rank, targets = context.value
        context.emit(context.key, targets)
        for target in targets:
            context.emit(target, rank / len(targets))


class CollectRank(Reducer):
    def reduce(self, context: Context) -> None:
        given, targets = 0.0, []
        for value in context.values:
            if isinstance(value, list):
                targets = value
            else:
                given += value
        rank = 0.15 + 0.85 * given
        context.emit(context.key, f"{rank:.6f}" if context.settings["last"] else (rank, targets))


if __name__ == "__main__":
    result = run(Step(ListLinks, reader=Csv(), reducer=StartPage), sys.argv[1])
    for last in [False] * (ROUNDS - 1) + [True]:
        step, output = Step(ShareRank, reducer=CollectRank), sys.argv[2] if last else None
        result = run(step, result, settings={"last": last}, output=output)
