"""Provides a `datetime` with nanoseconds, for a Python that has no pandas."""

from datetime import datetime
from typing import Any


class NanoDatetime(datetime):
    """A `datetime` that also has the `nanosecond` within its microsecond, as pandas' has."""

    nanosecond = 0

    def __eq__(self, other: object) -> bool:
        is_same = super().__eq__(other)
        return self.nanosecond == getattr(other, "nanosecond", 0) if is_same is True else is_same

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: Any) -> bool:
        if super().__eq__(other) is True:
            return self.nanosecond < getattr(other, "nanosecond", 0)
        return super().__lt__(other)

    def __gt__(self, other: Any) -> bool:
        return not self < other and self != other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __hash__(self) -> int:
        return super().__hash__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return *super().__reduce_ex__(protocol), vars(self)

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        if timespec != "auto" or not self.nanosecond:
            return super().isoformat(sep, timespec)
        text = super().isoformat(sep, "microseconds")
        end = len("2020-01-02T03:04:05.678901")
        return f"{text[:end]}{self.nanosecond:03}{text[end:]}"


def with_nanosecond(moment: datetime, nanosecond: int) -> datetime:
    """Return a time that is so many nanoseconds, fewer than 1,000, after a whole microsecond."""
    if not nanosecond:
        return moment
    exact = NanoDatetime.combine(moment.date(), moment.timetz())
    exact.nanosecond = nanosecond
    return exact
