"""Who broke the Do Not Call rules, from a log of calls: when;company;caller;recipient;seconds.

Step 1   IN  a call to a reporter            OUT its company, 1
Step 2   IN  a call of a guilty company      OUT (question, bucket), {whom: 1}, for each question
Step 3   IN  question, {whom: count}         OUT whom<TAB>count, under the question's heading

Settings: reporters (numbers, or a file of them), question (1 to 5), top (3).
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from pydoop.mapreduce.api import Context, Mapper, Reducer

from pydoop_jobs import Job, Setting, Step
from pydoop_jobs.analyses import charts
from pydoop_jobs.analyses.calls import CallLog, phone_numbers, print_phone
from pydoop_jobs.analyses.tallies import AddTallies, added
from pydoop_jobs.blocks import columns
from pydoop_jobs.job import whole_number
from pydoop_jobs.jobs.wordcount import Sum

REPORTERS = "(216) 684-9356, (404) 934-5110, (589) 371-5037, (945) 792-0329"
VIOLATIONS, NUMBERS, RECIPIENTS, CALLERS, HOURS = QUESTIONS = range(1, 6)
HEADINGS = {
    VIOLATIONS: "Violations by each guilty company",
    NUMBERS: "Distinct calling numbers of each guilty company",
    RECIPIENTS: "Top recipients of spam",
    CALLERS: "Top callers of spam",
    HOURS: "Top hours for spam",
}
BUCKETS = 509  # Numbers are tallied a bucket at a time, so that nothing holds them all.


def violations(context: Context) -> Iterable[tuple[str, int]]:
    """Return each company in a block of calls, with the number that it made to reporters."""
    reported = columns.rows_where(context.value, "recipient", context.settings["reporters"])
    return columns.count_values(reported["company"])


def top(counts: Iterable[tuple[int, int]], context: Context) -> list[tuple[int, int]]:
    """Return the `(number, count)` pairs with the highest counts, as many as the setting `top`."""
    return heapq.nsmallest(context.settings["top"], counts, key=lambda pair: (-pair[1], pair[0]))


def is_violation(context: Context) -> bool:
    return context.value["recipient"] in context.settings["reporters"]


class FindGuilty(Mapper):
    """Emits the company of each call to a reporter."""

    def map(self, context: Context) -> None:
        if is_violation(context):
            context.emit(context.value["company"], 1)

    def map_block(self, context: Context) -> None:
        """Do what `map` does for many calls at once, which is faster."""
        for company, count in violations(context):
            context.emit(company, count)
            context.stand_for(count - 1)


class TallySpam(Mapper):
    """For each call of a company that broke the rules, emits a count for each of the questions."""

    def map(self, context: Context) -> None:
        hour, company, caller, recipient = context.value.values()
        if company in dict(context.side):
            if is_violation(context):
                context.emit((VIOLATIONS, 0), {company: 1})
            context.emit((HOURS, 0), {hour: 1})
            context.emit((RECIPIENTS, recipient % BUCKETS), {recipient: 1})
            context.emit((CALLERS, caller % BUCKETS), {(company, caller): 1})

    def map_block(self, context: Context) -> None:
        spam = columns.rows_where(context.value, "company", [name for name, _ in context.side])
        tallies: dict[tuple[int, int], dict[Any, int]] = defaultdict(dict)
        tallies[VIOLATIONS, 0] = dict(violations(context))
        tallies[HOURS, 0] = dict(columns.count_values(spam["hour"]))
        for recipient, calls in columns.count_values(spam["recipient"]):
            tallies[RECIPIENTS, recipient % BUCKETS][recipient] = calls
        for company, caller, calls in columns.count_rows(spam, "company", "caller"):
            tallies[CALLERS, caller % BUCKETS][company, caller] = calls
        for key, tally in tallies.items():
            context.emit(key, tally)
            context.stand_for(sum(tally.values()) - 1)


class SummariseBucket(Reducer):
    """Adds up one bucket of a question's counts, and emits only those that may be in the answer."""

    def reduce(self, context: Context) -> None:
        (question, _), tally = context.key, added(context.values)
        if question == CALLERS:
            context.emit(NUMBERS, dict(Counter(company for company, _ in tally)))
            tally = added({caller: calls} for (_, caller), calls in tally.items())
        kept = tally.items() if question == VIOLATIONS else top(tally.items(), context)
        context.emit(question, dict(kept))


class ByQuestion(Mapper):
    """Re-emits each bucket's counts under its question, so that one reducer call gets them all."""

    def map(self, context: Context) -> None:
        context.emit(context.key, context.value)

    def close(self) -> None:
        for question in QUESTIONS:  # Each has its heading, even if nobody is guilty.
            self.context.emit(question, {})


class Answer(Reducer):
    """Adds up one question's counts, and emits its heading and its lines of the answer."""

    def reduce(self, context: Context) -> None:
        question, counts = context.key, added(context.values).items()
        if context.settings["question"] is None:
            if question > 1:
                context.emit("", None)
            context.emit(f"{question}. {HEADINGS[question]}", None)
        elif context.settings["question"] != question:
            return
        if question in (VIOLATIONS, NUMBERS):
            lines = sorted(counts, key=lambda pair: (pair[0].casefold(), pair[0]))
        else:
            spell = print_hour if question == HOURS else print_phone
            lines = [(spell(whom), count) for whom, count in top(counts, context)]
        for whom, count in lines:
            context.emit(whom, count)


def print_hour(hour: int) -> str:
    """Return an hour from 0 to 23 in the form `3 p.m.`."""
    return f"{hour % 12 or 12} {'a.m.' if hour < 12 else 'p.m.'}"


calls = CallLog()
guilty = Step(FindGuilty, combiner=Sum, reducer=Sum, reader=calls, reducers="auto", join_files=True)
job = Job(
    guilty,
    Step(
        TallySpam,
        combiner=AddTallies,
        reducer=SummariseBucket,
        reader=calls,
        side=guilty,
        reducers="auto",
        join_files=True,
    ),
    Step(ByQuestion, combiner=AddTallies, reducer=Answer, reducers="auto", join_files=True),
    settings={
        "reporters": Setting(
            REPORTERS, "the numbers that reported, or a file of them", phone_numbers
        ),
        "question": Setting(None, "print this answer alone", whole_number(1, len(QUESTIONS))),
        "top": Setting(3, "the length of each top list", whole_number(1, 1_000_000)),
    },
    columns=["whom", "count"],
    chart=charts.answers,
    preview=None,
)
