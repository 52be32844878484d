"""How many ADUs each host sent, from the output of adudump.

Mapper   IN  an ADU record      OUT its sender's address as four numbers, 1
Reducer  IN  address, counts    OUT address<TAB>sends, in numeric order
"""

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.analyses import charts
from pydoop_jobs.analyses.adudump import AduDump
from pydoop_jobs.blocks import columns
from pydoop_jobs.jobs.wordcount import Sum


def as_numbers(address: str) -> tuple[int, ...]:
    """Return an address as a key that sorts numerically."""
    return tuple(map(int, address.split(".")))


class CountSends(Mapper):
    """Emits each record's sender."""

    def map(self, context: Context) -> None:
        context.emit(as_numbers(context.value["sender"]), 1)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many records at once, which is faster."""
        for address, sends in columns.count_values(context.value["sender"]):
            context.emit(as_numbers(address), sends)
            context.stand_for(sends - 1)


class PrintHost(Reducer):
    """Adds up a host's sends, and writes its address with dots again."""

    def reduce(self, context: Context) -> None:
        context.emit(".".join(map(str, context.key)), sum(context.values))


counting = Step(
    CountSends,
    combiner=Sum,
    reducer=PrintHost,
    reader=AduDump(),
    reducers="auto",
    join_files=True,
)
job = Job(counting, columns=["address", "sends"], chart=charts.busiest_hosts)
