"""The word count that users write."""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step


class Count(Mapper):
    def map(self, context: Context) -> None:
        for token in context.value.split():
            context.emit(token, 1)


class Sum(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, sum(context.values))


job = Job(Step(Count, combiner=Sum, reducer=Sum, reducers="auto"))
