"""Generates input of any size for the analyses. The same seed gives the same bytes."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from hdfs_tools.errors import UserError

UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
FILE_NAMES = {"donotcall": "calls.txt", "covid-spikes": "cases.csv", "hostcount": "hosts.adu"}
BATCH = 2000
SYLLABLES = ["al", "bor", "cas", "del", "en", "far", "gil", "hav", "ist", "kel", "lum", "mor", "né"]


def parse_size(text: str, flag: str = "--size") -> int:
    """Return the number of bytes in a size such as `200MB`. An error's message names `flag`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmg]i?)?b?", text.strip().lower())
    if not match:
        raise UserError(f"{flag} {text}: write it as 200MB, 64KiB or 2GB")
    return int(float(match[1]) * UNITS[match[2] or ""])


def generate(job: str, size: int, seed: int) -> Iterator[bytes]:
    """Yield about `size` bytes of made-up input for a built-in analysis, as whole records."""
    if job not in GENERATORS:
        raise UserError(f"--job takes one of {', '.join(GENERATORS)} here")
    return _limited(GENERATORS[job](random.Random(seed), size), size)


def _limited(records: Iterator[str], size: int) -> Iterator[bytes]:
    while size > 0:
        batch: list[bytes] = []
        while size > 0 and len(batch) < BATCH:
            batch.append(next(records).encode())
            size -= len(batch[-1])
        yield b"".join(batch)


def _names(chance: random.Random, count: int) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < count:
        names["".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))).title()] = None
    return list(names)


def _skewed(chance: random.Random, count: int) -> Callable[[], int]:
    """Return a function that draws random numbers below `count`, and low ones most often."""
    uniform = chance.random
    return lambda: int(count * uniform() ** 3)


def _calls(chance: random.Random, size: int) -> Iterator[str]:
    reporters = [2166849356, 4049345110, 5893715037, 9457920329]
    endings = ["Corporation", "Holdings", "and Sons", "Direct", "Supply, Inc.", "Loans, LLC"]
    names = [
        f"{name} {chance.choice(endings)}" for name in _names(chance, min(200, 8 + size // 9999))
    ]
    companies = [name.lower() if place % 7 == 3 else name for place, name in enumerate(names)]
    lines = [
        [chance.randrange(10**8, 10**10) for _ in range(chance.randint(2, 400))] for _ in names
    ]
    people = [chance.randrange(10**8, 10**10) for _ in range(min(200_000, 20 + size // 400))]
    days = [str(date(2017, 1, 1) + timedelta(day)) for day in range(365)]
    person, uniform = _skewed(chance, len(people)), chance.random
    reported = max(0.002, 2000 / (size + 8000))
    while True:
        company = int(len(companies) * uniform())
        caller = lines[company][int(len(lines[company]) * uniform() ** 3)]
        violates = company % 3 == 0 and uniform() < reported
        recipient = chance.choice(reporters) if violates else people[person()]
        second = int(chance.triangular(0, 86400, 41000))
        clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
        day, seconds = days[int(365 * uniform())], int(600 * uniform() ** 2)
        yield f"{day} {clock};{companies[company]};{caller:010};{recipient:010};{seconds}\n"


def _cases(chance: random.Random, size: int) -> Iterator[str]:
    spare = [f"vaccines.{n}.{part}" for n in range(4) for part in ("batch", "date", "name")]
    spare += [f"transmission.{n}.{part}" for n in range(8) for part in ("id", "place", "route")]
    spare += [f"symptoms.{n}.{part}" for n in range(12) for part in ("status", "value")]
    columns = (
        "_id,caseReference.sourceUrl,demographics.gender,events.confirmed.date,location.country"
    )
    columns += (
        ",location.geometry.latitude,location.name,notes,revisionMetadata.creationMetadata.date"
    )
    yield f"{columns},travelHistory.travel.location.name,{','.join(spare)}\n"
    countries = _names(chance, 40)
    places = [
        (f"{name} {chance.choice(['City', 'County', 'Bay'])}", chance.choice(countries))
        for name in _names(chance, min(3000, 4 + size // 60_000))
    ]
    waves = [
        (chance.uniform(40, 300), chance.uniform(6, 30), chance.uniform(-60, 60)) for _ in places
    ]
    days = [str(date(2020, 1, 1) + timedelta(day)) for day in range(366)]
    notes = [""] * 17 + ['"Fever, then a cough"', '"Said ""mild""\nat first"', "Traced by phone"]
    region, uniform, unused = _skewed(chance, len(places)), chance.random, "," * len(spare)
    for number in itertools.count():
        (town, country), (peak, spread, latitude) = places[at := region()], waves[at]
        day = days[math.floor(chance.gauss(peak, spread)) % len(days)]
        place = f'"{town}, {country}"' if uniform() > 0.01 else ""
        visited = f'"{", ".join(places[region()])}"' if uniform() < 0.05 else ""
        yield (
            f"ObjectId({number:024x}),https://health.example/reports/{at}.csv,"
            f"{('Female', 'Male', '')[number % 3]},{day if uniform() > 0.01 else ''},{country},"
            f"{latitude:.4f},{place},{notes[int(len(notes) * uniform())]},{day}T12:00:00.000Z,"
            f"{visited}{unused}\n"
        )


def _adus(chance: random.Random, size: int) -> Iterator[str]:
    hosts = [
        ".".join(str(chance.randint(1, 223)) for _ in range(4))
        for _ in range(min(20_000, 8 + size // 5000))
    ]
    host, uniform, now = _skewed(chance, len(hosts)), chance.random, 1208557512.0
    while True:
        client = f"{hosts[host()]}.{chance.randint(1024, 65535)}"
        server = f"{hosts[host()]}.{chance.choice([80, 443, 443, 22, 25])}"
        yield f"SYN: {now:.6f} {client} > {server}\n"
        yield f"RTT: {now:.6f} {client} < {server} {uniform() / 10:.6f}\n"
        yield f"SEQ: {now:.6f} {client} > {server}\n"
        for _ in range(chance.randint(1, 20)):
            now += uniform() / 100
            pause = f" {uniform() / 10:.6f}" if uniform() > 0.1 else ""
            way, length = "<>"[uniform() < 0.5], 1 + int(60000 * uniform() ** 6)
            yield f"ADU: {now:.6f} {client} {way} {server} {length} SEQ{pause}\n"
        yield f"END: {now:.6f} {client} x0 {server}\n"


GENERATORS = {"donotcall": _calls, "covid-spikes": _cases, "hostcount": _adus}
