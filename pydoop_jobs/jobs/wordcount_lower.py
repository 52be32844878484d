"""How often each of the index's words occurs.

Mapper   IN  NAME:line, text  OUT word, 1
Reducer  IN  word, counts    OUT word<TAB>count
"""

from pydoop.mapreduce.api import Context

from pydoop_jobs import Job, Step
from pydoop_jobs.gathering import GatheringMapper
from pydoop_jobs.jobs.wordcount import Sum
from pydoop_jobs.words import words


class CountWords(GatheringMapper):
    """Emits each word with a 1."""

    def map(self, context: Context) -> None:
        for word in words(context.value):
            context.emit(word, 1)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many lines at once, which is faster."""
        self.count_words(context)


counting = Step(CountWords, combiner=Sum, reducer=Sum, reducers="auto", join_files=True)
job = Job(counting, columns=["word", "count"])
