"""The student's index, with one change: the reducer does not scramble what it is about to sort."""

from pydoop.mapreduce.api import Context, Reducer

from benchmarks.peers.student_index import EmitWords, as_numbers
from pydoop_jobs import Job, Step


class ListLocations(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, ", ".join(sorted(dict.fromkeys(context.values), key=as_numbers)))


job = Job(Step(EmitWords, reducer=ListLocations, reducers="auto"))
