"""Our own format: a default, and ordered [[rule]] tables."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from .model import Policy, PolicyError, Rule, build_policy, expand, rule_label
from .values import PARSERS, fold, parse, parse_action, quote

_POLICY_KEYS = {"default": "default", "rule": "rule"}
_RULE_KEYS = {fold(key): key for key in ("name", "action", "both_ways", *PARSERS)}
_RULE_HEADER = re.compile(r"\s*\[\[\s*rules?\s*\]\]", re.IGNORECASE)


def read_toml(source: str, lines: list[str]) -> Policy:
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
        raise PolicyError('write default = "allow" or default = "deny" above the first [[rule]]')
    try:
        default_allow = parse_action(str(document["default"]))
    except ValueError as error:
        raise PolicyError(f"default: {error}") from None
    return build_policy(source, _rules(tables, header_lines), default_allow)


def _rules(tables: list[dict[str, Any]], header_lines: list[int]) -> Iterator[Rule]:
    for index, table in enumerate(tables):
        line = header_lines[index] if len(header_lines) == len(tables) else None
        label = rule_label(index + 1, line)
        try:
            settings = _with_known_keys(table, _RULE_KEYS)
            label = rule_label(index + 1, line, str(settings.pop("name", "")))
            yield _rule(label, settings)
        except ValueError as error:
            raise PolicyError(f"{label}: {error}") from None


def _rule(label: str, settings: dict[str, Any]) -> Rule:
    if "action" not in settings:
        raise ValueError('it needs action = "allow" or action = "deny"')
    allow = parse_action(str(settings.pop("action")))
    both_ways = settings.pop("both_ways", False)
    if not isinstance(both_ways, bool):
        raise ValueError("both_ways is true or false, without quotes")
    fields = {field: _values(field, written) for field, written in settings.items()}
    return Rule(label, allow, expand(fields, both_ways))


def _values(field: str, written: object) -> list[Any]:
    values = written if isinstance(written, list) else [written]
    if not values:
        raise ValueError(f"{field} is an empty list; leave the key out to match any")
    return [parse(field, str(value)) for value in values]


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
