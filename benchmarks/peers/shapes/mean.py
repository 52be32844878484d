"""Each page's mean time, in whole seconds. The combiner adds up pairs of a sum and a count."""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step


class Time(Mapper):
    def map(self, context: Context) -> None:
        _, time, page = context.value.split(",")
        context.emit(page, (int(time), 1))


def added(context: Context) -> tuple[int, int]:
    total = count = 0
    for some, number in context.values:
        total += some
        count += number
    return total, count


class Add(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(context.key, added(context))


class Divide(Reducer):
    def reduce(self, context: Context) -> None:
        total, count = added(context)
        context.emit(context.key, total // count)


job = Job(Step(Time, combiner=Add, reducer=Divide, reducers="auto"))
