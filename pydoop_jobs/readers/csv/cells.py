"""From the text of a cell to the type that a job asks for.

People write a type in several notations, such as a decimal point or a decimal comma. A cell alone
may not show which, so a cell type gives a cell's value in each notation in which it has one.
"""

import re
from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pydoop_jobs.formats.lazy import pa, pc
from pydoop_jobs.readers.csv import clock_times, dates

Readings = dict[str, Any]  # A cell's values, by notation.

MISSING = {"", "na", "n/a", "null", "none", "nan", "\\n"}  # Hive writes \N.
POINT, COMMA = ".", ","
WITH_ZONE = " with a time zone"


class CellType:
    """The rules for reading the cells of one type, in each of its notations."""

    arrow_type: str  # As `pyarrow.type_for_alias` takes it.
    notations: tuple[str, ...] = ("",)
    argument = ""  # The argument of `Csv` with which the user names the notation.
    # Arrow reads cells that match this RE2 pattern, far faster than `read`.
    plain: str | None = None
    # Patterns of the plain cells that bear on the notation. One cell stands for all that match, and
    # the empty pattern matches all.
    telling: tuple[str, ...] = ()

    def readings(self, cell: str) -> Readings:
        """Return a cell's value in each notation that fits it, such as `dmy` and `mdy`.

        Raise ValueError if no notation fits.
        """
        text = cell.strip()
        if text.lower() in MISSING:
            return dict.fromkeys(self.notations)
        return self.read(text)

    def read(self, text: str) -> Readings:
        """Return the value of a cell that is not empty, in each notation that fits it."""
        raise NotImplementedError

    def checked(self, value: Any, cell: str) -> Any:
        """Return a cell's final value, or raise ValueError if its type cannot hold the value."""
        return value

    def plain_in(self, possible: Collection[str]) -> str | None:
        """Return the pattern of the cells that `cast` reads, in a column with these notations."""
        return self.plain

    def cast(self, cells: "pa.Array", possible: Collection[str]) -> "pa.Array":
        """Convert an Arrow array of nulls, and of cells that match `plain_in(possible)`."""
        return cells.cast(pa.type_for_alias(self.arrow_type))

    def simplified(self, cells: "pa.Array") -> tuple["pa.Array", "pa.Array | None"]:
        """Return cells that repeat more often, and what to add to their values, if anything.

        Python reads each distinct cell once, so this spares it work. A simplified cell must fit
        the same notations as the cell that it stands for.
        """
        return cells, None

    def named(self, notation: str) -> set[str]:
        """Return the notations that an argument such as `date_order="dmy"` allows."""
        return {each for each in self.notations if each.startswith(notation)}

    def presumed(self, cells: Collection[str], separator: str, others: set[str]) -> str | None:
        """Return the notation that is safe to assume for some ambiguous cells, or None.

        `others` are the notations that the file's other columns have proved.
        """
        return None

    def doubt(self, cell: str) -> str:
        """Return the error message for a cell that is ambiguous, such as `01/02/2020`."""
        raise NotImplementedError

    def misfit(self, cell: str, notation: str) -> str:
        """Return the error message for a cell that goes against `decimal=` or `date_order=`."""
        raise NotImplementedError

    def conflict(self, cell: str, notations: Collection[str]) -> str:
        """Return the error message for a cell such as `1,5` in a column that also has `1.5`."""
        return (
            f"{self.misfit(cell, min(notations))}, as earlier ones are. Csv({self.argument}=...) "
            "says which is right, and makes each of the others a bad record"
        )

    def may_be_damaged(self, cell: str) -> bool:
        """Return whether an unreadable cell looks like a broken value, and not like a heading."""
        return False


def _number_pattern(mark: str, group_marks: str) -> re.Pattern[str]:
    whole = (
        rf"\d+|[1-9]\d{{0,2}}(?P<group>[{group_marks} '\xa0\u202f])\d{{3}}(?:(?P=group)\d{{3}})*"
    )
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?", re.I)


NUMBERS = {POINT: _number_pattern(POINT, COMMA), COMMA: _number_pattern(COMMA, POINT)}
INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


class Float(CellType):
    """A number with a decimal point or comma, whose digits a spreadsheet may have grouped."""

    arrow_type = "float64"
    notations = (POINT, COMMA)
    argument = "decimal"
    plain: str = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
    telling: tuple[str, ...] = (
        r"^-?[1-9]\d{0,2}\.\d{3}(?:[eE].*)?$",  # Such as 2.500, which may be either.
        r"\.(?:\d{1,2}|\d{4,})(?:[eE].*)?$|^-?(?:0\d*|\d{4,})\.",
    )
    described = "a number"

    def read(self, text: str) -> Readings:
        """Return the number in Python's spelling, for each decimal mark that the text may have."""
        text = text.replace("\N{MINUS SIGN}", "-")
        if INFINITY.fullmatch(text):
            return dict.fromkeys(self.notations, text)
        found = {}
        for mark, pattern in NUMBERS.items():
            if number := pattern.fullmatch(text):
                digits = text.replace(number["group"], "") if number["group"] else text
                found[mark] = digits.replace(mark, POINT)
        if not found:
            raise ValueError(f"{text!r:.60} is not {self.described}")
        return found

    def checked(self, value: Any, cell: str) -> Any:
        return float(value)

    def plain_in(self, possible: Collection[str]) -> str | None:
        return self.plain if POINT in possible else self.plain.replace(r"\.", COMMA)

    def cast(self, cells: "pa.Array", possible: Collection[str]) -> "pa.Array":
        with_points = cells if POINT in possible else pc.replace_substring(cells, COMMA, POINT)
        return super().cast(with_points, possible)

    def presumed(self, cells: Collection[str], separator: str, others: set[str]) -> str | None:
        marks = {POINT if POINT in cell else COMMA for cell in cells}
        # Where commas are decimal, most files have `;`.
        if marks == {POINT} and separator != ";" and COMMA not in others:
            return POINT
        return min(marks) if marks == others & set(self.notations) and len(marks) == 1 else None

    def doubt(self, cell: str) -> str:
        return (
            f"{cell!r} may have a decimal {'point' if POINT in cell else 'comma'} or a thousands "
            'separator: say which mark is decimal, with Csv(decimal=".") or Csv(decimal=",")'
        )

    def misfit(self, cell: str, notation: str) -> str:
        mark = "point" if notation == POINT else "comma"
        return f"{cell!r:.60} is not a number with a decimal {mark}"


