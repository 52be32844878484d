"""How often each token occurs. Tokens lie between whitespace, and keep their case.

Mapper   IN  ID:line, text   OUT token, its count in a block of lines
Reducer  IN  token, counts   OUT token<TAB>count
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.blocks import BlockMapper, columns


class CountTokens(BlockMapper):
    block_size = 48 << 20

    def map(self, context: Context) -> None:
        for token, count in columns.count_words(context.value, str.split).items():
            context.emit(token, count)


class Sum(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, sum(context.values))


job = Job(Step(CountTokens, combiner=Sum, reducer=Sum))
