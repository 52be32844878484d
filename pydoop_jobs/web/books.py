"""Serves the workbench's page on which books are uploaded, indexed and searched."""

import posixpath
import tempfile
from pathlib import Path
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hdfs_tools.errors import UserError
from pydoop_jobs.results import search
from pydoop_jobs.web.common import commands, hdfs, paged
from pydoop_jobs.web.folder import last_name
from pydoop_jobs.words import words

SUFFIX = ".txt_gn"
COMMAND = "Books"  # Its name among the jobs' commands.

pages = Blueprint("books", __name__)


@pages.get("/books")
def books() -> str:
    """Render the page that lists the uploaded books, and the lines that match a search."""
    keyed = [each for each in hdfs().children(hdfs().home) if each.path.endswith(SUFFIX)]
    found: dict[str, Any] = {}
    try:
        found["index"] = index = search.latest_index(hdfs())
        indexed = {entry.path for entry in index.manifest.inputs}
        found["lacking"] = [posixpath.basename(x.path) for x in keyed if x.path not in indexed]
        found |= _searched(search.Library(index), request.args.get("query", ""))
    except search.NeedsIndex as lack:
        cure = "press Index" if keyed else "upload a book, and then press Index"
        found["trouble"] = f"To search, {cure}: {lack.cause}."
    except UserError as failure:
        found["trouble"] = str(failure)
    return render_template("books.html", keyed=keyed, command=COMMAND, **found)


def _searched(library: search.Library, query: str) -> dict[str, Any]:
    if not query:
        return {}
    if not (wanted := words(query)):
        return {"trouble": f"“{query}” holds no word: type some letters."}
    locations = library.locations(wanted)
    is_phrase = "phrase" in request.args or query.strip()[0] + query.strip()[-1] in ('""', "“”")
    if is_phrase:
        lines = library.lines(locations)
        locations = [place for place, line in lines if search.holds_phrase(line, wanted)]
    shown = paged(locations, len(locations))
    books = {place: place.partition(":")[0] for place in shown["rows"]}
    titles = {book: library.title(book) for book in set(books.values())}
    rows = [
        (titles[books[place]], place, search.marked(line, wanted))
        for place, line in library.lines(shown["rows"])
    ]
    return shown | {"rows": rows, "is_phrase": is_phrase}


@pages.post("/books")
def key_books() -> dict[str, str]:
    """Receive uploaded books, and start the `upload` command that keys and stores them."""
    scratch = tempfile.TemporaryDirectory()
    names = []
    for sent in request.files.getlist("file"):
        sent.save(path := Path(scratch.name, last_name(sent.filename or "")))
        names.append(f"file:{path}")
    replacing = ["--overwrite"] if "replace" in request.form else []
    commands().start(COMMAND, ["-m", "pydoop_jobs", "upload", *names, *replacing], scratch)
    return {}


@pages.post("/books/index")
def make_index() -> dict[str, str]:
    """Start the `index` job on all the keyed books in the user's HDFS home folder."""
    task = ["submit", "--job=index", f"--input=hdfs:*{SUFFIX}"]
    commands().start(COMMAND, ["-m", "pydoop_jobs", *task])
    return {}


@pages.post("/books/remove")
def remove() -> ResponseReturnValue:
    """Delete the keyed book that the form names from HDFS, and return to the books' page."""
    commands().require_idle(COMMAND)
    book = last_name(request.form["book"].removesuffix(SUFFIX) + SUFFIX)
    hdfs().delete(posixpath.join(hdfs().home, book), to_trash=True)
    return redirect(url_for(".books"))
