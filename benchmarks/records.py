"""Made-up lines for the jobs in `peers/shapes`. Each function gives one, from its number."""

import json
import string
from collections.abc import Callable
from datetime import date, datetime, timedelta
from random import Random

Maker = Callable[[Random, int], str]
FIRST_DAY = date(1990, 1, 1)
LETTERS = string.ascii_letters + string.digits


def _skewed(chance: Random, count: int) -> int:
    """Return a number below `count`, and most often a low one."""
    return int(count * chance.random() ** 3)


def edge(chance: Random, number: int) -> str:
    return f"{chance.randrange(1_000_000)} {_skewed(chance, 1_000_000)}"


def view(chance: Random, number: int) -> str:
    """Return a line of a log of page views. No two lines have the same time."""
    time = 1_600_000_000 + number * 7919 % 4_000_037
    return f"user{chance.randrange(100_000)},{time},/page/{_skewed(chance, 5000)}"


def sort_record(chance: Random, number: int) -> str:
    return "".join(chance.choices(LETTERS, k=10)) + chance.randbytes(44).hex() + "."


def request(chance: Random, number: int) -> str:
    host = f"10.{chance.randrange(256)}.{chance.randrange(256)}.{chance.randrange(256)}"
    when = f"01/Jul/2020:{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02} +0000"
    status = chance.choice([200] * 7 + [304, 404, 500])
    asked = f'"GET /docs/{_skewed(chance, 20_000)}.html HTTP/1.1"'
    return f"{host} - - [{when}] {asked} {status} {chance.randrange(50_000)}"


def order(chance: Random, number: int) -> str:
    customer = {"id": chance.randrange(100_000), "country": chance.choice(["DE", "FR", "US"])}
    amounts = {"quantity": chance.randint(1, 9), "cents": chance.randint(99, 9999)}
    product = f"P{_skewed(chance, 10_000)}"
    return json.dumps({"id": number, "product": product, **amounts, "customer": customer})


def reading(chance: Random, number: int) -> str:
    day = FIRST_DAY + timedelta(chance.randrange(11_000))
    tenths, rain = chance.randint(-300, 400), _skewed(chance, 400) / 4
    return f"S{chance.randrange(2000)},{day},{tenths},{rain}"


def point(chance: Random, number: int) -> str:
    return " ".join(str(chance.randrange(1000)) for _ in range(9))


def event(chance: Random, number: int) -> str:
    what = "timeout" if chance.random() < 0.001 else chance.choice(["served", "cached", "moved"])
    return f"2020-07-01 {number % 86_400:05} INFO {what} /docs/{_skewed(chance, 20_000)}.html"


def trip(chance: Random, number: int) -> str:
    """Return a taxi trip as a CSV row. Fares are in quarters, so a sum is the same in any order."""
    start = datetime(2020, 1, 1) + timedelta(seconds=chance.randrange(30_000_000))
    minutes, miles, fare = (
        chance.randint(2, 60),
        chance.randint(1, 3000) / 100,
        chance.randint(10, 300) / 4,
    )
    places = f"Z{_skewed(chance, 260)},Z{chance.randrange(260)}"
    paid = f"{chance.choice(['card', 'cash'])},{fare},{chance.randrange(900) / 100},0.5"
    ended = start + timedelta(minutes=minutes)
    return f"{number},{start},{ended},{chance.randint(1, 6)},{miles},{places},N,{paid}"


def observation(chance: Random, number: int) -> str:
    """Return a fixed-width weather record of 135 letters, as Hadoop's textbook reads."""
    station, rest = f"{chance.randrange(10**15):015}", chance.randbytes(34).hex()
    reading = f"{chance.randint(-400, 450):+05}{chance.choice('1111159420')}"
    return f"{station}{chance.randint(1901, 2000)}{rest}{reading}{rest[:42]}"
