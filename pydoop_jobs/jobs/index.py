"""Where each word occurs.

Mapper   IN  ID:line, text       OUT word, ID:line
Combiner IN  word, locations     OUT word, "ID:line, ID:line"
Reducer  IN  word, those lists   OUT word<TAB>ID:line, ID:line
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.gathering import GatheringMapper
from pydoop_jobs.locations import merge_locations, tidy_entry
from pydoop_jobs.readers import Books
from pydoop_jobs.words import words


class LocateWords(GatheringMapper):
    """Emits each word with the key of its line."""

    def map(self, context: Context) -> None:
        for word in words(context.value):
            context.emit(word, context.key)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many lines at once, which is faster."""
        self.locate_words(context)


class MergeLocations(Reducer):
    """A combiner that merges a word's lists of `ID:line` locations, in order."""

    def reduce(self, context: Context) -> None:
        context.emit(context.key, merge_locations(context.values))


class PrintLocations(Reducer):
    """A reducer that merges a word's lists of `ID:line` locations into one text, in order."""

    def reduce(self, context: Context) -> None:
        context.emit(context.key, str(merge_locations(context.values)))


indexing = Step(
    LocateWords,
    combiner=MergeLocations,
    reducer=PrintLocations,
    reader=Books(),
    tidy_edited=tidy_entry,
    reducers="auto",
    join_files=True,
)
job = Job(indexing, columns=["word", "locations"])
