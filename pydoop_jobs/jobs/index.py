"""Where each word occurs.

Mapper   IN  ID:line, text              OUT word, "ID:line, ID:line" for many lines
Reducer  IN  word, several of those     OUT word<TAB>ID:line, ID:line
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.gathering import GatheringMapper
from pydoop_jobs.locations import merge_locations, tidy_entry


class LocateWords(GatheringMapper):
    def map(self, context: Context) -> None:
        self.locate_words(context)


class MergeLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, merge_locations(context.values))


class PrintLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, str(merge_locations(context.values)))


job = Job(
    Step(
        LocateWords,
        combiner=MergeLocations,
        reducer=PrintLocations,
        tidy_edited=tidy_entry,
        reducers="auto",
        join_files=True,
    )
)
