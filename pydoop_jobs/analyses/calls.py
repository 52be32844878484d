"""Reads a log of telephone calls: date and time, company, caller, recipient, seconds."""

import os
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterator
from typing import Any

from hdfs_tools import containers, sources
from hdfs_tools.console import say
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.text import chunks
from pydoop_jobs.formats.lazy import pa, pc
from pydoop_jobs.readers import Csv
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.csv import dates
from pydoop_jobs.readers.csv.cells import CellType, Readings
from pydoop_jobs.readers.csv.layout import Head, Layout, Row, is_blank, may_be_title
from pydoop_jobs.readers.tables import Rows

PHONE = re.compile(r"(?:\+?1[\s.-]*)?\(?(\d{3})\)?[\s./–-]*(\d{3})[\s.–-]*(\d{4})", re.ASCII)
AS_A_NUMBER = re.compile(r"(\d{1,3}(?:[,.\s]\d{3}){2,3}|\d{8,11})(?:[.,]0{1,2})?")
SECONDS = re.compile(r"\d[\d,.' ]*(?:[Ee][+-]?\d+)?|\d+(?::\d\d){1,2}")
# In the order in which a heading is tried: "caller number" must not be taken for a company's name.
HEADINGS = {
    "seconds": re.compile(r"sec|duration|length"),
    "recipient": re.compile(r"(recip|receiv|callee|called|dest|\bto\b|target|dial)(?!.*name)"),
    "caller": re.compile(r"(caller|calling)(?!.*(name|compan))|\bfrom\b|source|origin"),
    "hour": re.compile(r"date|time|when|day|start"),
    "company": re.compile(r"^(?!.*(recip|receiv|callee|called)).*(compan|name|business|org|firm)"),
}
USUAL_ORDER = ["hour", "company", "caller", "recipient", "seconds"]


def phone_number(text: str) -> int:
    """Return the digits of a US phone number in any usual spelling, or raise ValueError."""
    text = text.replace("\xa0", " ").strip(" \t'\"=")
    if spelled := PHONE.fullmatch(text):
        return int("".join(spelled.groups()))
    if number := AS_A_NUMBER.fullmatch(text):  # A spreadsheet drops leading zeros.
        digits = re.sub(r"\D", "", number[1])
        if 8 <= len(digits) <= 10 or (len(digits) == 11 and digits[0] == "1"):
            return int(digits[-10:])
    rounded = re.fullmatch(r"\d[.,]\d+[Ee]\+?\d+", text)
    cause = "was rounded by a spreadsheet" if rounded else "is not a US number of ten digits"
    raise ValueError(f"{text!r:.40} {cause}")


def phone_numbers(setting: str) -> "array[int]":
    """Return the phone numbers in a setting, which is a list of them or the name of a file."""
    if not os.path.exists(setting) and not re.search("[A-Za-z]", setting):
        numbers = array("q", _listed(setting))
    else:
        numbers = array("q")
        for name, plain in containers.members(setting, sources.local_file(setting).open(), say):
            for chunk in chunks(name, plain, Decoding()):
                for number, line in enumerate(chunk.data.decode().split("\n"), chunk.line):
                    if is_blank(line):
                        continue
                    if not numbers and may_be_title(line) and not re.search(r"\d{3}\W*\d{3}", line):
                        say(f"Took line {number} of {name} for a title: {line!r:.100}")
                        continue
                    try:
                        numbers.extend(_listed(line))
                    except ValueError as cause:
                        raise BadInput(name, number, str(cause)) from None
    if not numbers:
        raise ValueError("it holds no telephone number")
    return numbers


def _listed(line: str) -> list[int]:
    if len(line) == 10 and line.isdecimal():
        return [int(line)]
    items = [item for item in re.split(r"[,;|\t\n]|(?<=\d{4}) +(?=[\d(+])", line) if item.strip()]
    return list(map(phone_number, items))


def print_phone(number: int) -> str:
    """Return ten digits in the form `(216) 684-9356`."""
    digits = f"{number:010d}"
    return f"({digits[:3]}) {digits[3:6]}-{digits[6:]}"


class Hour(CellType):
    """Converts a cell with a date and a time to its hour of the day, ignoring any time zone."""

    arrow_type = "int64"
    plain = f"{dates.PLAIN_DAY} {dates.PLAIN_CLOCK}"

    def cast(self, cells: Any, possible: Collection[str]) -> Any:
        return pc.hour(cells.cast(pa.timestamp("s")))

    def readings(self, cell: str) -> Readings:
        day, hour = dates.split_clock(cell)
        if hour is None:
            raise ValueError(f"{cell!r:.40} has no time of day")
        if day:
            dates.readings(day)
        return {"": hour}

    def may_be_damaged(self, cell: str) -> bool:
        return cell[:1].isdigit() and dates.CLOCK.search(cell) is not None


