"""Dates as people write them."""

import contextlib
import functools
import re
from datetime import date, datetime, time, timedelta, timezone

CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d{1,2})(?=:\d\d|\s*[ap]\.?\s?m\b)(?::[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?)?(?!:?\d)"
    r"\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?"
    r"\s*(?:Z|UTC|GMT|[A-Z]{1,2}[SD]?T\b)?(?:\s?[+-]\d\d(?::?\d\d)?\b)?",
    re.IGNORECASE,
)
NUMERIC = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})")
YEAR_FIRST = re.compile(r"(\d{4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,2})")
# Python's own parser also takes a fraction of an hour, and any letter before the time.
ISO = re.compile(
    r"\d{4}(-?)\d\d\1\d\d[T ]\d\d(:?)\d\d(?:\2\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d){0,2})?"
)
DAY_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d-\d\d:\d\d")  # As XML has it. It may also be a time.
FINER_THAN_MICROSECONDS = re.compile(r"\d\d[.,]\d{6}0*[1-9]")
# A day and a year, with only words and marks around them.
WORDS = r"(?:[A-Za-z]{3,9}+|of|[-/.,' ])*"
IN_WORDS = re.compile(
    rf"{WORDS}\d{{1,4}}(?:st|nd|rd|th)?(?!\d){WORDS}\d{{1,4}}(?:st|nd|rd|th)?{WORDS}"
)
SHORT_ISO = re.compile(r"\d\d-\d\d-\d\d")
SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # Days, in a spreadsheet's unformatted cell.
SERIAL_ZERO = datetime(1899, 12, 30)
ORDERS = ("dmy", "mdy", "ymd")
LAST_SHORT_YEAR = 68  # As in POSIX, 68 is 2068 and 69 is 1969.
# RE2 patterns of what is surely a day, and a time, in ISO's form.
EVERY_YEARS_DAY = (
    r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
)
LEAP_YEAR = r"[1-9]\d(?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00"
PLAIN_DAY = rf"(?:[1-9]\d{{3}}-(?:{EVERY_YEARS_DAY})|(?:{LEAP_YEAR})-02-29)"
PLAIN_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"


def split_clock(text: str) -> tuple[str, int | None]:
    """Return the text without its time of day, and the hour as written, from 0 to 23."""
    if serial := SERIAL.fullmatch(text.strip()):
        moment = _serial_moment(serial[0])
        return str(moment.date()), moment.hour if serial[1] else None
    if not (clock := CLOCK.search(text)) or DAY_WITH_OFFSET.fullmatch(text):
        return text.strip(), None
    hour, half = int(clock["hour"]), (clock["half"] or "").lower()
    if hour > 23 or (half and not 1 <= hour <= 12):
        raise ValueError(f"{clock[0].strip()!r} is not a time of day")
    before = re.sub(r"(?<=\d)[T:_]$|\bat $", "", text[: clock.start()])
    rest = f"{before} {text[clock.end() :]}".strip(" ,;\t|-")
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    return rest, hour


def _serial_moment(days: str) -> datetime:
    return SERIAL_ZERO + timedelta(seconds=round(float(days.replace(",", ".")) * 86400))


def days_in(text: str) -> dict[str, date]:
    """Return the date that a text means under each order that fits it, less any time of day."""
    day, _ = split_clock(text)
    try:
        return readings(day)
    except ValueError:  # That message would quote the text with its middle cut out.
        raise ValueError(f"{text!r:.60} is not a date") from None


def moments(text: str) -> dict[str, datetime]:
    """Return the datetime that a text means under each order, such as `dmy`, that fits it."""
    if SERIAL.fullmatch(text):
        return dict.fromkeys(ORDERS, _serial_moment(text))
    if FINER_THAN_MICROSECONDS.search(text):
        raise ValueError(
            f"{text!r:.60} has nanoseconds, which a datetime would lose: give the column a "
            "function, such as pandas.Timestamp or datetime.fromisoformat"
        )
    if ISO.fullmatch(text):
        with contextlib.suppress(ValueError):
            return dict.fromkeys(ORDERS, datetime.fromisoformat(text))
    clock = CLOCK.search(text)
    days = days_in(text)
    time_of_day = _time_of_day(clock[0]) if clock else time()
    return {order: datetime.combine(day, time_of_day) for order, day in days.items()}


@functools.lru_cache(1 << 16)
def _time_of_day(clock: str) -> time:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> timezone | None:
        if name and offset is None:  # CST is in China, Cuba and Chicago.
            raise ValueError(f"{name} may be one of several time zones: write its offset")
        return None if offset is None else timezone(timedelta(seconds=offset))

    # Alone, the parser would take GMT+3 for three hours behind, as POSIX does.
    plain = re.sub(r"(?i)(UTC|GMT)\s?(?=[+-])", "", clock)
    return parser.parse(plain, tzinfos=zone).timetz()


def _full_year(year: int) -> int:
    return year + (2000 if year <= LAST_SHORT_YEAR else 1900)


@functools.lru_cache(1 << 16)
def readings(text: str) -> dict[str, date]:
    """Return the date that a text means under each order, such as `dmy`, that makes it valid."""
    if numeric := NUMERIC.fullmatch(text):
        first, second, year = map(int, numeric.groups())
        full_year = _full_year(year) if len(numeric[3]) == 2 else year
        candidates = {"dmy": (full_year, second, first), "mdy": (full_year, first, second)}
        if SHORT_ISO.fullmatch(text):
            candidates["ymd"] = (_full_year(first), second, year)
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
        return date(year, month, day)
    except ValueError:
        return None


def _is_only_a_date(text: str) -> bool:
    """Return whether text has a month's name, two numbers, perhaps a weekday, and nothing else.

    The parser would also take a time of day or a zone in any spelling, and drop it.
    """
    from dateutil import parser

    names, words = parser.parserinfo(), re.findall("[A-Za-z]{3,}", text)
    months = [word for word in words if names.month(word)]
    weekdays = [word for word in words if names.weekday(word) is not None]
    is_named = len(months) == 1 and len(words) == len(months + weekdays)
    return is_named and IN_WORDS.fullmatch(text) is not None


def _with_words(text: str) -> tuple[int, int, int]:
    """Return the year, month and day of a date that names its month, or zeros if it is none."""
    from dateutil import parser

    if len(text) < 64 and (_is_only_a_date(text) or re.fullmatch(r"[12]\d{7}", text)):
        try:
            # The parser fills in what is missing, which shows when its defaults differ.
            one, other = (
                parser.parse(text, default=datetime(2000 + 4 * n, n, n), ignoretz=True)
                for n in (1, 3)
            )
            if one == other:
                # The parser's century for a short year would change with today's date.
                written = re.search(r"\d{4}", text)
                year = int(written[0]) if written else _full_year(one.year % 100)
                return year, one.month, one.day
        except (ValueError, OverflowError):
            pass
    return 0, 0, 0


def date_order(text: str) -> str:
    """Return the value of the `date_order` setting, or raise ValueError."""
    if text.lower() not in ORDERS:
        raise ValueError("it takes dmy, mdy or ymd")
    return text.lower()
