"""Reads an assignment: its test cases, their answers and points, and its rules for marking."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.text import with_line_feeds

RULES_FILE, ANSWER = "grading.toml", ".expected"


@dataclass(frozen=True)
class Rules:
    """An assignment's options for marking, from `grade`'s flags or from `grading.toml`."""

    ordered: bool = False
    exact: bool = False
    tolerance: float = 1e-6
    seconds: int = 20  # Of CPU time, for one case.
    budget: int = 540  # Seconds by the clock, for all of a submission's cases.
    memory: str = "1GiB"
    style: str = ""
    sort: str = ""
    require: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def changed(self) -> dict[str, Any]:
        """Return the rules that differ from their defaults, by name."""
        usual = vars(Rules())
        return {name: value for name, value in vars(self).items() if value != usual[name]}


class Case(NamedTuple):
    """One test case of an assignment: its input, its points, and whether students may see it."""

    path: Path
    is_public: bool
    points: float

    @property
    def answer_file(self) -> Path:
        return self.path.with_suffix(ANSWER)

    def stored_answer(self) -> str | None:
        if not self.answer_file.is_file():
            return None
        data = self.answer_file.read_bytes()
        return with_line_feeds(data).decode("utf-8-sig", "backslashreplace") if data else ""


class Assignment(NamedTuple):
    """An assignment's test cases, with the public ones first, and its rules for marking."""

    cases: list[Case]
    rules: Rules
    folders: list[Path]

    @classmethod
    def read(cls, public: str | None, hidden: str | None, flags: Mapping[str, Any]) -> "Assignment":
        """Read an assignment from its folders of cases. `flags` override their `grading.toml`."""
        named = {Path(name): flag for name, flag in ((public, True), (hidden, False)) if name}
        if public and hidden:
            one, other = Path(public).resolve(), Path(hidden).resolve()
            if one.is_relative_to(other) or other.is_relative_to(one):
                raise UserError("--public and --cases take two folders, neither inside the other")
        stored = {folder: _rules_in(folder) for folder in named}
        points = {folder: own.pop("points", {}) for folder, own in stored.items()}
        merged = {name: value for each in stored.values() for name, value in each.items()}
        rules = replace(Rules(**merged), **flags)
        if rules.seconds < 1 or not 0 <= rules.tolerance < 1:
            raise UserError("--seconds takes a number above 0, and --tolerance one from 0 up to 1")
        if rules.budget < 1:
            raise UserError(f"{RULES_FILE}: budget takes a number of seconds above 0")
        cases = [
            case
            for folder, is_public in named.items()
            for case in _cases_in(folder, is_public, points[folder], rules)
        ]
        return cls(cases, rules, list(named))


def _rules_in(folder: Path) -> dict[str, Any]:
    if not (file := folder / RULES_FILE).is_file():
        return {}
    try:
        given = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as mistake:
        raise UserError(f"{file}: {mistake}") from None
    usual: dict[str, Any] = vars(Rules()) | {"points": {}}
    for name, value in given.items():
        if name not in usual:
            raise UserError(f"{file}: there is no rule {name}, only {', '.join(usual)}")
        kind = type(usual[name])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise UserError(f"{file}: {name} takes a {kind.__name__}, and not {value!r}")
    if "files" in given:
        given["files"] = [str(folder / str(name)) for name in given["files"]]
    return given


def _cases_in(folder: Path, is_public: bool, points: dict[str, Any], rules: Rules) -> list[Case]:
    others = {Path(name).resolve() for name in [*rules.files, str(folder / RULES_FILE)]}
    paths = sorted(
        path
        for path in folder.glob("[!.]*")
        if path.suffix != ANSWER and path.resolve() not in others
    )
    if not paths:
        flag = "--public" if is_public else "--cases"
        raise UserError(f"{flag} {folder}: it must be a folder with a file or folder for each case")
    for name, amount in points.items():
        if not any(name in (path.name, path.stem) for path in paths):
            raise UserError(
                f"{folder / RULES_FILE} gives points to {name}, which is not the name of a case"
            )
        if type(amount) not in (int, float) or not 0 <= amount < float("inf"):
            raise UserError(f"{folder / RULES_FILE}: the points of {name} are {amount!r}")
    return [
        Case(path, is_public, points.get(path.name, points.get(path.stem, 1))) for path in paths
    ]


def require_distinct_answer_files(cases: list[Case]) -> None:
    """Raise UserError if two cases, such as `a.txt` and `a.csv`, would share an answer file."""
    owners: dict[Path, Case] = {}
    for case in cases:
        if (other := owners.setdefault(case.answer_file, case)) is not case:
            raise UserError(f"{other.path} and {case.path} would share {case.answer_file}")


def as_toml(rules: Rules, points: Mapping[str, float]) -> bytes:
    """Return an assignment's rules and its cases' points as the bytes of a `grading.toml`."""
    given = rules.changed() | {"points": points}
    names = [each.name for each in fields(rules) if each.name in given and each.name != "settings"]
    lines = [f"{name} = {_value(given[name])}" for name in names]
    for table in filter(given.get, ("settings", "points")):
        lines += [f"\n[{table}]", *(f"{_value(k)} = {_value(v)}" for k, v in given[table].items())]
    return "".join(f"{line}\n" for line in lines).encode()


def _value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)  # TOML spells these as JSON does.
