"""Each year's highest temperature, from lines whose fields have fixed widths."""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step


class Temperature(Mapper):
    def map(self, context: Context) -> None:
        line = context.value
        if line[92] in "01459":
            context.emit(line[15:19], int(line[87:92]))


class Highest(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, max(context.values))


job = Job(Step(Temperature, combiner=Highest, reducer=Highest, reducers="auto"))
