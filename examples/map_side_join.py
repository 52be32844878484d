"""Each rating with its film's title. The films are few, so every mapper reads them all.

Mapper  IN  a row of ratings   OUT title, (userId, rating)

    --input examples/data/ratings.csv --file examples/data/movies.csv
"""

import csv

from pydoop.mapreduce.api import Mapper

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Csv


class AddTitle(Mapper):
    def __init__(self, context):
        super().__init__(context)
        with open("movies.csv", newline="") as movies:
            self.titles = {row["movieId"]: row["title"] for row in csv.DictReader(movies)}

    def map(self, context):
        row = context.value
        context.emit(self.titles[row["movieId"]], (row["userId"], row["rating"]))


job = Job(Step(AddTitle, reader=Csv(types={"rating": float})), columns=["title", "user", "rating"])
