"""Where each word occurs.

Mapper   IN  ID:line, text              OUT word, its locations in many lines
Reducer  IN  word, lists of locations   OUT word<TAB>ID:line, ID:line
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step, gathering
from pydoop_jobs.blocks import KeyedLinesMapper
from pydoop_jobs.locations import merge_locations


class LocateWords(KeyedLinesMapper):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.locations = gathering.word_locations(context.emit)

    def map(self, context: Context) -> None:
        self.locations.add(context.value)

    def close(self) -> None:
        self.locations.flush()


class MergeLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, merge_locations(context.values))


class PrintLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, str(merge_locations(context.values)))


job = Job(Step(LocateWords, combiner=MergeLocations, reducer=PrintLocations))
