"""Works out how a student's scripts, or WebMapReduce functions, may make up a job."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydoop_jobs.grading.code import Code, not_imported
from pydoop_jobs.grading.entries import (
    CS110,
    FUNCTIONS,
    STREAMING,
    Entry,
    is_set_aside,
    words_in,
)

ROLE_IN_NAME = {"mapper": "map", "combiner": "combin", "reducer": r"reduc|\bred\b"}
STEP_NUMBER = re.compile(r"\b(?:(?:map|mapper|reducer?|combiner?|step|stage|job) |^)([0-9]{1,2})\b")
# What `mapred streaming` may be told without changing the job's answer.
HARMLESS = re.compile(
    r"--?(mapper|combiner|reducer|input|output|files?|overwrite|save)|map\S*\.job\.name=.*"
)
Command = list[str]


def commands_in(script: Code) -> list[Command]:
    """Return the commands with which a shell script starts jobs, on Hadoop or as a pipeline."""
    return [] if script.is_python else job_commands(script.text)


def job_commands(shell_code: str) -> list[Command]:
    """Return the words of each line of some shell code that starts a job."""
    found = []
    for line in shell_code.replace("\\\n", " ").split("\n"):
        try:
            words = shlex.split(line, comments=True)
        except ValueError:
            continue
        starts_hadoop = {"-mapper", "--mapper", "hadoop", "mapred"} & set(words)
        if starts_hadoop or re.search(r"map.*\| *sort.*\|.*red", " ".join(words)):
            found.append(words)
    return found


def _programs_named(command: Command) -> dict[str, str]:
    """Return the values of a command's `-mapper`, `-combiner` and `-reducer`, by role."""
    flagged = ((x.lstrip("-"), value) for x, value in itertools.pairwise(command) if x[:1] == "-")
    return {role: value for role, value in flagged if role in ROLE_IN_NAME}


def _script_in(program: str) -> str:
    """Return `mapper.py` for a program such as `python3 ./mapper.py`."""
    return re.split("[ /]", program)[-1]


def unused_options(command: Command, files: Sequence[str]) -> list[str]:
    """Return the options in a student's Hadoop command that running only `files` would ignore.

    Options that cannot change the answer, such as `-input`, are left out.
    """
    if "sort" in command:
        return [word for word in command[command.index("sort") + 1 :][:1] if word[:1] == "-"]
    if not {"-mapper", "--mapper"} & set(command):
        return []
    settings = (word.removeprefix("-D") for word in command)
    options = [word for word in settings if re.match(r"--?[a-z]|[a-z.]+\.[\w.]+=", word)]
    programs = _programs_named(command).items()
    others = [f"-{role} {shlex.quote(x)}" for role, x in programs if _script_in(x) not in files]
    return [word for word in options if not HARMLESS.fullmatch(word)] + others


def readings(folder: Path, files: Sequence[Code], *, are_required: bool) -> Iterator[Entry]:
    """Yield each job that a student's scripts could make up, the likeliest first.

    `are_required` means that the teacher asked for these files, in the order of their roles.
    """
    started = {file: commands_in(file) for file in files}
    commands = list(itertools.chain.from_iterable(started.values()))
    scripts = {file.name: file for file in files if not started[file]}
    roles = {name: found for name, file in scripts.items() if (found := _roles(file))}
    if are_required and len(roles) < len(scripts) <= len(ROLE_IN_NAME):
        in_order = ROLE_IN_NAME if len(scripts) == len(ROLE_IN_NAME) else ["mapper", "reducer"]
        roles = {name: [role] for name, role in zip(scripts, in_order, strict=False)}
    entries = [_as_started(folder, commands, scripts), *_by_name(folder, roles, scripts)]
    for entry in filter(None, entries):
        _choose_style(entry, [scripts[name] for name in entry.files])
        yield entry


def _is_function(file: Code) -> bool:
    return bool({"Wmr", "wmr"} & file.names)


def _roles(file: Code) -> list[str]:
    """Return which of mapper, combiner and reducer a file is, by its functions or its name."""
    if _is_function(file):
        return [role for role in ROLE_IN_NAME if role in file.functions]
    name = re.sub(r"map ?reduce(?!r)", "", " ".join(words_in(file.path.stem)))
    named = [role for role, stem in ROLE_IN_NAME.items() if re.search(stem, name)]
    is_whole_word = re.search(r"\b(map|mapper|combiner?|reducer?)\b", name)
    reads = file.reads_standard_input or file.takes_two_files
    is_plain_name = len([word for word in name.split() if not word.isdigit()]) == 1
    return named if len(named) == 1 and (reads or (is_whole_word and is_plain_name)) else []


def _as_started(folder: Path, commands: list[Command], scripts: dict[str, Code]) -> Entry | None:
    """Return the job that the student's shell script starts, if its scripts are all present."""
    entry = Entry(folder, STREAMING, [])
    for command in commands:
        step = {role: _script_in(program) for role, program in _programs_named(command).items()}
        if not scripts.keys() >= set(step.values()):
            return None
        entry.steps += [step] if step and step not in entry.steps else []
    if len(entry.steps) > 1:
        entry.doubts.append("its shell script may start separate jobs, and not one pipeline")
    return entry if entry.steps else None


def _by_name(folder: Path, roles: dict[str, list[str]], scripts: dict[str, Code]) -> list[Entry]:
    """Return the jobs that the scripts' names suggest. `mapper2.py` may be a step, or a draft."""
    numbered: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for name in (name for name in roles if not is_set_aside(name)):
        found = STEP_NUMBER.search(" ".join(words_in(name)))
        numbered[int(found[1]) if found else 1][name] = roles[name]
    steps = [numbered[number] for number in sorted(numbered)]
    reducing = [step for step in steps if any("reducer" in each for each in step.values())]
    is_numbered = all(STEP_NUMBER.search(" ".join(words_in(x))) for step in steps for x in step)
    is_pipeline = len(steps) > 1 and (len(reducing) > 1 or (is_numbered and bool(reducing)))
    ways = [steps, [roles]] if is_pipeline else [[roles]]
    entries = [_with_steps(folder, way, scripts) for way in ways]
    return [entry for entry in entries if "mapper" in entry.steps[0]]


def _with_steps(folder: Path, steps: list[dict[str, list[str]]], scripts: dict[str, Code]) -> Entry:
    entry = Entry(folder, STREAMING, [])
    for roles in steps:
        step = {}
        for role in ROLE_IN_NAME:
            if files := [scripts[name] for name in roles if role in roles[name]]:
                step[role] = entry.choose(not_imported(files, scripts.values()), role).name
        entry.steps.append(step)
    return entry


def _choose_style(entry: Entry, files: Sequence[Code]) -> None:
    """Decide whether a job's scripts read standard input, take file names, or are functions."""
    if any(map(_is_function, files)):
        entry.style = FUNCTIONS
    elif files[0].takes_two_files and not files[0].reads_standard_input:
        entry.style = CS110
    for file in (file for file in files if file.is_python and not _is_function(file)):
        if not (file.takes_two_files if entry.style == CS110 else file.reads_standard_input):
            entry.doubts.append(f"{file.name} does not seem to read its input in that way")
