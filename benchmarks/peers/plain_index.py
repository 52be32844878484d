"""The index as a plain job: one line a call, and one emit a word."""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.words import words


class EmitWords(Mapper):
    def map(self, context: Context) -> None:
        for word in words(context.value):
            context.emit(word, context.key)


class ListLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, ", ".join(dict.fromkeys(context.values)))


job = Job(Step(EmitWords, reducer=ListLocations, reducers="auto"))
