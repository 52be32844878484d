"""Reads the policy files of two networking courses.

Princeton's firewall-policies.csv lists pairs of addresses to block. Georgia Tech's configure.pol
has an Allow or Block rule on each line.
"""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, zip_longest
from typing import NamedTuple

from .model import Policy, PolicyError, Rule, build_policy, rule_label, settle_ipv6
from .names import NO_NAMES, Names
from .rules import make_rule
from .values import ACTIONS, PROTOCOLS, fold, parse_action, quote

_PAIR_COLUMNS = {
    column: f"{side}_{kind}"
    for side, words in {
        "src": ("0", "src", "source"),
        "dst": ("1", "dst", "dest", "destination"),
    }.items()
    for kind in ("mac", "ip")
    for word in words
    for column in (kind + word, word + kind)
}
_REMARK_COLUMN = re.compile(r"(?:comment|remark|note|desc|reason|purpose|why|name|label|info)\w*")
_PAIRS = ({"src_mac", "dst_mac"}, {"src_ip", "dst_ip"})
_PAIR_HEADERS = "id,mac_0,mac_1 or id,ip_0,ip_1"

_POL_FIELDS = ("src_mac", "dst_mac", "src_ip", "dst_ip", "protocol", "src_port", "dst_port")
_POL_HEADER = (
    "RuleNumber,Action,Source MAC,Destination MAC,Source IP,Destination IP,Protocol,"
    "Source Port,Destination Port"
)

_SEPARATOR = re.compile(r"[,;|]|\t(?= ?[^\s,;|])")
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # A spreadsheet's #REF! is no comment.
_ADDRESS = re.compile(
    r"(?:[0-9a-f]{1,4}[:.-]){3}[0-9a-f]|[0-9a-f]{4}(?:\.?[0-9a-f]{4}){2}|[0-9a-f]{4}::", re.I
)
_RULE_ID = re.compile(r"(?:r|rule)?[\W_]*\d+\W*", re.I)
_IPV6_SETTING = re.compile(r"""[\s"]*#\s*ipv6\s*[=:][\s"']*(allow|deny)\W*""", re.I)
_OPEN_QUOTE = re.compile(r'[,;|\t] ?"(?:[^"]|"")*+$')
_MAX_LINES_IN_A_CELL = 20
_ANY = ("-", "–", "*", "any")


class Row(NamedTuple):
    """Holds one row of a CSV or .pol policy file: its line number, its cells and its text."""

    line: int
    cells: list[str]
    text: str


def read_table(source: str, lines: list[str], names: Names = NO_NAMES) -> Policy:
    """Parse the lines of a firewall-policies.csv or configure.pol file into a Policy.

    `source` is the file's name, and `names` holds the host names that rules may use. Raises
    PolicyError if the file is bad.
    """
    settings = {found[1].lower() for found in map(_IPV6_SETTING.fullmatch, lines) if found}
    ipv6 = settings == {"allow"} if settings else None
    policy = _read_either(source, lines, names)._replace(names=names)
    if not policy.rules:  # A save that was cut short may leave only the header.
        raise PolicyError(
            'the file is empty: it has no rules. To allow everything, write default = "allow"'
        )
    return settle_ipv6(policy, ipv6, "add the line # ipv6 = allow")


def _read_either(source: str, lines: list[str], names: Names) -> Policy:
    """Detect whether the lines are an address-pair CSV or a configure.pol, and parse them.

    The first row that is not a title or a comment shows the format.
    """
    rows = _rows(lines)
    first = next(dropwhile(_is_title, rows), None)
    is_pol = source.lower().endswith(".pol")
    if first is None:
        if next(_rows(lines), None) is None:  # The file has only comments.
            return Policy(source, (), default_allow=True)
        raise PolicyError(
            f"found neither a header ({_PAIR_HEADERS}) nor a rule as in configure.pol"
        )
    if _is_pair_header(first):
        policy = build_policy(source, _pair_rules(first, rows, names), default_allow=True)
        if any(fold(cell) in _PAIR_COLUMNS and fold(cell).isalpha() for cell in first.cells):
            note = "Each pair is blocked both ways, whatever its columns are called."
            policy = policy._replace(notes=(f"{note} For one way, write the policy in TOML",))
        return policy
    if not (is_pol or _is_pol_header(first) or _has_action(first)):
        raise PolicyError(f"line {first.line}: expected the header {_PAIR_HEADERS} above the rules")
    policy = build_policy(source, _pol_rules(first, rows, names), default_allow=True)
    allow_first = sorted(policy.rules, key=lambda rule: not rule.allow)
    return policy._replace(rules=tuple(allow_first))


def _rows(lines: list[str]) -> Iterator[Row]:
    start = 0
    while start < len(lines):
        end = _end_of_row(lines, start)
        row = _row(start + 1, " ".join(lines[start:end]))
        if row.cells and not _COMMENT.match(row.cells[0]):
            yield row
        start = end


def _end_of_row(lines: list[str], start: int) -> int:
    """Return the index of the line after the CSV row that begins at `lines[start]`.

    A quoted remark may span several lines. A quote that is not closed before the next rule is taken
    for a typing mistake, so that the rule is not lost.
    """
    if _OPEN_QUOTE.search(lines[start]) and not lines[start].lstrip().startswith("#"):
        for end, line in enumerate(lines[start + 1 : start + _MAX_LINES_IN_A_CELL], start + 2):
            remark = _row(end, line.partition('"')[0])
            if remark.cells and not _is_title(remark):
                break
            if line.count('"') % 2:
                return end
    return start + 1


