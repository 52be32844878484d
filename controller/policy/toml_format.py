"""Reads the TOML policy format: a default, and [[rule]] tables in order."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from .model import Policy, PolicyError, Rule, build_policy, rule_label, settle_ipv6
from .names import NO_NAMES, Names
from .rules import make_rule
from .values import PARSERS, fold, parse_action, quote

_NAME_TABLES = ("hosts", "groups", "switches")
_POLICY_KEYS = {key: key for key in ("default", "ipv6", *_NAME_TABLES, "rule")}
_RULE_KEYS = {fold(key): key for key in ("name", "action", "both_ways", "stateful", *PARSERS)}
_RULE_HEADER = re.compile(r"\s*\[\[\s*rules?\s*\]\]", re.IGNORECASE)


def read_toml(source: str, lines: list[str], names: Names = NO_NAMES) -> Policy:
    """Return the policy in the lines of a TOML file. Raises PolicyError if it is bad."""
    # TOML keeps [[Rule]] and [[rule]] in separate arrays, which would lose their order.
    lines = list(lines)
    header_lines = []
    for index, line in enumerate(lines):
        if header := _RULE_HEADER.match(line):
            lines[index] = "[[rule]]" + line[header.end() :]
            header_lines.append(index + 1)
    try:
        document = _with_known_keys(tomllib.loads("\n".join(lines) + "\n"), _POLICY_KEYS)
    except tomllib.TOMLDecodeError as error:
        raise PolicyError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise PolicyError("not valid TOML: its lists are nested too deeply") from None
    except ValueError as error:
        raise PolicyError(f"above the first [[rule]]: {error}") from None

    tables = document.get("rule", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise PolicyError("each rule starts with the line [[rule]], in double brackets")
    if "default" not in document:
        raise PolicyError('write default = "allow" or default = "deny" at the top of the file')
    try:
        names = names.extended(*(document.get(table, {}) for table in _NAME_TABLES))
    except ValueError as error:
        raise PolicyError(f"in the names: {error}") from None
    policy = build_policy(source, _rules(tables, header_lines, names), _allows(document, "default"))
    ipv6 = _allows(document, "ipv6") if "ipv6" in document else None
    policy = policy._replace(names=names)
    return settle_ipv6(policy, ipv6, 'write ipv6 = "allow" at the top of the file')


def _allows(document: dict[str, Any], key: str) -> bool:
    try:
        return parse_action(str(document[key]))
    except ValueError as error:
        raise PolicyError(f"{key}: {error}") from None


def _rules(tables: list[dict[str, Any]], header_lines: list[int], names: Names) -> Iterator[Rule]:
    for index, table in enumerate(tables):
        line = header_lines[index] if len(header_lines) == len(tables) else None
        label = rule_label(index + 1, line)
        try:
            settings = _with_known_keys(table, _RULE_KEYS)
            label = rule_label(index + 1, line, str(settings.pop("name", "")))
            yield _rule(label, settings, names)
        except ValueError as error:
            raise PolicyError(f"{label}: {error}") from None


def _rule(label: str, settings: dict[str, Any], names: Names) -> Rule:
    if "action" not in settings:
        raise ValueError('it needs action = "allow" or action = "deny"')
    allow = parse_action(str(settings.pop("action")))
    flags = {key: settings.pop(key, False) for key in ("both_ways", "stateful")}
    for key, value in flags.items():
        if not isinstance(value, bool):
            raise ValueError(f"{key} is true or false, without quotes")
    fields = {field: _values(field, written, names) for field, written in settings.items()}
    return make_rule(label, allow, fields, **flags)


def _values(field: str, written: object, names: Names) -> list[Any]:
    texts = written if isinstance(written, list) else [written]
    if not texts:
        raise ValueError(f"{field} is an empty list; leave the key out to match any")
    return [value for text in texts for value in names.values(field, str(text))]


def _with_known_keys(table: dict[str, Any], known: dict[str, str]) -> dict[str, Any]:
    settings = {}
    for written, value in table.items():
        key = known.get(fold(written))
        if key is None:
            raise ValueError(
                f"unknown key {quote(written)}; the keys are {', '.join(known.values())}"
            )
        if key in settings:
            raise ValueError(f"{key} is given twice")
        settings[key] = value
    return settings
