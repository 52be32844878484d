"""A day's requests and bytes by page, as Parquet in traffic/day=DAY/country=COUNTRY.

Mapper   IN  a row of the day's logs      OUT (country, page), (1, bytes)
Reducer  IN  (country, page), those       OUT (country, page), (requests, bytes)

Each day is a result of its own, so running a day again replaces that day alone.

    python examples/daily_table.py examples/data/logs traffic 2024-03-01 2024-03-02
"""

import sys

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Step, run
from pydoop_jobs.readers import JsonLines

COLUMNS = {"country": str, "page": str, "requests": int, "bytes": int}


class ByPage(Mapper):
    def map(self, context):
        row = context.value
        context.emit((row["country"], row["page"]), (1, row["bytes"]))


class Add(Reducer):
    def reduce(self, context):
        context.emit(context.key, tuple(map(sum, zip(*context.values, strict=True))))


def job_for(**where):
    step = Step(ByPage, reader=JsonLines(where=where), combiner=Add, reducer=Add, reducers="auto")
    return Job(step, columns=COLUMNS)


job = job_for()  # All days at once.

if __name__ == "__main__":
    logs, table, *days = sys.argv[1:]
    for day in days:
        output = f"{table}/day={day}"
        result = run(job_for(day=day), logs, output=output, partition_by="country", overwrite=True)
        for (country, page), (requests, size) in result.pairs:
            print(day, country, page, requests, size, sep="\t")
