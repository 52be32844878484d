"""Picks the sample pairs under the report's flow diagram. A row follows one key through a step."""

from typing import NamedTuple

from pydoop_jobs.formats import counters as named
from pydoop_jobs.formats.samples import SHOWN_VALUES, Followed
from pydoop_jobs.report.facts import StepFacts, TaskFacts

MORE = " …"


class Sample(NamedTuple):
    """One sample pair under the report's flow diagram: its key, and its values as text."""

    key: str = ""
    rest: str = ""


def samples_of(step: StepFacts, stage: str) -> list[Sample]:
    """Return the sample pairs that the report's diagram shows under one stage.

    Records that were read, or that no reducer gets, are simply the first.
    """
    if stage in ("input", "output"):
        noted = (task.noted.input if stage == "input" else task.noted.output for task in step.maps)
        first: list[list[str]] = next(filter(None, noted), [])
        return [Sample(*fields[-2:]) if fields[1:] else Sample("", *fields) for fields in first]
    keys = {key.key if _goes_by_name(step) else key.code: key for key in _followed(step, "grouped")}
    if stage == "reduced":
        return [_reduced(step, key) for key in keys.values()]
    return [_values(step, stage, key) for key in keys.values()]


def _followed(step: StepFacts, stage: str) -> list[Followed]:
    return Followed.merged(note for task in step.notes for note in task.followed(stage))


def _goes_by_name(step: StepFacts) -> bool:
    """Return whether sample keys must be matched across stages by text, and not by sort code.

    A Streaming script's key has many sort codes, one for each line.
    """
    return not any(key.total for key in _followed(step, "grouped"))


def _values(step: StepFacts, stage: str, key: Followed) -> Sample:
    by_name = _goes_by_name(step)

    def notes_at(where: str) -> list[Followed]:
        notes = _followed(step, where)
        return [n for n in notes if (n.key == key.key if by_name else n.code == key.code)]

    if not (notes := notes_at(stage)):
        return Sample()
    values = [value for note in notes for value in note.values][:SHOWN_VALUES]
    # A reducer looks only at the start of its input, and the map tasks count all that they send.
    counted = notes_at("combined" if step.combined else "mapped") if stage == "grouped" else notes
    total = sum(note.total for note in counted)
    more = "" if total == len(values) else f"{MORE} {total:,} in all" if total else MORE
    text = ", ".join(values) + more
    return Sample(key.key, f"[{text}]" if stage == "grouped" else text)


def _reduced(step: StepFacts, key: Followed) -> Sample:
    for task in step.reducers:
        noted = task.noted.reduced
        # A line that was emitted as the reducer closed has no code.
        matching = [line for line in noted if line[0] == key.code or line[:2] == ["", key.key]]
        if matching:
            is_cut = matching[-1] is noted[-1] and task.counters[named.REDUCE_OUTPUT] > len(noted)
            _, first, *rest = matching[0]
            more = MORE if is_cut else f"{MORE} {len(matching):,} pairs" if matching[1:] else ""
            return Sample(first, "".join(rest) + more)
    return Sample(
        "", "(not noted)" if any(_may_hold(task, key) for task in step.reducers) else "(nothing)"
    )


def _may_hold(task: TaskFacts, key: Followed) -> bool:
    """Return whether a reducer may have emitted a key's lines after the few that it sampled."""
    noted = task.noted.reduced
    is_cut = task.counters[named.REDUCE_OUTPUT] > len(noted)
    return any(not line[0] for line in noted) or (is_cut and (not noted or noted[-1][0] < key.code))
