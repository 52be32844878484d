"""The floor: the input reaches Python, and the mapper does nothing with it."""

from pydoop.mapreduce.api import Context, Mapper

from pydoop_jobs import Job, Step
from pydoop_jobs.jobs.wordcount import Sum
from pydoop_jobs.readers.lines import Bytes


class Nothing(Mapper):
    def map(self, context: Context) -> None:
        pass


job = Job(Step(Nothing, reducer=Sum, reader=Bytes()))
