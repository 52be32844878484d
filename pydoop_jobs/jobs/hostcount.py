"""How many ADUs each host sent, from the output of adudump.

Mapper   IN  ADU records                  OUT sender as four bytes, its count in a block
Reducer  IN  sender, counts               OUT address<TAB>sends, in numeric order
"""

from pydoop.mapreduce.api import Context, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.analyses import charts
from pydoop_jobs.analyses.adudump import AduDump
from pydoop_jobs.analyses.line_records import LineRecords
from pydoop_jobs.blocks import BlockMapper, columns
from pydoop_jobs.jobs.wordcount import Sum


class CountSends(BlockMapper):
    def map(self, context: Context) -> None:
        for address, sends in columns.count_values(context.value["sender"]):
            context.emit(bytes(map(int, address.split("."))), sends)


class PrintHost(Reducer):
    def reduce(self, context: Context) -> None:
        context.emit(".".join(map(str, context.key)), sum(context.values))


job = Job(
    Step(
        CountSends,
        combiner=Sum,
        reducer=PrintHost,
        reader=LineRecords(AduDump),
        reducers="auto",
        join_files=True,
    ),
    chart=charts.busiest_hosts,
)
