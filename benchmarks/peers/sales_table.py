"""Each order that was not returned, with its total, for a table that is partitioned."""

from pydoop.mapreduce.api import Context, Mapper

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Parquet


class Total(Mapper):
    def map(self, context: Context) -> None:
        row = context.value
        if row["units"] > 0:
            total = row["units"] * row["price"]
            context.emit(row["id"], (row["product"], total, row["shop"], row["shop"] % 20))


job = Job(Step(Total, reader=Parquet()), columns=["id", "product", "total", "shop", "region"])