class Int(Float):
    """A whole number, which a spreadsheet may have written as `1,234` or `12.0`."""

    arrow_type = "int64"
    plain = r"-?\d{1,18}"
    telling = ()
    described = "a whole number of at most 18 digits"

    def checked(self, value: Any, cell: str) -> Any:
        whole = re.fullmatch(r"([+-]?\d{1,19})(?:\.0*)?", value)
        if not whole or abs(int(whole[1])) >= 1 << 63:
            raise ValueError(f"{cell!r:.60} is not {self.described}")
        return int(whole[1])

    def presumed(self, cells: Collection[str], separator: str, others: set[str]) -> str | None:
        # Among whole numbers `1,234` is a thousand and more, and `1.000` may be too.
        has_points = any(POINT in cell for cell in cells)
        return None if has_points or separator == ";" or COMMA in others else POINT


class Exact(Float):
    """A number that is kept as text for `Decimal`, since Arrow gives all cells one scale."""

    arrow_type = "string"

    def checked(self, value: Any, cell: str) -> Any:
        return value


class Bool(CellType):
    """A boolean, written as true or false, yes or no, y or n, t or f, or 1 or 0."""

    arrow_type = "bool"
    TRUE, FALSE = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")

    def read(self, text: str) -> Readings:
        if text.lower() not in self.TRUE + self.FALSE:
            raise ValueError(f"{text!r:.60} is not true or false")
        return {"": text.lower() in self.TRUE}


class Date(CellType):
    """A day, in any usual spelling. A time of day after it is left out."""

    arrow_type = "date32"
    notations: tuple[str, ...] = dates.ORDERS
    argument = "date_order"
    plain = dates.PLAIN_DAY
    telling = ("",)

    def read(self, text: str) -> Readings:
        return dates.days_in(text)

    def plain_in(self, possible: Collection[str]) -> str | None:
        return None if set(dates.ORDERS).isdisjoint(possible) else self.plain

    def simplified(self, cells: "pa.Array") -> tuple["pa.Array", "pa.Array | None"]:
        return clock_times.at_twelve(cells)[0], None

    def presumed(self, cells: Collection[str], separator: str, others: set[str]) -> str | None:
        orders = {other.removesuffix(WITH_ZONE) for other in others} & set(dates.ORDERS)
        return min(orders) if len(orders) == 1 else None

    def doubt(self, cell: str) -> str:
        return (
            f"cannot tell the day from the month in {cell!r}: say dmy, mdy or ymd, "
            'as in Csv(date_order="dmy"), or with --set date_order=dmy if the job has that setting'
        )

    def misfit(self, cell: str, notation: str) -> str:
        return f"{cell!r:.60} is not a date in the order {notation}"


class DateTime(Date):
    """A day and a time. Those with a zone become UTC, so a column has zones on all or on none."""

    arrow_type = "timestamp[us]"
    notations = (*dates.ORDERS, *(order + WITH_ZONE for order in dates.ORDERS))
    plain = rf"{dates.PLAIN_DAY}[ T]{dates.PLAIN_CLOCK}(?:\.\d{{1,6}})?"

    def read(self, text: str) -> Readings:
        found = {}
        for order, moment in dates.moments(text).items():
            if (offset := moment.utcoffset()) is None:
                found[order] = moment
            else:
                found[order + WITH_ZONE] = (moment - offset).replace(tzinfo=None)
        return found

    def simplified(self, cells: "pa.Array") -> tuple["pa.Array", "pa.Array | None"]:
        return clock_times.at_twelve(cells)

    def conflict(self, cell: str, notations: Collection[str]) -> str:
        zones = {name.endswith(WITH_ZONE) for name in self.read(cell.strip())}
        if min(notations).endswith(WITH_ZONE) in zones:
            return super().conflict(cell, [name.removesuffix(WITH_ZONE) for name in notations])
        return (
            f"{cell!r:.60} and the column's others differ in having a time zone: to keep each as "
            "it is, give the column a function, such as datetime.fromisoformat"
        )


BUILT_IN: dict[object, CellType] = {
    int: Int(),
    float: Float(),
    Decimal: Exact(),
    bool: Bool(),
    date: Date(),
    datetime: DateTime(),
}


def cell_type(kind: object) -> CellType | None:
    """Return the `CellType` for a value of `Csv(types=...)`, or None for text or a function."""
    if isinstance(kind, CellType):
        return kind
    return BUILT_IN.get(kind) if isinstance(kind, type) else None
