"""Keep the lines that hold a word, which one in a thousand does. There is no reducer."""

from pydoop.mapreduce.api import Context, Mapper

from pydoop_jobs import Job, Step


class Keep(Mapper):
    def map(self, context: Context) -> None:
        if "timeout" in context.value:
            context.emit(context.value, None)


job = Job(Step(Keep))
