"""Defines the commands that write, run and debug a job."""

import contextlib
import functools
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from invoke import Context, task

from hdfs_tools.console import command, say
from hdfs_tools.errors import UserError
from hdfs_tools.tasks import ENCODING_HELP, ENGINE_HELP
from pydoop_jobs.job import Scripts

JOB_HELP = {
    "job": "a built-in job (the task `jobs` lists them) or a Python file",
    "input": "a file, folder or glob, or - for standard input; NAME=PATH for a job with several",
    "reducers": "how many reducers each step has, unless it fixes its own number",
    "encoding": ENCODING_HELP,
    "set": "KEY=VALUE, for the job or for Hadoop; repeatable",
    "file": "a file, here or in HDFS, that the job opens by its name; repeatable",
    "mapper": "a Streaming script or command, or a WebMapReduce function, instead of --job",
    "combiner": "the same for a combiner",
    "reducer": "the same for a reducer",
    "style": "cs110 for scripts that take INPUT OUTPUT, or apache for Apache's exact bytes",
    "sort": "text or numeric: the order of a WebMapReduce job's keys",
    "skip_bad": "go on past records that cannot be read, and keep them beside the result",
}


def _job_of(job: str | None, scripts: Scripts) -> str | Scripts:
    if bool(job) == bool(scripts.mapper or scripts.combiner or scripts.reducer):
        raise UserError(
            f"give either --job, or --mapper and --reducer; `{command()} jobs` lists jobs"
        )
    if job and scripts != Scripts():
        raise UserError("--style and --sort go with --mapper and --reducer")
    return job or scripts


@task(
    iterable=["input", "set", "file", "partition_by"],
    help=JOB_HELP
    | {
        "format": "text, parquet, csv or jsonl: the result's own format (default: by its suffix)",
        "partition_by": "columns whose values name the folders of a table, as in Hive",
        "output": "the HDFS folder for the result (default: a new one in pydoop-jobs-results)",
        "save": "also write the result to this .csv, .jsonl, .parquet or text file; - prints it",
        "plot": "draw the result in this .png or .svg file",
        "overwrite": "replace an earlier result, saved file or chart",
        "map_only": "stop after the mapper, and keep its pairs as text",
        "grouped": "stop after the shuffle, and show the values by key and reducer",
        "reduce_only": "finish the job from the text that --map-only wrote",
        "engine": ENGINE_HELP,
        "python_archive": "a .tar.gz of a Python, for nodes that lack your version",
        "profile": "say where the tasks' time went",
    },
)
def submit(
    _: Context,
    job: str | None = None,
    input: Sequence[str] = (),
    output: str | None = None,
    format: str | None = None,
    partition_by: Sequence[str] = (),
    save: str | None = None,
    plot: str | None = None,
    reducers: int | None = None,
    set: Sequence[str] = (),
    file: Sequence[str] = (),
    overwrite: bool = False,
    skip_bad: bool = False,
    encoding: str | None = None,
    mapper: str | None = None,
    combiner: str | None = None,
    reducer: str | None = None,
    style: str | None = None,
    sort: str | None = None,
    map_only: bool = False,
    grouped: bool = False,
    reduce_only: bool = False,
    engine: str | None = None,
    python_archive: str | None = None,
    profile: bool = False,
) -> None:
    """Run a job on Hadoop.

    With no --input it runs on a small sample.
    """
    from pydoop_jobs.engines.hadoop import fork_server

    fork_server.start_early(engine)  # It loads on another core, while the rest is imported here.

    from pydoop_jobs.engines.choosing import choose
    from pydoop_jobs.programs.program import Stage
    from pydoop_jobs.programs.settings import assigned
    from pydoop_jobs.results import history, plotting, summary
    from pydoop_jobs.results.saving import Destination, ResultFile
    from pydoop_jobs.runner import inputs
    from pydoop_jobs.runner.execution import execute
    from pydoop_jobs.runner.specification import JobSpecification
    from pydoop_jobs.styles.choosing import program_of

    gc.freeze()  # Or Python would walk all that has been imported once more as it ends.
    if reduce_only and (map_only or grouped or not input):
        raise UserError("--reduce-only takes what --map-only wrote as its --input, in a later run")
    stages = {Stage.GROUPED: grouped, Stage.MAP_ONLY: map_only, Stage.REDUCE_ONLY: reduce_only}
    saved = ResultFile("--save", save, overwrite) if save else None
    plotted = Destination("--plot", plot, overwrite) if plot else None
    scripts = Scripts(mapper, reducer, combiner=combiner, style=style, sort=sort)
    specification = JobSpecification(
        program_of(_job_of(job, scripts)),
        input or None,
        interpret_input=inputs.from_command_line,
        settings=assigned(set),
        stage=next((stage for stage, is_asked in stages.items() if is_asked), Stage.WHOLE),
        reducers=reducers,
        skip_bad=skip_bad,
        encoding=encoding,
        profiles=profile,
        files=file,
        python_archive=python_archive,
        output=output,
        format=format,
        partition_by=partition_by,
        overwrite=overwrite,
        local_outputs=[each.path for each in (saved, plotted) if each],
    )
    chosen = choose(engine)
    check = functools.partial(plotting.check, file=plotted.path) if plotted else None
    name = specification.settings.get("mapreduce.job.name") or specification.program.name
    with history.remembering_unloadable(name), execute(specification, chosen, check) as done:
        if save != "-":
            summary.preview(done.folder, done.prepared.job.preview)
        summary.report(done.folder, done.counters, done.printed)
        if profile:
            summary.profile(done.folder)
        if saved:
            saved.save(done.folder)
        plotting.keep_custom_chart(done.prepared.job, done.folder)
        if plotted:
            chart = done.prepared.job.chart
            plotted.write([plotting.draw(chart, done.folder.pieces(), plotted.path.suffix)])
    for name in (save, plot):
        if name and name != "-":
            say(f"Saved: {name}")


