"""Writes a value as a cell of CSV or JSON Lines, and reads the cell back by its column's type."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.formats.printing import in_full
from pydoop_jobs.tables.formula_marks import FORMULA, marked
from pydoop_jobs.tables.nanoseconds import with_nanosecond
from pydoop_jobs.tables.schemas import is_list, is_tuple
from pydoop_jobs.tables.values import CannotHold, Map, hashable, plain

Parser = Callable[[Any], Any]
NEEDS_QUOTES = re.compile(r'[",\r\n]')
ESCAPED_BYTE = re.compile(rb"\\x(5c|[89a-f][0-9a-f])")
DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d)(?:\.(\d{6})(\d{3})?)?")
NANOSECONDS = re.compile(r"\.\d{6}(\d{3})")


def cell_text(item: Any) -> str:
    """Return a value as the text of a table's cell. A boolean, a list or a dict becomes JSON."""
    item = _for_json(item)
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)


def _for_json(item: Any) -> Any:
    """Return a value with text in place of each part for which JSON has no type."""
    item = plain(item)
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, dict):
        named = {cell_text(hashable(name)): _for_json(each) for name, each in item.items()}
        if len(named) < len(item):
            raise CannotHold(f"two keys of {item!r:.100} are the same text in JSON")
        return named
    if isinstance(item, list | tuple):
        return list(map(_for_json, item))
    if isinstance(item, bytes | bytearray):
        return item.replace(b"\\", b"\\x5c").decode(errors="backslashreplace")
    return format(item, "f") if isinstance(item, Decimal) else in_full(item)


def json_cells(column: Sequence[Any]) -> Iterable[str]:
    """Return the JSON of each value in a column."""
    kinds = set(map(type, column))
    if kinds == {str}:
        return map(json.encoder.encode_basestring, column)
    if column and kinds <= {int, float}:
        return json.dumps(column)[1:-1].split(", ")
    return (json.dumps(_for_json(item), ensure_ascii=False) for item in column)


def csv_cells(column: Sequence[Any], *, for_spreadsheets: bool) -> Sequence[str]:
    """Return each value in a column as a cell of CSV.

    For programs, text is always in quotes, so that empty text differs from None. For spreadsheets,
    it is in quotes only where it must be, and has a mark where it would be taken for a formula.
    """
    kinds = set(map(type, column))
    if kinds <= {int, float}:
        return list(map(repr, column))
    if for_spreadsheets and kinds == {str} and not any(map(FORMULA.match, column)):
        return (
            list(map(_quoted_if_needed, column)) if NEEDS_QUOTES.search("".join(column)) else column
        )
    return [_csv_cell(item, for_spreadsheets) for item in column]


def _csv_cell(item: Any, for_spreadsheets: bool) -> str:
    if item is None:
        return ""
    if type(item) in (int, float):
        return repr(item)
    if isinstance(item, int | float | Decimal):
        return cell_text(item)
    text = item if type(item) is str else cell_text(item)
    return _quoted_if_needed(marked(text)) if for_spreadsheets else _quoted(text)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _quoted_if_needed(text: str) -> str:
    return _quoted(text) if NEEDS_QUOTES.search(text) else text


def text_parser(kind: "pa.DataType") -> Parser:
    """Return a function that parses a CSV cell's text as a value of an Arrow type, or as None."""
    kind = _stored_as(kind)
    parse = json_parser(kind)
    if _is_text(kind) or ("binary" in str(kind) and not pa.types.is_nested(kind)):
        return parse
    if pa.types.is_integer(kind):
        parse = int
    elif pa.types.is_floating(kind):
        parse = _number
    elif pa.types.is_nested(kind) or pa.types.is_boolean(kind):
        from_json = parse
        return lambda text: from_json(json.loads(text)) if text else None
    return lambda text: parse(text) if text else None


def json_parser(kind: "pa.DataType") -> Parser:
    """Return a function that converts a parsed JSON value to a value of an Arrow type, or None."""
    if (parse := _parser_of_present(_stored_as(kind))) is None:
        return lambda item: item
    return lambda item: None if item is None else parse(item)


def _stored_as(kind: "pa.DataType") -> "pa.DataType":
    if pa.types.is_dictionary(kind):
        return kind.value_type
    is_wrapped = isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid()
    return kind.storage_type if is_wrapped else kind


def _is_text(kind: "pa.DataType") -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _parser_of_present(kind: "pa.DataType") -> Parser | None:
    """Return a converter from parsed JSON to a type's values, or None if none is needed."""
    if pa.types.is_map(kind):
        key, item = text_parser(kind.key_type), json_parser(kind.item_type)
        return lambda entries: Map((hashable(key(k)), item(v)) for k, v in dict(entries).items())
    if is_list(kind):
        item = json_parser(kind.value_type)
        return lambda items: list(map(item, items))
    if pa.types.is_struct(kind):
        fields = {field.name: json_parser(field.type) for field in kind}
        if is_tuple(kind):
            return lambda row: tuple(f(x) for f, x in zip(fields.values(), row, strict=True))
        return lambda row: {name: parse(row.get(name)) for name, parse in fields.items()}
    if pa.types.is_timestamp(kind):
        return functools.partial(_moment, zone=pa.scalar(0, kind).as_py().tzinfo)
    if kind == pa.uuid():
        return UUID
    if "binary" in str(kind):
        return _bytes
    parsers = {
        pa.types.is_date: date.fromisoformat,
        pa.types.is_time: time.fromisoformat,
        pa.types.is_duration: _duration,
        pa.types.is_decimal: Decimal,
    }
    return next((parse for fits, parse in parsers.items() if fits(kind)), None)


def _number(text: str) -> int | float:
    """Read a cell of a float column, in which the job may have put an int."""
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _bytes(text: str) -> bytes:
    return ESCAPED_BYTE.sub(lambda found: bytes.fromhex(found[1].decode()), text.encode())


def _moment(text: str, zone: Any) -> datetime:
    moment = datetime.fromisoformat(text)
    with contextlib.suppress(OverflowError):  # At the ends of the calendar, it keeps its offset.
        moment = moment.astimezone(zone) if zone else moment
    fine = NANOSECONDS.search(text)
    return with_nanosecond(moment, int(fine[1])) if fine else moment


def _duration(text: str) -> timedelta:
    if not (found := DURATION.fullmatch(text)):
        raise ValueError(f"{text!r} is not a duration")
    days, hours, minutes, seconds, micro, nano = (int(each or 0) for each in found.groups())
    duration = timedelta(days, seconds, micro, minutes=minutes, hours=hours)
    if not nano:
        return duration
    import pandas  # Only pandas makes a duration with nanoseconds.

    return pandas.Timedelta(duration) + pandas.Timedelta(nano, "ns")
