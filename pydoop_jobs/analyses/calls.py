"""A log of telephone calls: date and time, company, caller, recipient, seconds."""

import csv
import os
import re
import unicodedata
from array import array
from typing import Any

from hdfs_tools import containers, sources
from hdfs_tools.console import say
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.text import chunks
from pydoop_jobs.analyses.line_records import CELL, LineFormat
from pydoop_jobs.formats.lazy import LazyModule, arrays, pa, pc
from pydoop_jobs.readers import dates
from pydoop_jobs.readers.tables import is_blank, may_be_title

arrow_csv = LazyModule("pyarrow.csv")

SEPARATORS = ";\t|,"
PHONE = re.compile(r"(?:\+?1[\s.-]*)?\(?(\d{3})\)?[\s./–-]*(\d{3})[\s.–-]*(\d{4})", re.ASCII)
AS_A_NUMBER = re.compile(r"(\d{1,3}(?:[,.\s]\d{3}){2,3}|\d{8,11})(?:[.,]0{1,2})?")
SECONDS = re.compile(r"\d[\d,.' ]*(?:[Ee][+-]?\d+)?|\d+(?::\d\d){1,2}")
# In the order in which a heading is tried: "caller number" must not be taken for a company's name.
HEADINGS = {
    "seconds": re.compile(r"sec|duration|length"),
    "recipient": re.compile(r"(recip|receiv|callee|called|dest|\bto\b|target|dial)(?!.*name)"),
    "caller": re.compile(r"(caller|calling)(?!.*(name|compan))|\bfrom\b|source|origin"),
    "when": re.compile(r"date|time|when|day|start"),
    "company": re.compile(r"^(?!.*(recip|receiv|callee|called)).*(compan|name|business|org|firm)"),
}
# With the marks, these are all the characters that NFC may change.
NOT_COMPOSED = (
    r"\x{370}-\x{387}\x{958}-\x{11ff}\x{1f00}-\x{2001}\x{2126}-\x{2adc}\x{f900}-\x{10ffff}"
)
USUAL_ORDER = ["when", "company", "caller", "recipient", "seconds"]
CLEAN_WHEN = (
    r"20\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    r"|(?:0[13578]|1[02])-31) (?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"
)


def phone_number(text: str) -> int:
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
    """The numbers in a list, or in the file that it names."""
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
    digits = f"{number:010d}"
    return f"({digits[:3]}) {digits[3:6]}-{digits[6:]}"


