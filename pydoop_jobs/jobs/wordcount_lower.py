"""How often each of the index's words occurs.

Mapper   IN  ID:line, text   OUT word, its count in many lines
Reducer  IN  word, counts    OUT word<TAB>count
"""

from pydoop.mapreduce.api import Context

from pydoop_jobs import Job, Step
from pydoop_jobs.gathering import GatheringMapper
from pydoop_jobs.jobs.wordcount import Sum


class CountWords(GatheringMapper):
    def map(self, context: Context) -> None:
        self.count_words(context)


counting = Step(CountWords, combiner=Sum, reducer=Sum, reducers="auto", join_files=True)
job = Job(counting)
