"""Dates as people write them."""

import functools
import re
from datetime import date, datetime, timedelta

CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d{1,2})(?=:\d\d|\s*[ap]\.?\s?m\b)(?::[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?)?(?!:?\d)"
    r"\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?"
    r"\s*(?:Z|UTC|GMT|[A-Z]{1,2}[SD]?T\b)?(?:\s?[+-]\d\d(?::?\d\d)?\b)?",
    re.IGNORECASE,
)
NUMERIC = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})")
YEAR_FIRST = re.compile(r"(\d{4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,2})")
SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # Days, in a spreadsheet's unformatted cell.
SERIAL_ZERO = datetime(1899, 12, 30)
ORDERS = ("dmy", "mdy")


def split_clock(text: str) -> tuple[str, int | None]:
    """The text without its time of day, and the hour as written, from 0 to 23."""
    if serial := SERIAL.fullmatch(text.strip()):
        moment = SERIAL_ZERO + timedelta(seconds=round(float(serial[0].replace(",", ".")) * 86400))
        return str(moment.date()), moment.hour if serial[1] else None
    if not (clock := CLOCK.search(text)):
        return text.strip(), None
    hour, half = int(clock["hour"]), (clock["half"] or "").lower()
    if hour > 23 or (half and not 1 <= hour <= 12):
        raise ValueError(f"{clock[0].strip()!r} is not a time of day")
    before = re.sub(r"(?<=\d)[T:_]$|\bat $", "", text[: clock.start()])
    rest = f"{before} {text[clock.end() :]}".strip(" ,;\t|-")
    return rest, hour % 12 + 12 * (half == "p") if half else hour


@functools.lru_cache(1 << 16)
def readings(text: str) -> dict[str, date]:
    """What a date means in each order of day and month that makes it one."""
    if numeric := NUMERIC.fullmatch(text):
        first, second, year = map(int, numeric.groups())
        year += 2000 * (len(numeric[3]) == 2)
        candidates = {"dmy": (year, second, first), "mdy": (year, first, second)}
    elif spelled := YEAR_FIRST.fullmatch(text):
        candidates = dict.fromkeys(ORDERS, (int(spelled[1]), int(spelled[2]), int(spelled[3])))
    else:
        candidates = dict.fromkeys(ORDERS, _with_words(text))
    found = {order: day for order, fields in candidates.items() if (day := _date(*fields))}
    if not found:
        raise ValueError(f"{text!r} is not a date")
    return found


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day) if 1900 <= year < 2200 else None
    except ValueError:
        return None


def _with_words(text: str) -> tuple[int, int, int]:
    from dateutil import parser

    if len(text) < 64 and (re.search("[A-Za-z]{3}", text) or re.fullmatch(r"[12]\d{7}", text)):
        try:
            # The parser fills in what is missing, which shows when its defaults differ.
            one, other = (
                parser.parse(text, default=datetime(2000 + 4 * n, n, n), ignoretz=True)
                for n in (1, 3)
            )
            if one == other:
                return one.year, one.month, one.day
        except (ValueError, OverflowError):
            pass
    return 0, 0, 0


def date_order(text: str) -> str:
    """The parser of the `date_order` setting."""
    if text.lower() not in ORDERS:
        raise ValueError("it takes dmy or mdy")
    return text.lower()
