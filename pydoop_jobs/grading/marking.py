"""Compares a student's output with the solution's, and words the first difference."""

import math
import re
from collections import Counter, defaultdict

from pydoop_jobs.grading.faults import Fault

NEAR = 200  # How many lines of the same shape are tried for a line's match.
SEPARATORS = re.compile(r"(?:[-=]+>|(?<=\s)-+(?=\s)|[\s,;:|=()'\"])+")
FLOAT = re.compile(r"(?<![\w.:])-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?![\w:]|\.\d)")


def _same(wanted: str, got: str, tolerance: float) -> bool:
    """Return whether two lines are equal, but for small differences between their floats."""
    if _shape(wanted) != _shape(got):
        return False
    return all(
        one == other
        or (
            not (one + other).replace("-", "").isdecimal()
            and math.isclose(float(one), float(other), rel_tol=tolerance)
        )
        for one, other in zip(FLOAT.findall(wanted), FLOAT.findall(got), strict=True)
    )


def _unmatched(wanted: list[str], got: list[str], tolerance: float) -> tuple[list[str], list[str]]:
    """Return the lines that are missing, and those that are extra."""
    exact = Counter(wanted) & Counter(got)
    alike: dict[str, list[str]] = defaultdict(list)
    for line in sorted((Counter(got) - exact).elements(), key=_numbers, reverse=True):
        alike[_shape(line)].append(line)
    missing = []
    for line in sorted((Counter(wanted) - exact).elements(), key=_numbers):
        others = alike[_shape(line)]
        near = range(len(others) - 1, max(-1, len(others) - 1 - NEAR), -1)
        if (at := next((at for at in near if _same(line, others[at], tolerance)), None)) is None:
            missing.append(line)
        else:
            del others[at]
    return missing, [line for lines in alike.values() for line in reversed(lines)]


def _shape(line: str) -> str:
    return FLOAT.sub("0", line)


def _numbers(line: str) -> list[float]:
    return list(map(float, FLOAT.findall(line)))


def _key(line: str) -> str:
    return line.partition("\t")[0]


def _content(text: str) -> list[str]:
    """Return the lines that are not empty, without the space around their fields."""
    lines = ("\t".join(map(str.strip, line.split("\t"))).rstrip() for line in text.split("\n"))
    return list(filter(None, lines))


def _without_separators(lines: list[str]) -> list[str]:
    return [SEPARATORS.sub("\t", line).strip() for line in lines]


def difference(
    expected: str, output: str, *, ordered: bool, tolerance: float, exact: bool = False
) -> Fault | None:
    """Return the first way in which an output is wrong, or None if it is right."""
    if exact:
        wanted, got = (text.split("\n")[:-1] for text in (expected, output))
        return _difference(wanted, got, ordered, tolerance)
    wanted, got = _content(expected), _content(output)
    fault = _difference(wanted, got, ordered, tolerance)
    if not fault:
        return None
    if _difference(_without_separators(wanted), _without_separators(got), ordered, tolerance):
        return fault
    summary = "only the separator between the fields differs"
    yours, right = (next(iter(lines), "") for lines in (got, wanted))
    details = f"{summary}: your lines are like {yours!r:.200}, and should be like {right!r:.200}"
    return Fault(summary, details, needs_a_look=True)


def _difference(wanted: list[str], got: list[str], ordered: bool, tolerance: float) -> Fault | None:
    missing, extra = _unmatched(wanted, got, tolerance)
    if missing:
        for line in extra:
            if _key(line) == _key(missing[0]):
                details = f"your output has {line!r:.200} where it should have {missing[0]!r:.200}"
                return Fault("a key has the wrong value", details)
        also = f", and has {extra[0]!r:.200}, which it should not" if extra else ""
        summary = "your output has wrong lines" if extra else "your output lacks a line"
        return Fault(summary, f"your output lacks the line {missing[0]!r:.200}{also}")
    if extra:
        summary = "your output has a line too many"
        return Fault(summary, f"{summary}: {extra[0]!r:.200}")
    for number, (one, other) in enumerate(zip(wanted, got, strict=True), 1) if ordered else ():
        if not _same(one, other, tolerance):
            details = f"the order is wrong: line {number} is {other!r:.200}, and not {one!r:.200}"
            return Fault("the order is wrong", details)
    return None
