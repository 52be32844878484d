"""How often each token occurs. Tokens lie between whitespace, and keep their case.

Mapper   IN  ID:line, text   OUT token, its count in many lines
Reducer  IN  token, counts   OUT token<TAB>count
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step, gathering
from pydoop_jobs.blocks import KeyedLinesMapper


class CountTokens(KeyedLinesMapper):
    gather = staticmethod(gathering.token_counts)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.counts = self.gather(context.emit)

    def map(self, context: Context) -> None:
        self.counts.add(context.value)

    def close(self) -> None:
        self.counts.flush()


class Sum(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, sum(context.values))


job = Job(Step(CountTokens, combiner=Sum, reducer=Sum))
