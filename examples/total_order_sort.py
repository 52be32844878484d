"""Lines in order over several reducers, so that the parts, one after the other, are sorted.

Step 1   takes a sample of the lines, and picks the line at which each reducer's range starts
Mapper   IN  NAME:line, text    OUT text, None
Reducer  is Hadoop's own sort. The partitioner finds each line's range.

    --input examples/data/notes
"""

import bisect
import heapq
import zlib

from pydoop.mapreduce.api import Mapper, Partitioner, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.readers import Lines

REDUCERS, SAMPLE = 3, 1000


class Sample(Mapper):
    """Keeps the lines with the highest checksums, which is a fair sample and always the same."""

    def __init__(self, context):
        super().__init__(context)
        self.kept = []

    def map(self, context):
        heapq.heappush(self.kept, (zlib.crc32(context.value.encode()), context.value))
        if len(self.kept) > SAMPLE:
            heapq.heappop(self.kept)

    def close(self):
        for drawn in self.kept:
            self.context.emit("sample", drawn)


class PickStarts(Reducer):
    def reduce(self, context):
        lines = sorted(line for _, line in heapq.nlargest(SAMPLE, context.values))
        for reducer in range(1, REDUCERS):
            context.emit(reducer, lines[reducer * len(lines) // REDUCERS])


class KeyByLine(Mapper):
    def map(self, context):
        context.emit(context.value, None)


class ByRange(Partitioner):
    def __init__(self, context):
        super().__init__(context)
        self.starts = [line for _, line in context.side]

    def partition(self, key, reducers):
        return bisect.bisect_right(self.starts, key)


sampling = Step(Sample, reader=Lines(), reducer=PickStarts, reducers=1)
job = Job(
    sampling,
    Step(KeyByLine, reader=Lines(), side=sampling, partitioner=ByRange, reducers=REDUCERS),
)