@task(
    iterable=["input", "set", "file"],
    help=JOB_HELP
    | {"save": "write the stages to this new file as JSON, in place of printing them"},
)
def trace(
    _: Context,
    job: str | None = None,
    input: Sequence[str] = (),
    reducers: int | None = None,
    set: Sequence[str] = (),
    file: Sequence[str] = (),
    skip_bad: bool = False,
    encoding: str | None = None,
    mapper: str | None = None,
    combiner: str | None = None,
    reducer: str | None = None,
    style: str | None = None,
    sort: str | None = None,
    save: str | None = None,
) -> None:
    """Run a job with no JVM, and show each stage. breakpoint() works here.

    With no --input it reads the lines that you type or pipe.
    """
    from pydoop_jobs.engines.simulated import tracing
    from pydoop_jobs.programs.settings import assigned
    from pydoop_jobs.results.saving import Destination
    from pydoop_jobs.runner import inputs
    from pydoop_jobs.runner.execution import execute
    from pydoop_jobs.runner.preparing import Prepared
    from pydoop_jobs.runner.specification import JobSpecification
    from pydoop_jobs.styles.choosing import program_of

    def before_the_tasks(prepared: Prepared) -> None:
        tracing.refuse_large_input(prepared)
        if not input or "-" in input:
            with contextlib.suppress(OSError):  # The debugger needs the keyboard back.
                os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)

    saved = Destination("--save", save, overwrite=False) if save else None
    scripts = Scripts(mapper, reducer, combiner=combiner, style=style, sort=sort)
    specification = JobSpecification(
        program_of(_job_of(job, scripts)),
        input or "-",
        interpret_input=inputs.from_command_line if input else None,
        settings=assigned(set),
        reducers=reducers,
        skip_bad=skip_bad,
        encoding=encoding,
        files=file,
    )
    engine = tracing.tracing_engine(specification.program)
    with execute(specification, engine, before_the_tasks) as run:
        for record in run.skipped:
            say(f"Skipped {record.rstrip()}")
        traced = tracing.Trace(run)
        if saved:
            saved.write([traced.as_json()])
        else:
            sys.stdout.buffer.writelines(traced.pieces())


@task
def logs(_: Context) -> None:
    """Show what the last job's tasks printed."""
    from hdfs_tools.places import data_dir

    log = data_dir() / "logs/tasks.log"
    printed = log.read_bytes() if log.exists() else b""
    sys.stdout.buffer.write(printed)
    if not printed:
        say("The last job printed nothing." if log.exists() else "No job has run yet.")


@task
def jobs(_: Context) -> None:
    """List the built-in jobs, with what each takes and gives."""
    import ast
    import textwrap

    from pydoop_jobs.styles.classes import built_in

    for name, file in built_in().items():
        about = ast.get_docstring(ast.parse(file.read_bytes())) or ""
        print(name, textwrap.indent(about.replace("\n\n", "\n"), "    "), "", sep="\n")


@task(
    help={
        "name": "the job's name, which becomes NAME.py and test_NAME.py",
        "firewall": "write the start of a POX firewall instead",
        "hub": "write the start of a POX hub instead",
    }
)
def new(_: Context, name: str, firewall: bool = False, hub: bool = False) -> None:
    """Write a short working job, and its test."""
    import re
    import string

    from controller import skeletons
    from controller.checkout import SetupError
    from hdfs_tools.places import whole_file

    if firewall and hub:
        raise UserError("give either --firewall or --hub")
    if firewall or hub:
        try:
            say(f"Wrote {skeletons.write('firewall' if firewall else 'hub', name)}")
        except SetupError as mistake:
            raise UserError(str(mistake)) from None
        return
    job = Path(name.removesuffix(".py") + ".py")
    if not re.fullmatch(r"\w[\w-]*", job.stem):
        raise UserError(f"{job.stem!r}: a job's name takes letters, digits, _ and -")
    if job.stem in sys.stdlib_module_names:
        raise UserError(f"{job.name} would hide Python's own {job.stem}: choose another name")
    files = {"job": job, "test": job.with_name(f"test_{job.name.replace('-', '_')}")}
    for path in files.values():
        if path.exists():
            raise UserError(f"{path} exists; choose another name")
    job.parent.mkdir(parents=True, exist_ok=True)
    for kind, path in files.items():
        template = (Path(__file__).parent / f"templates/{kind}.py.template").read_text()
        with whole_file(path) as out:
            out.write(string.Template(template).substitute(file=job.name).encode())
    say(f"Wrote {job} and {files['test']}. Next:")
    for task_line in (f"test {files['test']}", f"trace --job {job}", f"submit --job {job}"):
        say(f"  {command()} {task_line}")


@task(
    help={
        "job": "donotcall, covid-spikes or hostcount",
        "size": "about how much to write, such as 200MB or 2GiB",
        "seed": "the same seed gives the same bytes",
        "save": "the file to write (default: standard output, unless that is a terminal)",
        "overwrite": "replace the file if it exists",
    }
)
def generate(
    _: Context,
    job: str | None = None,
    size: str = "1MB",
    seed: int = 1,
    save: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write realistic input of any size for one of the analyses."""
    from pydoop_jobs.analyses import generating
    from pydoop_jobs.results.saving import Destination

    pieces = generating.generate(job or "", generating.parse_size(size), seed)
    save = save or (generating.FILE_NAMES[job or ""] if sys.stdout.isatty() else "-")
    Destination("--save", save, overwrite).write(pieces)
    if save != "-":
        say(f"Saved: {save}")
