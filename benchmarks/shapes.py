"""The plain jobs of many shapes, each with the input that it is timed on."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import records
from benchmarks.inputs import Inputs

READINGS = "station,day,tenths,rain\n"
TRIPS = "id,start,end,riders,miles,zone,to_zone,flag,payment,fare,tip,tax\n"


class Shape(NamedTuple):
    """A plain job, whose Java peer has its name."""

    small_input: Callable[[Inputs], str]
    times: int  # How often the large input repeats the small, for Java to take 15 s or more.
    header: str = ""


def _lines(make: records.Maker, count: int, times: int, header: str = "") -> Shape:
    return Shape(lambda inputs: inputs.lines(make, count, header), times, header)


# By the name of the file in `peers/shapes`.
SHAPES = {
    "grep": _lines(records.event, 4_000_000, 18),
    "fares": _lines(records.trip, 1_000_000, 14, TRIPS),
    "maximum": _lines(records.observation, 1_000_000, 26),
    "mean": _lines(records.view, 4_000_000, 8),
    "bigrams": Shape(lambda inputs: inputs.some_books(64), 2),
    "degrees": _lines(records.edge, 4_000_000, 3),
    "sessions": _lines(records.view, 4_000_000, 4),
    "sorting": _lines(records.sort_record, 1_500_000, 6),
    "filtering": _lines(records.view, 4_000_000, 12),
    "weblog": _lines(records.request, 2_000_000, 6),
    "orders": _lines(records.order, 1_000_000, 12),
    "stripes": Shape(lambda inputs: inputs.some_books(24), 4),
    "weather": _lines(records.reading, 3_000_000, 6, READINGS),
    "rainfall": _lines(records.reading, 3_000_000, 4, READINGS),
    "histogram": Shape(lambda inputs: inputs.some_books(96, in_cyrillic=True), 2),
    "vectors": _lines(records.point, 2_000_000, 7),
    "visitors": _lines(records.view, 4_000_000, 4),
    "repeats": Shape(lambda inputs: inputs.some_books(192), 4),
    "followers": _lines(records.edge, 4_000_000, 3),
}
