"""From the text of a cell to the type that a job asks for."""

import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.readers import dates

MISSING = {"", "na", "n/a", "null", "none", "nan"}
TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0"), False
)
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
DATE_ORDER = "date_order"
Kind = Callable[..., Any]


def arrow_type(kind: Kind) -> Any:
    """None where Arrow is left to see what a function gives."""
    names: dict[Kind, str] = {str: "string", int: "int64", float: "float64", bool: "bool"}
    names |= {date: "date32", datetime: "timestamp[us]"}
    return pa.type_for_alias(names[kind]) if kind in names else None


def _number(text: str, *, whole: bool) -> str:
    """As Python writes it. A spreadsheet may group its digits, or use a decimal comma."""
    text = text.replace("−", "-")
    if not (grouped := GROUPED.fullmatch(text)):
        return text.replace(",", ".")
    if whole or grouped[1] not in ",." or len(re.findall("[.,]", text)) > 1:
        return text.replace(grouped[1], "").replace(",", ".")
    if grouped[1] == ",":
        raise ValueError(f"{text!r} may have a decimal comma or a thousands separator")
    return text


def convert(cell: str, kind: Kind) -> Any:
    """Raises ValueError with the cause. An empty cell is None, unless it is text."""
    if kind is str:
        return cell
    if (text := cell.strip()).lower() in MISSING:
        return None
    if kind not in (int, float, bool, datetime):
        return kind(cell)
    plain = _number(text, whole=kind is int and "." not in text) if kind in (int, float) else text
    try:
        if kind is bool:
            return TRUTHS[text.lower()]
        if kind is datetime:
            return _moment(text)
        if kind is float:
            return float(plain)
        if abs(number := int(re.sub(r"\.0{1,2}$", "", plain))) < 1 << 63:
            return number
    except (ValueError, KeyError):
        pass
    names: dict[Kind, str] = {int: "a whole number of at most 18 digits", float: "a number"}
    names |= {bool: "true or false", datetime: "a date and time such as 2020-03-25 14:30"}
    raise ValueError(f"{cell!r:.60} is not {names[kind]}")


def _moment(text: str) -> datetime:
    """One with a zone becomes UTC, since a column has one zone."""
    moment = datetime.fromisoformat(text)
    return (
        (moment - offset).replace(tzinfo=None)
        if (offset := moment.utcoffset()) is not None
        else moment
    )


class Days:
    """A file's dates. Any one of them may prove the order of day and month for all."""

    def __init__(self, order: str | None) -> None:
        self.order = order
        self.meanings: dict[str, dict[str, Any]] = {}

    def is_ambiguous(self, day: str) -> bool:
        """Raises ValueError if it is no date."""
        if day not in self.meanings:
            blank = day.strip().lower() in MISSING
            self.meanings[day] = (
                dict.fromkeys(dates.ORDERS) if blank else dates.readings(dates.split_clock(day)[0])
            )
        found = self.meanings[day]
        if len(found) == 1:
            self.order = self.order or next(iter(found))
        if self.order and self.order not in found:
            raise ValueError(f"{day!r} is not a date in the order {self.order} ({DATE_ORDER})")
        return len(set(found.values())) > 1

    def column(self, texts: Any) -> Any:
        spelled = texts.combine_chunks().dictionary_encode()
        order = self.order or dates.ORDERS[0]
        days = [self.meanings[day][order] for day in spelled.dictionary.to_pylist()]
        return pa.array(days, pa.date32()).take(spelled.indices)
