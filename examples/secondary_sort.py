"""Each user's films in the order in which they were rated. Hadoop does the sorting.

Mapper   IN  a row of ratings              OUT userId, (day, movieId)
Reducer  IN  userId, those pairs, sorted   OUT userId, [movieId, ...]

    --input examples/data/ratings.csv
"""

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Csv


class ByUser(Mapper):
    def map(self, context):
        row = context.value
        context.emit(row["userId"], (row["day"], row["movieId"]))


class ListFilms(Reducer):
    def reduce(self, context):
        context.emit(context.key, [film for _, film in context.values])


ratings = Csv(types={"userId": int, "movieId": int, "day": int})
job = Job(Step(ByUser, reader=ratings, reducer=ListFilms, sort_values=True, reducers="auto"))
