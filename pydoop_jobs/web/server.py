"""Serves the workbench on loopback, to whoever knows its secret.

The secret is the start of every path. A cookie would not do: a browser sends one to every port of
127.0.0.1, where another account may listen, and also with requests that another site makes.
"""

import contextlib
import logging
import os
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from flask import Flask, Response, render_template, request, url_for
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.serving import make_server

from hdfs_tools.console import counted, say, size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import ace
from pydoop_jobs.web import books, browsing, common, editing, results
from pydoop_jobs.web.commands import Busy, Commands
from pydoop_jobs.web.folder import Changed, Folder

MAX_UPLOAD = 256 << 20
STATUSES: dict[type, int] = {Changed: 409, Busy: 423}  # The pages' scripts know these.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; connect-src 'self'; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _refusal(failure: Exception) -> tuple[Any, int]:
    message, status = str(failure), STATUSES.get(type(failure), 400)
    if isinstance(failure, RequestEntityTooLarge):
        message, status = (
            "an upload may be 256 MiB at most: put the file in the folder instead",
            413,
        )
    elif isinstance(failure, HTTPException):
        message, status = failure.description or failure.name, failure.code or 400
    elif isinstance(failure, OSError):
        message = f"{Path(failure.filename or 'cannot go on').name}: {failure.strerror}"
    if request.accept_mimetypes.best == "application/json":
        return {"error": message}, status
    return render_template("error.html", message=message), status


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


def _page_url(number: int) -> str:
    arguments: dict[str, Any] = {**request.args.to_dict(flat=False), "page": number}
    return url_for(request.endpoint or "", **arguments)


def application(folder: Folder, commands: Commands, secret: str) -> Callable[..., Iterable[bytes]]:
    """Return the pages as a WSGI application, which answers only under the secret's path."""
    app = Flask(__package__)
    app.config.update(FOLDER=folder, COMMANDS=commands, MAX_CONTENT_LENGTH=MAX_UPLOAD)
    app.jinja_env.filters.update(size=size_in_words, when=common.when, counted=counted)
    app.jinja_env.globals.update(page_url=_page_url, max_upload=MAX_UPLOAD, moves=folder.moves)
    app.after_request(_with_headers)
    app.teardown_request(common.disconnect)
    for kind in (UserError, HTTPException, OSError):
        app.register_error_handler(kind, _refusal)
    for pages in (editing.pages, results.pages, browsing.pages, books.pages):
        app.register_blueprint(pages)

    def behind_secret(environ: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        given, _, rest = environ["PATH_INFO"][1:].partition("/")
        if not secrets.compare_digest(given.encode(), secret.encode()):
            message = "Open the whole address that `web` printed in its terminal.\n"
            return Response(message, 403, HEADERS, mimetype="text/plain")(environ, respond)
        return app({**environ, "SCRIPT_NAME": f"/{secret}", "PATH_INFO": f"/{rest}"}, respond)

    return behind_secret


def serve(root: Path, port: int, opens_browser: bool) -> None:
    """Run the workbench until Ctrl-C."""
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # Its lines would hold the secret.
    ace.build().ensure()
    secret = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise UserError(f"--port {port} is taken or not allowed: leave it out for any") from None
    with (
        listener,
        contextlib.closing(Commands(root)) as commands,
        tempfile.NamedTemporaryFile("w", suffix=".html") as doorway,
    ):
        app = application(Folder(root), commands, secret)
        server = make_server("127.0.0.1", 0, app, threaded=True, fd=listener.fileno())
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{secret}/"
        say(f"The workbench is at {address}\nCtrl-C stops it.")
        if opens_browser and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            # Others can read a browser's command line, but not this file.
            print(
                f'<meta http-equiv="refresh" content="0; url={address}">', file=doorway, flush=True
            )
            uri = Path(doorway.name).as_uri()
            threading.Thread(target=webbrowser.open, args=[uri], daemon=True).start()
        server.serve_forever()