def _row(number: int, line: str) -> Row:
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
    return Row(number, cells, line)


def _is_title(row: Row) -> bool:
    """Return whether a row is free text, such as a title, and neither a header nor a rule.

    A row that resembles a rule at all counts as one, so that a damaged rule gives an error and is
    not skipped.
    """
    if _is_pair_header(row) or _is_pol_header(row):
        return False
    if row.cells[0].isdigit() or any(map(_ADDRESS.search, row.cells)):
        return False
    parts = [part for part in (cell.strip(' "') for cell in re.split(r"[,;|\t]", row.text)) if part]
    words = re.findall(r"""[^\s,;|"']+""", row.text.lower())
    has_id = _RULE_ID.fullmatch(parts[0] if len(parts) > 1 else " ".join(words[:1]))
    has_action = any(word in ACTIONS for word in words[1:2])
    return not (
        len(parts) >= len(_POL_FIELDS)
        or sum(word in _ANY for word in words) > 1
        or (len(parts) > 1 and (has_id or any(part.lower() in ACTIONS for part in parts)))
        or (has_id and has_action)
    )


def _is_pair_header(row: Row) -> bool:
    return not _is_pol_header(row) and any(fold(cell) in _PAIR_COLUMNS for cell in row.cells)


def _is_pol_header(row: Row) -> bool:
    return "action" in map(fold, row.cells[:2])


def _has_action(row: Row) -> bool:
    return any(fold(cell) in ACTIONS for cell in row.cells[:2])


def _pair_columns(header: Row) -> list[str]:
    """Return the meaning of each column in the header of an address-pair CSV file.

    A meaning is a rule's field such as "src_mac", or "id", "remark", or "" for an unnamed column.
    """
    columns: list[str] = []
    for written in header.cells:
        column = _PAIR_COLUMNS.get(fold(written), fold(written))
        if _REMARK_COLUMN.fullmatch(column):
            column = "remark"
        elif written and column not in ("id", *_PAIR_COLUMNS.values()):
            raise PolicyError(
                f"line {header.line}: unknown column {quote(written)}; the header is "
                f"{_PAIR_HEADERS}, and a column of remarks is called comment"
            )
        elif written and column in columns:
            raise PolicyError(f"line {header.line}: the column {quote(written)} is there twice")
        columns.append(column)
    return columns


def _pair_rules(header: Row, rows: Iterator[Row], names: Names) -> Iterator[Rule]:
    columns = _pair_columns(header)
    repeated_header = list(map(fold, header.cells))  # It recurs where two files were joined.
    for position, row in enumerate(rows, 1):
        if list(map(fold, row.cells)) == repeated_header:
            continue
        filled = [pair for pair in zip_longest(columns, row.cells, fillvalue="") if pair[1]]
        cells = {column: cell for column, cell in filled if column not in ("", "remark")}
        remarks = [cell for column, cell in filled if column in ("", "remark")]
        label = rule_label(cells.pop("id", position), row.line, ", ".join(remarks))
        try:
            for column, cell in filled:
                if not column and "remark" not in columns and _is_value(cell, names):
                    raise ValueError(
                        f"{quote(cell)} stands in a column that has no name; remove it, or name "
                        "the column comment if it holds remarks"
                    )
            if set(cells) not in _PAIRS:
                raise ValueError("a row holds either two MAC addresses or two IP addresses")
            fields = {field: names.values(field, cell) for field, cell in cells.items()}
            yield make_rule(label, False, fields, both_ways=True)
        except ValueError as error:
            raise PolicyError(f"{label}: {error}") from None


def _is_value(cell: str, names: Names) -> bool:
    """Return whether a cell looks like a number, address, action, protocol or host name."""
    word = cell.lower()
    is_number_or_address = re.fullmatch(r"[\d./:-]*\d[\d./:-]*", word) or _ADDRESS.match(word)
    return bool(is_number_or_address) or word in (*ACTIONS, *PROTOCOLS) or word in names.hosts


def _pol_rules(first: Row, rows: Iterator[Row], names: Names) -> Iterator[Rule]:
    if not _is_pol_header(first):
        yield _pol_rule(first, names)
    elif fold("".join(first.cells[:9])) != fold(_POL_HEADER) or len(first.cells) > 10:
        raise PolicyError(f"line {first.line}: the columns must be {_POL_HEADER},Comment")
    for row in rows:
        yield _pol_rule(row, names)


def _pol_rule(row: Row, names: Names) -> Rule:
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
        is_wildcard = len(comment) > 1 and comment[0].lower() in _ANY
        if is_wildcard or (comment and re.fullmatch(r"\d[\d-]*", comment[0])):
            raise ValueError(
                f"{quote(comment[0])} stands in the comment's place, so the row seems to have a "
                "column too many; remove the extra column"
            )
        fields = {}
        for field, cell in zip(_POL_FIELDS, cells, strict=True):
            if not cell:
                raise ValueError(f"{field} is empty; write - for any")
            if cell.lower() not in _ANY:
                fields[field] = names.values(field, cell)
        return make_rule(label, parse_action(action), fields)
    except ValueError as error:
        raise PolicyError(f"{label}: {error}") from None
