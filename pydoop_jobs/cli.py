"""The command line. Invoke declares and lists the tasks; argparse reads one task's arguments.

Invoke's own parser takes a second file for a task's name, runs a task on `--help` if it wants an
argument, and drops a repeatable flag that has no value.
"""

import argparse
import difflib
import errno
import inspect
import io
import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path
from typing import Any, NoReturn

from invoke import Collection, Context, Exit, Program, Task

from hdfs_tools import events
from hdfs_tools.console import command, say, show
from hdfs_tools.errors import UserError
from pydoop_jobs.commands import GROUPS, namespace

TYPESET = tuple("\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}“‘")
LISTING = ("-l", "--list", "-V", "--version", "--complete", "--print-completion-script")


def namespace_for_invoke() -> Collection:
    """Return the collection of commands for Invoke to list.

    If the program that is running is Invoke's own `invoke`, run the command with our parser
    instead, and exit.
    """
    script = Path(sys.argv[0])
    if {script.name, script.parent.name} & {"invoke", "inv"}:
        main()
    return namespace


def main() -> NoReturn:
    """Run the command that the command line names, and turn a failure into a message."""
    if sys.platform != "linux":
        sys.exit(
            "error: pydoop-jobs runs on Linux. Use the dev container or WSL 2: see docs/setup.md."
        )
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(ending, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except Exit as ending:
        if ending.message:
            say(ending.message)
        sys.exit(ending.code)
    except SystemExit as ending:  # From argparse.
        if ending.code == 2 and any(word.startswith(TYPESET) for word in sys.argv):
            say("If you pasted this from a PDF, type - and quotation marks again.")
        raise
    except UserError as mistake:
        _fail(str(mistake))
    except BrokenPipeError:  # As when the output goes to `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as failure:
        if failure.errno == errno.ENOSPC:  # Its file name may be that of a copy's source.
            _fail("the disk is full")
        _fail(f"{failure.filename or 'cannot go on'}: {failure.strerror or failure}")
    except KeyboardInterrupt:
        say("Interrupted")
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)


def _fail(message: str) -> NoReturn:
    from pydoop_jobs.worker.tracebacks import places_in

    show(events.Failed(message, places_in(message)))
    sys.exit(1)


def insert_gn() -> NoReturn:
    """Run the `upload` command, as the script `insert_gn` that a course's handout names."""
    sys.argv.insert(1, "upload")
    main()


def _dispatch(arguments: list[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        name, rest = (rest[0], [name]) if rest else ("--list", [])
    binary = command()
    if name in ("-l", "--list") and not rest:
        _print_tasks(binary)
        return
    if name in LISTING:
        from importlib.metadata import version

        program = Program(version("pydoop-jobs"), namespace, name="pydoop-jobs", binary=binary)
        program.run([binary, name, *rest])
        return
    if name not in namespace.task_names:
        close = difflib.get_close_matches(name, namespace.task_names, 1)
        hint = f"Did you mean {close[0]}?" if close else f"`{binary} --list` lists them."
        raise UserError(f"{name} is not a task. {hint}")
    task = namespace[name]
    prog = "insert_gn" if Path(sys.argv[0]).name == "insert_gn" else f"{binary} {name}"
    if "raw_arguments" in inspect.signature(task.body).parameters:  # Another tool's flags.
        task(Context(), raw_arguments=rest)
        return
    if "--args" in rest[:-1]:  # Its value is another program's flags, which argparse would take.
        at = rest.index("--args")
        rest[at : at + 2] = [f"--args={rest[at + 1]}"]
    options = vars(_parser(prog, task).parse_intermixed_args(rest))
    task(Context(), **options)


def _print_tasks(binary: str) -> None:
    width = shutil.get_terminal_size().columns - 1
    for title, names in GROUPS.items():
        print(f"{title}:")
        for name in names:
            purpose = (inspect.getdoc(namespace[name].body) or "").partition("\n")[0]
            start = f"  {name:19}"
            print(textwrap.fill(purpose, width, initial_indent=start, subsequent_indent=" " * 21))
        print()
    print(f"`{binary} TASK --help` explains a task's flags.")


def _parser(prog: str, task: Task[Any]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog,
        description=inspect.getdoc(task.body),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for parameter in list(inspect.signature(task.body).parameters.values())[1:]:
        name, default = parameter.name, parameter.default
        flag = name.rstrip("_").replace("_", "-")
        about = task.help.get(name) or task.help.get(flag) or ""
        options: dict[str, Any] = {"help": about.replace("%", "%%"), "default": default}
        if parameter.annotation in (int, int | None) or type(default) is int:
            options["type"] = int
        elif type(default) is float or parameter.annotation == float | None:
            options["type"] = float
        if name in task.positional:
            required = default is parameter.empty
            one, several = (None, "+") if required else ("?", "*")
            options["nargs"] = several if name in task.iterable else one
            parser.add_argument(name, metavar=flag.upper(), **options)
        elif isinstance(default, bool):
            parser.add_argument(f"--{flag}", dest=name, action="store_true", **options)
        else:
            if name in task.iterable:
                options |= {"action": "extend", "nargs": "+", "default": []}
            parser.add_argument(f"--{flag}", dest=name, metavar=flag.upper(), **options)
    return parser
