"""The courses' tables: Princeton's firewall-policies.csv and Georgia Tech's configure.pol."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, zip_longest
from typing import NamedTuple

from .model import Policy, PolicyError, Rule, build_policy, expand, rule_label
from .values import ACTIONS, fold, parse, parse_action, quote

_PAIR_COLUMNS = {"mac0": "src_mac", "mac1": "dst_mac", "ip0": "src_ip", "ip1": "dst_ip"}
_PAIRS = ({"src_mac", "dst_mac"}, {"src_ip", "dst_ip"})
_PAIR_HEADERS = "id,mac_0,mac_1 or id,ip_0,ip_1"

_POL_FIELDS = ("src_mac", "dst_mac", "src_ip", "dst_ip", "protocol", "src_port", "dst_port")
_POL_HEADER = (
    "RuleNumber,Action,Source MAC,Destination MAC,Source IP,Destination IP,Protocol,"
    "Source Port,Destination Port"
)

_SEPARATOR = re.compile(r"[,;|]|\t(?= ?[^\s,;|])")
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # but not a spreadsheet's #REF! for an ID
_ADDRESS = re.compile(r"(?:[0-9a-f]{1,4}[:.-]){3}[0-9a-f]|[0-9a-f]{4}(?:\.?[0-9a-f]{4}){2}", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(source: str, lines: list[str]) -> Policy:
    """Read either format; the first row below any title tells which it is."""
    rows = _rows(lines)
    first = next(dropwhile(_is_title, rows), None)
    is_pol = source.lower().endswith(".pol")
    if first is None:
        if is_pol and next(_rows(lines), None) is None:  # the course's template, all comments
            return Policy(source, (), default_allow=True)
        raise PolicyError(
            f"found neither a header ({_PAIR_HEADERS}) nor a rule as in configure.pol"
        )
    if _is_pair_header(first):
        return build_policy(source, _pair_rules(first, rows), default_allow=True)
    if not (is_pol or _is_pol_header(first) or _has_action(first)):
        raise PolicyError(f"line {first.line}: expected the header {_PAIR_HEADERS} above the rules")
    policy = build_policy(source, _pol_rules(first, rows), default_allow=True)
    allow_first = sorted(policy.rules, key=lambda rule: not rule.allow)
    return policy._replace(rules=tuple(allow_first))


def _rows(lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if separator := _SEPARATOR.search(line.strip()):
            try:
                cells = next(csv.reader([line], delimiter=separator[0], skipinitialspace=True))
            except csv.Error as error:
                raise PolicyError(f"line {number}: {error}") from None
        else:
            cells = line.split()
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _COMMENT.match(cells[0]):
            yield Row(number, cells)


def _is_title(row: Row) -> bool:
    """Whether a row above the table can be skipped without losing a rule."""
    if row.cells[0].isdigit() or row.cells.count("-") > 1 or any(map(_ADDRESS.search, row.cells)):
        return False
    return not (_is_pair_header(row) or _is_pol_header(row))


def _is_pair_header(row: Row) -> bool:
    return any(fold(cell) in _PAIR_COLUMNS for cell in row.cells)


def _is_pol_header(row: Row) -> bool:
    return "action" in map(fold, row.cells[:2])


def _has_action(row: Row) -> bool:
    return any(fold(cell) in ACTIONS for cell in row.cells[:2])


def _pair_rules(header: Row, rows: Iterator[Row]) -> Iterator[Rule]:
    columns = [fold(cell) for cell in header.cells]
    for written, column in zip(header.cells, columns, strict=True):
        if written and column != "id" and column not in _PAIR_COLUMNS:
            problem = f"unknown column {quote(written)}; the header is {_PAIR_HEADERS}"
            raise PolicyError(f"line {header.line}: {problem}")
        if written and columns.count(column) > 1:
            raise PolicyError(f"line {header.line}: the column {quote(written)} is there twice")

    for position, row in enumerate(rows, 1):
        if [fold(cell) for cell in row.cells] == columns:  # two files, joined
            continue
        filled = [pair for pair in zip_longest(columns, row.cells) if pair[1]]
        cells = dict(filled)
        label = rule_label(cells.pop("id", position), row.line)
        try:
            for column, cell in filled:
                if not column:
                    raise ValueError(f"{quote(cell)} stands in a column that has no name")
            if {_PAIR_COLUMNS[column] for column in cells} not in _PAIRS:
                raise ValueError("a row holds either two MAC addresses or two IP addresses")
            fields = {
                _PAIR_COLUMNS[column]: [parse(_PAIR_COLUMNS[column], cell)]
                for column, cell in cells.items()
            }
            yield Rule(label, False, expand(fields, both_ways=True))
        except ValueError as error:
            raise PolicyError(f"{label}: {error}") from None


def _pol_rules(first: Row, rows: Iterator[Row]) -> Iterator[Rule]:
    if not _is_pol_header(first):
        yield _pol_rule(first)
    elif fold("".join(first.cells[:9])) != fold(_POL_HEADER) or len(first.cells) > 10:
        raise PolicyError(f"line {first.line}: the columns must be {_POL_HEADER},Comment")
    yield from map(_pol_rule, rows)


def _pol_rule(row: Row) -> Rule:
    if len(row.cells) < 9:
        raise PolicyError(
            f"line {row.line}: found {len(row.cells)} columns where a rule has "
            f"{_POL_HEADER} and a comment; write - for any"
        )
    number, action, *cells = row.cells[:9]
    comment = row.cells[9:]
    label = rule_label(number, row.line, ", ".join(comment))
    try:
        # One dash too many pushes the port into the comment, which would widen the rule.
        if comment and (re.fullmatch(r"\d[\d-]*", comment[0]) or "-" in comment[:-1][:1]):
            raise ValueError(f"{quote(comment[0])} stands in the comment's place: a column extra?")
        fields = {}
        for field, cell in zip(_POL_FIELDS, cells, strict=True):
            if not cell:
                raise ValueError(f"{field} is empty; write - for any")
            if cell not in ("-", "–"):
                fields[field] = [parse(field, cell)]
        return Rule(label, parse_action(action), expand(fields))
    except ValueError as error:
        raise PolicyError(f"{label}: {error}") from None
