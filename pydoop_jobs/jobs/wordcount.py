"""How often each token occurs. Tokens lie between whitespace, and keep their case.

Mapper   IN  NAME:line, text  OUT token, 1
Reducer  IN  token, counts   OUT token<TAB>count
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.gathering import GatheringMapper


class CountTokens(GatheringMapper):
    """Emits each token with a 1."""

    def map(self, context: Context) -> None:
        for token in context.value.split():
            context.emit(token, 1)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many lines at once, which is faster."""
        self.count_tokens(context)


class Sum(Reducer):
    """Adds up a key's values."""

    def reduce(self, context: Context) -> None:
        context.emit(context.key, sum(context.values))


counting = Step(CountTokens, combiner=Sum, reducer=Sum, reducers="auto", join_files=True)
job = Job(counting, columns=["token", "count"])
