"""Serves the workbench's pages on which a job is written, tested and submitted."""

import ast
import json
import posixpath
from pathlib import Path
from typing import Any

import msgspec
from flask import (
    Blueprint,
    Response,
    redirect,
    render_template,
    request,
    send_from_directory,
    url_for,
)
from flask.typing import ResponseReturnValue

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import ace
from pydoop_jobs.web import starters
from pydoop_jobs.web.common import commands, folder
from pydoop_jobs.web.folder import TRASH, Changed, Text, last_name
from pydoop_jobs.web.jobs import Options, SavedJob, jobs_in

SHOWN_ROWS, SHOWN_FILES = 500, 2000
STUBS = Path(__file__).parents[2] / "pydoop-stubs/mapreduce/api.pyi"

pages = Blueprint("editing", __name__)


def _followed(name: str) -> str:
    """Return a file's current name, given the name that a page had before any later renames."""
    return folder().follow(name, request.args.get("since", len(folder().moves), int))


def _job() -> SavedJob:
    return SavedJob(folder(), _followed(request.values["job"]))


@pages.get("/")
def jobs() -> str:
    """Render the home page, with the folder's jobs and the templates for a new job."""
    return render_template(
        "jobs.html",
        jobs=jobs_in(folder()),
        starters=starters.starters(),
        root=folder().root,
        deletions=folder().deletions(),
    )


@pages.post("/new")
def new() -> ResponseReturnValue:
    """Create a job from the chosen template, and redirect to its editor."""
    job = starters.start(folder(), request.form["name"], request.form["starter"])
    return redirect(url_for(".edit", job=job.main))


@pages.post("/job/<any(rename, delete):change>")
def change_job(change: str) -> ResponseReturnValue:
    """Rename or delete the job that the request names, and return to the list of jobs."""
    commands().require_idle((job := _job()).main)
    if change == "rename":
        job.rename(request.form["name"])
    else:
        job.delete()
    commands().forget(job.main)
    return redirect(url_for(".jobs"))


@pages.post("/undo")
def undo() -> ResponseReturnValue:
    """Restore a deleted job or file, or an earlier version of a file, from the trash."""
    folder().undo(request.form["place"])
    job = request.args.get("job")
    return redirect(url_for(".edit", job=job) if job else url_for(".jobs"))


@pages.get("/edit")
def edit() -> ResponseReturnValue:
    """Render the editor for one job, with any other files that the query's `open` names."""
    job = _job()
    job_files = [*job.code.values(), job.typed]
    opened = dict.fromkeys(map(_followed, request.args.getlist("open")))
    others = [
        x for x in opened if x not in job_files and folder().holds(x) and not x.startswith(TRASH)
    ]
    if "since" in request.args:
        return redirect(url_for(".edit", job=job.main, open=others, line=request.args.get("line")))
    return render_template(
        "edit.html",
        job=job,
        code=[folder().read(name) for name in [*job.code.values(), *others]],
        deletions=folder().deletions(job.home),
        typed=folder().read(job.typed),
        data={**_options_and_files(job), "completions": _what_context_offers()},
        scripts=ace.SCRIPTS,
    )


def _options_and_files(job: SavedJob) -> dict[str, Any]:
    files = job.data_files()
    folders = sorted({posixpath.dirname(name) for name in files} - {""})
    files.sort(key=lambda name: name.count("/"))  # A large folder must not hide those beside it.
    return {
        "options": msgspec.to_builtins(job.options),
        "version": job.options_file.version,
        "folders": folders,
        "files": files[:SHOWN_FILES],
    }


def _what_context_offers() -> dict[str, str]:
    """Return the attributes of `context` with their docstrings, for the editor's completions."""
    classes = ast.parse(STUBS.read_bytes()).body
    context = next(each for each in classes if getattr(each, "name", "") == "Context")
    offered, name = {}, ""
    for node in ast.iter_child_nodes(context):
        match node:
            case ast.AnnAssign(target=ast.Name(id=name)):
                pass
            case ast.Expr(value=ast.Constant(value=str(about))) if name:
                offered[name] = about
            case ast.FunctionDef() if about := ast.get_docstring(node) or "":
                offered[node.name] = about
    return offered


