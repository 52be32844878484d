"""Each film's average rating, a row at a time."""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Csv


class ByTitle(Mapper):
    def map(self, context: Context) -> None:
        context.emit(context.value["movieId"], context.value["title"])


class ByRating(Mapper):
    def map(self, context: Context) -> None:
        context.emit(context.value["movieId"], float(context.value["rating"]))


class Average(Reducer):
    def reduce(self, context: Context) -> None:
        title, total, count = None, 0.0, 0
        for value in context.values:
            if isinstance(value, str):
                title = value
            else:
                total, count = total + value, count + 1
        if count:
            context.emit(title, f"{total / count:.6f}")


job = Job(
    Step({"movies": ByTitle, "ratings": ByRating}, reader=Csv(), reducer=Average, reducers="auto")
)
