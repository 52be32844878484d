"""Where each word occurs.

Mapper   IN  ID:line, text              OUT word, its locations in a block of lines
Reducer  IN  word, lists of locations   OUT word<TAB>ID:line, ID:line
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.blocks import BlockMapper, columns
from pydoop_jobs.locations import merge_locations


class LocateWords(BlockMapper):
    block_size = 48 << 20

    def map(self, context: Context) -> None:
        for word, locations in columns.locate_words(context.key, context.value):
            context.emit(word, locations)


class MergeLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, merge_locations(context.values))


job = Job(Step(LocateWords, combiner=MergeLocations, reducer=MergeLocations))