class Company(CellType):
    """Converts a cell to a company's name, with each run of whitespace made one space."""

    arrow_type = "string"

    def readings(self, cell: str) -> Readings:
        if not (name := " ".join(unicodedata.normalize("NFC", cell).split())):
            raise ValueError("the company's name is empty")
        return {"": name}


class Phone(CellType):
    """Converts a cell with a US telephone number to an integer."""

    arrow_type = "int64"
    plain = r"\d{8,10}"

    def readings(self, cell: str) -> Readings:
        return {"": phone_number(cell)}


class Seconds(CellType):
    """Checks the cell with a call's length, which shows that the line is whole."""

    arrow_type = "string"
    plain = r"\d+"

    def readings(self, cell: str) -> Readings:
        if not SECONDS.fullmatch(cell.strip()):
            raise ValueError(f"{cell!r:.40} is not a number of seconds")
        return {"": cell}


def _roles(row: Row) -> list[str | None]:
    """Return the column, such as `caller`, that each cell of a header row names, or else None."""
    headings = (re.sub(r"[\W_]+", " ", cell[:200]).lower() for cell in row.cells[: row.filled])
    return [
        next((role for role, words in HEADINGS.items() if words.search(heading)), None)
        for heading in headings
    ]


def _is_header(row: Row) -> bool:
    if re.search(r"\d{3}|#", row.line):
        return False
    return row.filled >= len(USUAL_ORDER) or len(set(_roles(row)) - {None}) >= 3


def _column_names(header: Row, first_call: list[str]) -> list[str]:
    """Return our name, such as `caller` or `company`, for each column of a call log's header.

    An unknown heading gets the one name that is left over. Raise ValueError if that is ambiguous.
    """
    roles = _roles(header)
    if roles.count("hour") > 1:  # The date and the time are columns of their own.
        for place, cell in enumerate(first_call[: len(roles)]):
            if roles[place] == "hour" and not dates.CLOCK.search(cell):
                roles[place] = f"date {place}"
    if len(roles) == len(USUAL_ORDER):
        roles = [
            role or (usual if usual not in roles else None)
            for role, usual in zip(roles, USUAL_ORDER, strict=True)
        ]
    missing = [role for role in USUAL_ORDER if role not in roles]
    if len(missing) == 1 and roles.count(None) == 1:
        roles[roles.index(None)] = missing.pop()
    repeated = [role for role in USUAL_ORDER if roles.count(role) > 1 and first_call]
    if doubtful := missing + repeated:
        raise ValueError(
            f"cannot tell which column is the {doubtful[0].replace('hour', 'date')}: "
            "call them Date, Company, Caller, Recipient and Seconds"
        )
    return [role or f"column {place}" for place, role in enumerate(roles, 1)]


class CallLog(Csv):
    """Reads a call log as a row for each call, with `hour`, `company`, `caller` and `recipient`."""

    def __init__(self) -> None:
        kinds = [Hour(), Company(), Phone(), Phone(), Seconds()]
        types = dict(zip(USUAL_ORDER, kinds, strict=True))
        super().__init__(names=USUAL_ORDER, columns=USUAL_ORDER, types=types)

    def layout(self, head: Head) -> Layout:
        """Return a call log's dialect and columns. A header is optional, and sets their order."""
        for place, row in enumerate(head.opening):
            if _is_header(row):
                first_call = next((later.cells for later in head.rows[place + 1 :]), [])
                try:
                    return head.with_header(place, _column_names(row, first_call))
                except ValueError as doubt:
                    raise head.refusal(row, str(doubt)) from None
            if row.filled >= len(USUAL_ORDER):
                break
        return super().layout(head)

    def repair(self, cells: list[str], layout: Layout) -> list[str]:
        """Return a row with one cell for each column. A date or a name may hold unquoted commas."""
        width = len(layout.names)
        while len(cells) > width and not cells[-1].strip():
            cells = cells[:-1]
        if len(cells) == width:
            return cells
        if len(cells) > width and layout.names == USUAL_ORDER and layout.dialect.separator == ",":
            # The date ends at its clock, and the name at the caller.
            clocks = (at for at, cell in enumerate(cells[:-4]) if dates.CLOCK.search(cell))
            end = next(clocks, 0) + 1
            when, company = cells[:end], cells[end:-3]
            if not PHONE.fullmatch(company[-1].strip()):
                return [" ".join(when), ",".join(company), *cells[-3:]]
        raise ValueError(f"a call has {width} fields, and this has {len(cells)}")

    def batches(self, source: Source) -> Iterator[Rows]:
        return (Rows(rows.table.drop_columns("seconds")) for rows in super().batches(source))
