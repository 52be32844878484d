"""The day of each region's biggest weekly rise in cases, from Global.health's line list.

Mapper   IN  a case                       OUT region, {day: 1}
Combiner IN  region, several of those     OUT region, {day: cases}
Reducer  IN  region, {day: cases}         OUT region day ratio

A day's ratio is the cases in the 7 days that end on it, over those in the 7 days before.
"""

import functools
import itertools
import unicodedata
from collections import Counter, defaultdict
from datetime import date

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Setting, Step
from pydoop_jobs.analyses import charts
from pydoop_jobs.analyses.tallies import AddTallies, added
from pydoop_jobs.blocks import columns
from pydoop_jobs.readers import Csv
from pydoop_jobs.readers.csv.dates import date_order

PLACE, DAY = "location.name", "events.confirmed.date"
WEEK = 7

as_text = functools.cache(date.isoformat)  # Millions of cases share a few hundred days.


@functools.lru_cache(1 << 16)
def region_of(place: str) -> str:
    """Return a place's name with no spaces, and one spelling of each accent."""
    return "".join(unicodedata.normalize("NFC", place).split())


class CountCases(Mapper):
    """Emits each case under its region and day."""

    def map(self, context: Context) -> None:
        region, day = region_of(context.value[PLACE]), context.value[DAY]
        left_out = context.get_counter("Left out", "rows with no place or date")
        if region and day:
            context.emit(region, {as_text(day): 1})
        else:
            context.increment_counter(left_out, 1)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many cases at once, which is faster."""
        regions: dict[str, Counter[str]] = defaultdict(Counter)
        left_out = context.get_counter("Left out", "rows with no place or date")
        for place, day, cases in columns.count_rows(context.value, PLACE, DAY):
            if (region := region_of(place)) and day:
                regions[region][as_text(day)] += cases
            else:
                context.increment_counter(left_out, cases)
        for region, cases_by_day in regions.items():
            context.emit(region, dict(cases_by_day))
            context.stand_for(cases_by_day.total() - 1)


class FindSpike(Reducer):
    """Emits the day on which a region's weekly cases rose most over the week before, if any."""

    def reduce(self, context: Context) -> None:
        by_text = added(context.values)
        cases = {date.fromisoformat(day).toordinal(): count for day, count in by_text.items()}
        days = range(min(cases), max(cases) + 1)
        so_far = [0] * 2 * WEEK + list(itertools.accumulate(cases.get(day, 0) for day in days))
        spike, highest = None, 1.0
        for day, before, between, now in zip(
            days, so_far, so_far[WEEK:], so_far[2 * WEEK :], strict=False
        ):
            if between > before and (ratio := (now - between) / (between - before)) > highest:
                spike, highest = day, ratio
        no_spike = context.get_counter("Left out", "regions with no ratio above 1")
        if spike:
            context.emit(f"{context.key} {date.fromordinal(spike)} {highest}", None)
        else:
            context.increment_counter(no_spike, 1)


job = Job(
    Step(
        CountCases,
        combiner=AddTallies,
        reducer=FindSpike,
        reader=Csv(columns=[PLACE, DAY], types={DAY: date}, formula_marks=True),
        reducers="auto",
        join_files=True,
    ),
    settings={
        "date_order": Setting(None, "dmy, mdy or ymd, for dates like 03/04/2020", date_order)
    },
    columns=["spike"],
    chart=charts.biggest_spikes,
)
