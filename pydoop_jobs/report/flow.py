"""Lays out the report's diagram of a step's data flow. Heights are in proportion to records."""

from collections.abc import Sequence
from typing import NamedTuple

from hdfs_tools.console import counted
from pydoop_jobs.formats import counters as named
from pydoop_jobs.report.facts import StepFacts, TaskFacts
from pydoop_jobs.report.samples import Sample, samples_of

WIDTH, TOP, DATA_HEIGHT, GAP, BAR = 1000, 44, 150, 18, 10
LANES = 8  # More tasks than this share a lane.


class Bar(NamedTuple):
    """One bar of the report's flow diagram: the records of one or more tasks at one stage."""

    x: float
    y: float
    height: float
    label: str
    amount: int


class Column(NamedTuple):
    """One stage of the report's flow diagram, such as "Mapped", with its bars and sample pairs."""

    title: str
    total: str
    samples: list[Sample]
    bars: list[Bar]


class Flow(NamedTuple):
    """The report's flow diagram of one step: its columns of bars, and the bands that join them."""

    columns: list[Column]
    bands: list[str]  # As SVG paths.
    shuffle: list[str]  # The bands from the map tasks to the reducers.
    height: float


def _lanes(tasks: Sequence[TaskFacts]) -> list[Sequence[TaskFacts]]:
    size = -(-len(tasks) // LANES) or 1
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def _label(lane: Sequence[TaskFacts]) -> str:
    return f"{lane[0].title} to {lane[-1].number}" if len(lane) > 1 else lane[0].title


def _band(left: Bar, right: Bar, leaves: tuple[float, float], enters: tuple[float, float]) -> str:
    """Return the SVG path of a band between two bars.

    `leaves` and `enters` are shares of their heights.
    """
    x, end = left.x + BAR, right.x
    top, bottom = (left.y + share * left.height for share in leaves)
    end_top, end_bottom = (right.y + share * right.height for share in enters)
    middle = (x + end) / 2
    return (
        f"M{x:.0f},{top:.1f} C{middle:.0f},{top:.1f} {middle:.0f},{end_top:.1f} "
        f"{end:.0f},{end_top:.1f} V{end_bottom:.1f} C{middle:.0f},{end_bottom:.1f} "
        f"{middle:.0f},{bottom:.1f} {x:.0f},{bottom:.1f}Z"
    )


def _shares(amounts: Sequence[int]) -> list[tuple[float, float]]:
    total = sum(amounts) or 1
    return [(sum(amounts[:n]) / total, sum(amounts[: n + 1]) / total) for n in range(len(amounts))]


def _shuffle(senders: list[Bar], receivers: list[Bar]) -> list[str]:
    """Return the SVG paths of the bands from each map task's bar to each reducer's.

    A sender's band to a reducer is that reducer's share of all pairs.
    """
    leaving, entering = (_shares([bar.amount for bar in bars]) for bars in (receivers, senders))
    return [
        _band(sender, receiver, leaves, enters)
        for sender, enters in zip(senders, entering, strict=True)
        for receiver, leaves in zip(receivers, leaving, strict=True)
    ]


def flow_of(step: StepFacts) -> Flow:
    """Return the positions of the bars and bands in the report's diagram of one step."""
    maps, reducers = _lanes(step.maps), _lanes(step.reducers)
    stages = [
        ("Splits", "input", named.MAP_INPUT, maps),
        ("Mapped", "mapped" if reducers else "output", named.MAP_OUTPUT, maps),
        ("Combined", "combined", named.COMBINE_OUTPUT, maps if step.combined else []),
        ("Partitions", "grouped", named.REDUCE_INPUT, reducers),
        ("Reduced", "reduced", named.REDUCE_OUTPUT, reducers),
    ]
    stages = [stage for stage in stages if stage[-1]]
    scale = DATA_HEIGHT / max([1, *(step.counters[counter] for _, _, counter, _ in stages)])
    height = TOP + DATA_HEIGHT + GAP * max(len(maps), len(reducers))
    columns: list[Column] = []
    bands: list[str] = []
    shuffle: list[str] = []
    for place, (title, sampled, counter, lanes) in enumerate(stages):
        amounts = [sum(task.counters[counter] for task in lane) for lane in lanes]
        y = TOP + (height - TOP - sum(amounts) * scale - GAP * (len(lanes) - 1)) / 2
        bars = []
        for lane, amount in zip(lanes, amounts, strict=True):
            label = _label(lane) if title in ("Splits", "Partitions") else ""
            bars.append(Bar(place * WIDTH / len(stages), y, amount * scale, label, amount))
            y += amount * scale + GAP
        if title == "Partitions" and columns:
            shuffle = _shuffle(columns[-1].bars, bars)
        elif columns:
            pairs = zip(columns[-1].bars, bars, strict=True)
            bands += [_band(left, right, (0, 1), (0, 1)) for left, right in pairs]
        total = counted(sum(amounts), "record" if title == "Splits" else "pair")
        columns.append(Column(title, total, samples_of(step, sampled), bars))
    return Flow(columns, bands, shuffle, height)
