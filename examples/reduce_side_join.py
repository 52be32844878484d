"""Each film's average rating. The shuffle brings a film's title and its ratings together.

ByTitle   IN  a row of movies      OUT movieId, ("title", title)
ByRating  IN  a row of ratings     OUT movieId, ("rating", rating)
Average   IN  movieId, both kinds  OUT title, average

    --input movies=examples/data/movies.csv ratings=examples/data/ratings.csv
"""

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Csv


class ByTitle(Mapper):
    def map(self, context):
        context.emit(context.value["movieId"], ("title", context.value["title"]))


class ByRating(Mapper):
    def map(self, context):
        context.emit(context.value["movieId"], ("rating", float(context.value["rating"])))


class Average(Reducer):
    def reduce(self, context):
        title, total, count = None, 0.0, 0
        for kind, value in context.values:
            if kind == "title":
                title = value
            else:
                total, count = total + value, count + 1
        if title and count:
            context.emit(title, total / count)


joining = Step(
    {"movies": ByTitle, "ratings": ByRating}, reader=Csv(), reducer=Average, reducers="auto"
)
job = Job(joining, columns=["title", "average"])
