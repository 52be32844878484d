"""How often each of the index's words occurs.

Mapper   IN  ID:line, text   OUT word, its count in a block of lines
Reducer  IN  word, counts    OUT word<TAB>count
"""

from pydoop.mapreduce.api import Context

from pydoop_jobs import Job, Step
from pydoop_jobs.blocks import BlockMapper, columns
from pydoop_jobs.jobs.wordcount import Sum


class CountWords(BlockMapper):
    block_size = 48 << 20

    def map(self, context: Context) -> None:
        for word, count in columns.count_words(context.value).items():
            context.emit(word, count)


counting = Step(CountWords, combiner=Sum, reducer=Sum)
job = Job(counting)
