"""Draws the built-in jobs' charts. Each function takes a result's lines and a Matplotlib figure."""

import heapq
import math
from array import array
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hdfs_tools.errors import UserError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BARS = 15
BLUE = "#2a6fb0"
Bars = Sequence[tuple[str, float]]


def _label(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 or abs(value) >= 1000 else f"{value:.4g}"


def _label_and_number(line: str) -> tuple[str, float]:
    label, _, last = line.rpartition("\t" if "\t" in line else " ")
    if (value := _number(last)) is None or not math.isfinite(value):
        raise UserError(f"--plot needs lines that end in a number, and one is {line!r:.100}")
    return label, value


def _bars(axes: "Axes", title: str, unit: str, bars: Bars, labels: Sequence[str] = ()) -> None:
    names = [name if len(name) <= 40 else f"{name[:39]}…" for name, _ in bars]
    drawn = axes.barh(range(len(bars)), [value for _, value in bars], color=BLUE)
    axes.bar_label(drawn, labels or [_label(value) for _, value in bars], padding=3)
    axes.set_yticks(range(len(bars)), names)
    axes.invert_yaxis()
    axes.margins(x=0.25 if labels else 0.12)
    axes.locator_params(axis="x", integer=all(value % 1 == 0 for _, value in bars), nbins=4)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set_title(title, loc="left")
    axes.set_xlabel(unit)
    axes.spines[["top", "right"]].set_visible(False)
    if not bars:
        axes.text(0.5, 0.5, "None", ha="center", transform=axes.transAxes)


def _largest(lines: Iterable[str]) -> Bars:
    return heapq.nlargest(BARS, map(_label_and_number, lines), key=lambda bar: bar[1])


def word_frequencies(lines: Iterable[str], figure: "Figure") -> None:
    """Draw the commonest words, and each word's count against its rank."""
    first, counts = list[str](), array("d")
    for line in lines:
        counts.append(_label_and_number(line)[1])
        first += [line] if len(first) < BARS else []
    commonest, ranks = figure.subplots(1, 2)
    _bars(commonest, "The commonest words", "Occurrences", _largest(first))
    if counts:
        ranks.loglog(range(1, len(counts) + 1), counts, color=BLUE)
    for axis in (ranks.xaxis, ranks.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    ranks.set_title(f"All {len(counts):,} words", loc="left")
    ranks.set(xlabel="Rank (log scale)", ylabel="Occurrences (log scale)")


def busiest_hosts(lines: Iterable[str], figure: "Figure") -> None:
    """Draw a bar chart of the hosts that sent most, from the result of `hostcount`."""
    _bars(figure.subplots(), "The hosts that sent most", "ADUs sent", _largest(lines))


def biggest_spikes(lines: Iterable[str], figure: "Figure") -> None:
    """Draw a bar chart of the largest weekly rises in cases, from the result of `covid-spikes`."""
    spikes = heapq.nlargest(BARS, map(str.split, lines), key=lambda spike: float(spike[2]))
    bars = [(region, float(ratio)) for region, _, ratio in spikes]
    labels = [f"{float(ratio):,.1f}× on {day}" for _, day, ratio in spikes]
    unit = "A week's cases over those of the week before"
    _bars(figure.subplots(), "The biggest weekly spikes", unit, bars, labels)


def answers(lines: Iterable[str], figure: "Figure") -> None:
    """Draw a bar chart for each heading in the result of `donotcall`."""
    panels: dict[str, list[str]] = {}
    heading = "Do Not Call"
    for line in filter(None, lines):
        if "\t" in line:
            panels.setdefault(heading, []).append(line)
        else:
            panels[heading := line] = []
    largest = {title: _largest(rows) for title, rows in (panels or {heading: []}).items()}
    heights = [len(bars) + 1 for bars in largest.values()]
    figure.set_size_inches(9, sum(heights) * 0.25 + len(heights))
    grid = figure.subplots(len(heights), squeeze=False, height_ratios=heights)
    for axes, (title, bars) in zip(grid.flat, largest.items(), strict=True):
        cut = f" (the largest {BARS})" if len(panels.get(title, [])) > BARS else ""
        unit = "Numbers" if "numbers" in title else "Calls" if len(largest) > 1 else "Count"
        _bars(axes, title + cut, unit, bars)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def labels_and_numbers(lines: Iterable[str], figure: "Figure") -> None:
    """Draw a result whose lines end in a number: as points for numeric keys, or else as bars."""
    places, values, largest = array("d"), array("d"), list[tuple[float, int, str]]()
    for count, line in enumerate(lines):
        label, value = _label_and_number(line)
        values.append(value)
        if len(places) == count and (place := _number(label)) is not None:
            places.append(place)
        push = heapq.heappush if len(largest) < BARS else heapq.heappushpop
        push(largest, (value, -count, label.replace("\t", ", ")))
    axes = figure.subplots()
    if len(places) == len(values) > BARS:
        axes.plot(places, values, ".", color=BLUE)
        axes.set(xlabel="Key", ylabel="Value")
        return
    is_whole = len(values) <= BARS
    largest.sort(key=lambda bar: bar[1] if is_whole else bar, reverse=True)
    title = "The result" if is_whole else f"The largest {BARS} of {len(values):,}"
    bars = [(label, value) for value, _, label in largest]
    _bars(axes, title, "Value", bars)


BUILT_IN = {
    each.__name__: each for each in (word_frequencies, busiest_hosts, biggest_spikes, answers)
}