@pages.get("/ace/<name>")
def editor_script(name: str) -> Response:
    """Send one of the Ace editor's files."""
    return send_from_directory(ace.build().path, name)


@pages.post("/file")
def save() -> dict[str, str]:
    """Save an edited file, unless it has changed on disk meanwhile."""
    sent = request.get_json()
    with folder().writing:
        edited = Text(_followed(sent["name"]), sent["text"], sent["version"])
        try:
            version = folder().write(edited, overwrite=sent["overwrite"])
        except Changed:
            if sent.get("is_leaving"):
                folder().keep(edited, "Not saved")
            raise
    return {"version": version, "name": edited.name}


@pages.get("/file")
def on_disk() -> dict[str, str]:
    """Return a file's text and version as they are on disk, for the user to compare."""
    return folder().read(_followed(request.args["name"]))._asdict()


@pages.post("/file/new")
def new_file() -> dict[str, str]:
    """Make an empty helper or data file in a job's folder."""
    return {"name": _job().new_file(request.get_json()["name"])}


@pages.post("/options")
def save_options() -> dict[str, Any]:
    """Save a job's input and settings."""
    sent = request.get_json()
    try:
        return {"version": _job().save(msgspec.convert(sent["options"], Options), sent["version"])}
    except msgspec.ValidationError as mistake:
        raise UserError(str(mistake)) from None


@pages.post("/upload")
def upload() -> dict[str, Any]:
    """Store an uploaded file in a job's folder, and return the job's options and files."""
    job, sent = _job(), request.files["file"]
    name = job.beside(last_name(sent.filename or ""))
    if name in (job.typed, *job.code.values()):
        raise UserError(f"{name} is open in the editor: paste the text there, or rename your file")
    folder().receive(name, sent.stream, replace="replace" in request.args)
    return _options_and_files(job)


@pages.post("/file/move")
def move_file() -> dict[str, Any]:
    """Rename one of a job's data files, or delete it if the request has no new name."""
    job, sent = _job(), request.get_json()
    job.move_file(sent["name"], sent.get("new"))
    return _options_and_files(job)


@pages.post("/run/<any(trace, submit):task>")
def start(task: str) -> dict[str, str]:
    """Start `trace` or `submit` for the job that the request names, with its saved options."""
    job = _job()
    commands().require_idle(job.main)  # Before `command` replaces the input that a run is reading.
    commands().start(job.main, job.command(task))
    return {}


@pages.get("/run")
def state() -> dict[str, Any]:
    """Return the status and output of a job's latest run as JSON, for its page to poll."""
    if (command := commands().get(_followed(request.args["job"]))) is None:
        return {}
    shown = command.state(wait=0.25)
    home = posixpath.dirname(_followed(request.args["job"]))
    named = [(_in_folder(file, home), line) for file, line in shown["places"]]
    shown["places"] = [(file, line) for file, line in named if folder().holds(file)]
    if shown["status"] == 0 and command.saved.exists():
        steps = json.loads(command.saved.read_bytes())
        shown["stages"] = render_template("stages.html", steps=steps, most=SHOWN_ROWS)
    return shown


def _in_folder(file: str, home: str) -> str:
    """Return the path, within the user's folder, of a file that a traceback names."""
    return posixpath.normpath(file if "/" in file else posixpath.join(home, file))


@pages.get("/running")
def running() -> list[str]:
    """Return the jobs that are running, which every page shows."""
    return commands().running()


@pages.post("/run/stop")
def stop() -> dict[str, Any]:
    """Stop the running process of the job that the request names."""
    if command := commands().get(_followed(request.args["job"])):
        command.stop()
    return {}