def _fields(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    spaced = re.sub(rf'(?<={re.escape(separator)}) +(?=")', "", line)
    try:
        return next(csv.reader([spaced], delimiter=separator))
    except csv.Error as mistake:
        raise ValueError(str(mistake)) from None


def _separator(line: str) -> str:
    """Commas come last, since names and dates hold them."""
    enough = (
        each for each in SEPARATORS if line.count(each) >= 4 and len(_fields(line, each)) >= 5
    )
    return next(enough, None) or max(SEPARATORS, key=line.count)


def _roles(header: str) -> list[str | None]:
    fields = _fields(header.rstrip(f" {SEPARATORS}"), _separator(header))
    headings = (re.sub(r"[\W_]+", " ", field).lower() for field in fields)
    return [
        next((role for role, words in HEADINGS.items() if words.search(h)), None) for h in headings
    ]


def _order(header: str | None) -> list[str | None] | None:
    """The role of each column, where that is not the usual order. Raises ValueError in doubt."""
    if header is None:
        return None
    roles = _roles(header)
    if len(roles) == len(USUAL_ORDER):
        roles = [
            role or (usual if usual not in roles else None)
            for role, usual in zip(roles, USUAL_ORDER, strict=True)
        ]
    missing = [role for role in USUAL_ORDER if role not in roles]
    if len(missing) == 1 and roles.count(None) == 1:
        roles[roles.index(None)] = missing.pop()
    if doubtful := missing + [role for role in USUAL_ORDER[1:] if roles.count(role) > 1]:
        raise ValueError(
            f"cannot tell which column is the {doubtful[0].replace('when', 'date')}: "
            "call them Date, Company, Caller, Recipient and Seconds"
        )
    return roles if roles != USUAL_ORDER else None


class CallLog(LineFormat):
    columns = {"hour": "int64", "company": "string", "caller": "int64", "recipient": "int64"}  # noqa: RUF012

    def __init__(self, header: str | None, first_record: str) -> None:
        self.order = _order(header)
        self.separator = _separator(first_record)
        at = re.escape(self.separator).replace("\\\t", r"\t")
        letters = rf'[^{at}"\pZ\pC\pM{NOT_COMPOSED}]+'
        company = rf"{letters}(?: {letters})*"
        clean = at.join([CLEAN_WHEN, company, r"\d{8,10}", r"\d{8,10}", r"\d+"])
        self.clean = None if self.order else clean

    @staticmethod
    def resembles_record(line: str) -> bool:
        """A title may hold a date or a number, but not both along with a row's separators."""
        numbers = len(re.findall(r"\d{3}\W{0,2}\d{3}\W?\d{2,4}", line))
        cells = len(re.findall(CELL, line))
        timed = dates.CLOCK.search(line) is not None
        return (
            numbers >= 2 or (numbers + timed >= 1 and cells >= 4) or (timed and line[0].isdigit())
        )

    @staticmethod
    def is_header(line: str) -> bool:
        roles = _roles(line) if len(line) < 4096 else []
        is_all_words = len(roles) >= 5 and not re.search(r"\d{3}|#", line)
        return is_all_words or len(set(roles) - {None}) >= 3

    def agrees_with(self, header: str) -> bool:
        try:
            return len(set(_roles(header)) - {None}) >= 3 and _order(header) == self.order
        except ValueError:
            return False

    def parse_clean(self, lines: Any) -> Any:
        types = {"when": pa.timestamp("s"), "company": pa.string()}
        types |= {"caller": pa.int64(), "recipient": pa.int64()}
        data = arrays.joined(lines)
        calls = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=False, column_names=USUAL_ORDER, block_size=len(data)
            ),
            arrow_csv.ParseOptions(delimiter=self.separator, quote_char=False),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        return calls.set_column(0, "hour", pc.hour(calls["when"]))

    def parse_line(self, line: str) -> tuple[int, str, int, int]:
        separator = _separator(line)
        fields = _fields(line, separator)
        when, company, caller, recipient, seconds = self._by_role(fields, separator)
        day, hour = dates.split_clock(when)
        if hour is None:
            raise ValueError(f"{when!r:.40} has no time of day")
        dates.readings(day)
        if not (company := " ".join(unicodedata.normalize("NFC", company).split())):
            raise ValueError("the company's name is empty")
        call = hour, company, phone_number(caller), phone_number(recipient)
        if not SECONDS.fullmatch(seconds.strip()):
            raise ValueError(f"{seconds!r:.40} is not a number of seconds")
        return call

    def _by_role(self, fields: list[str], separator: str) -> list[str]:
        expected = len(self.order or USUAL_ORDER)
        while len(fields) > expected and not fields[-1].strip():
            fields.pop()
        if len(fields) < expected or (self.order and len(fields) > expected):
            raise ValueError(f"a call has {expected} fields, and this has {len(fields)}")
        if self.order:
            named = list(zip(self.order, fields, strict=True))
            return [" ".join(text for role, text in named if role == each) for each in USUAL_ORDER]
        # Unquoted commas make more fields. The date ends at its clock, and the name at the caller.
        clock = next((at for at, field in enumerate(fields[:-4]) if dates.CLOCK.search(field)), 0)
        when, company = fields[: clock + 1], fields[clock + 1 : -3]
        if len(company) > 1 and (separator != "," or PHONE.fullmatch(company[-1].strip())):
            raise ValueError(f"a call has {expected} fields, and this has {len(fields)}")
        return [" ".join(when), separator.join(company), *fields[-3:]]
