"""The fares of each zone and hour, from a `Csv` of twelve columns with a time and a float."""

from datetime import datetime

from pydoop.mapreduce.api import Context, Mapper

from pydoop_jobs import Job, Step
from pydoop_jobs.jobs.wordcount import Sum
from pydoop_jobs.readers import Csv


class Fare(Mapper):
    def map(self, context: Context) -> None:
        row = context.value
        context.emit((row["zone"], row["start"].hour), row["fare"])


trips = Csv(types={"start": datetime, "fare": float})
job = Job(Step(Fare, combiner=Sum, reducer=Sum, reader=trips, reducers="auto"))
