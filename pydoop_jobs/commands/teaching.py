"""Defines the commands for a class: the workbench in the browser, and grading."""

import os
from collections.abc import Sequence
from pathlib import Path

from invoke import Context, task

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.tasks import ENGINE_HELP


@task(
    help={
        "port": "the port on 127.0.0.1 (default: any that is free)",
        "no_browser": "only print the address",
        "engine": ENGINE_HELP,
    }
)
def web(_: Context, port: int = 0, no_browser: bool = False, engine: str | None = None) -> None:
    """Open the workbench, a page in the browser for editing and running this folder's jobs."""
    from hdfs_tools import engines
    from pydoop_jobs.engines.choosing import choose

    chosen = choose(engine)
    os.environ[engines.ENGINE_VARIABLE] = chosen.name
    if chosen.is_on_this_machine:
        os.environ.pop("HADOOP_CONF_DIR", None)
    chosen.get_ready()

    from pydoop_jobs.web.server import serve

    serve(Path.cwd(), port, not no_browser)


@task(
    positional=["submissions"],
    iterable=["submissions", "set", "file", "require"],
    help={
        "submissions": "one student's file, folder or archive, or a class from Canvas or Moodle",
        "solution": "a submission or built-in job whose output is right (default: .expected files)",
        "cases": "a folder with a file or folder for each hidden case",
        "public": "a folder like --cases, for the cases whose details students may see",
        "write_expected": "store the solution's output beside each case",
        "autograder": "write an autograder for Gradescope to this .zip file",
        "save": "write the marks to this .csv file",
        "gradescope": "write one submission's marks to this file, as Gradescope's results.json",
        "require": "the files that the assignment asks for",
        "ordered": "the lines must be in the solution's order",
        "tolerance": "by what share of its size a float may differ (default: 1e-6)",
        "seconds": "the CPU time that one case may use, with its checks (default: 20)",
        "memory": "how much memory a submission may use (default: 1GiB)",
        "set": "KEY=VALUE, for every job; repeatable",
        "file": "a file that every job may open by its name; repeatable",
        "style": "submit's --style, for submissions that are scripts",
        "sort": "submit's --sort, for submissions that are WebMapReduce functions",
        "unconfined": "run the submissions with all of your rights",
        "overwrite": "replace the files that it writes, if they exist",
    },
)
def grade(
    _: Context,
    submissions: Sequence[str] = (),
    solution: str | None = None,
    cases: str | None = None,
    public: str | None = None,
    write_expected: bool = False,
    autograder: str | None = None,
    save: str | None = None,
    gradescope: str | None = None,
    require: Sequence[str] = (),
    ordered: bool = False,
    tolerance: float | None = None,
    seconds: int | None = None,
    memory: str | None = None,
    set: Sequence[str] = (),
    file: Sequence[str] = (),
    style: str | None = None,
    sort: str | None = None,
    unconfined: bool = False,
    overwrite: bool = False,
) -> None:
    """Mark students' jobs on some test cases, each in a sandboxed process with no JVM.

    A student checks their own with: grade my_job.py --public cases
    """
    from pydoop_jobs.engines import first_use
    from pydoop_jobs.grading.cases import Assignment
    from pydoop_jobs.programs.settings import assigned
    from pydoop_jobs.results.saving import Destination

    if not cases and not public:
        raise UserError("give --cases, --public or both")
    if not submissions and (save or gradescope or not (write_expected or autograder)):
        raise UserError("name the submissions, or give --write-expected or --autograder")
    if gradescope and len(submissions) > 1:
        raise UserError("--gradescope takes one submission")
    if save and save != "-" and not save.lower().endswith(".csv"):
        raise UserError(f"--save {save}: marks are written as .csv")
    for name in submissions:
        if not os.path.lexists(name):
            raise UserError(f"{name}: no such file or folder")
    flags: dict[str, object] = {"ordered": ordered, "memory": memory, "style": style, "sort": sort}
    flags |= {"require": list(require), "files": list(file), "settings": assigned(set)}
    given = {name: value for name, value in flags.items() if value}
    numbers = {"tolerance": tolerance, "seconds": seconds}
    given |= {name: value for name, value in numbers.items() if value is not None}
    assignment = Assignment.read(public, cases, given)
    named = {"--save": save, "--gradescope": gradescope, "--autograder": autograder}
    files = {flag: Destination(flag, name, overwrite) for flag, name in named.items() if name}
    first_use.build_missing(with_sandbox=False)

    from pydoop_jobs.grading import autograder as autograders
    from pydoop_jobs.grading import exports
    from pydoop_jobs.grading.session import Session

    private = [*submissions, *filter(None, named.values())]
    session = Session(assignment, solution, private, confines=not unconfined)
    if write_expected:
        session.write_expected(overwrite)
    if autograder:
        with files["--autograder"].opened() as out:
            autograders.write(out, session.answers(), assignment.rules)
        say(f"Saved: {autograder}")
    marks = session.grade(submissions, is_one=bool(gradescope)) if submissions else []
    for mark in marks if save != "-" else ():
        print(exports.as_line(mark, assignment.cases))
    if len(marks) == 1 and marks[0].unclear and os.path.isdir(submissions[0]):
        say(f"{submissions[0]} was one submission. For a class, give {Path(submissions[0], '*')}")
    if save:
        with files["--save"].opened() as out:
            exports.write_csv(marks, assignment.cases, out)
    if gradescope:
        files["--gradescope"].write([exports.for_gradescope(marks[0])])
