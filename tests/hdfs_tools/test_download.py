"""Against a local HTTP server that is laid out as a mirror is."""

import http.server
import threading

import pytest

from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg import download


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    pages = {
        "/robots.txt": [(200, b"User-agent: *\nDisallow: /0/\nDisallow: /cache/epub/5/\n")],
        "/2/7/0/2701/2701-0.txt": [(503, b""), (200, b"Call me\n")],
        "/1/3/4/1342/1342.txt": [(200, b"It is a truth\n")],
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            replies = pages.get(self.path, [(404, b"")])
            status, body = replies.pop(0) if len(replies) > 1 else replies[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.pauses = [], []
        monkeypatch.setattr(download.time, "sleep", server.pauses.append)
        monkeypatch.setenv("PYDOOP_JOBS_CACHE", str(tmp_path / "cache"))
        server.get = lambda *names, to=tmp_path: download.download_books(
            list(names), str(to), None, f"http://127.0.0.1:{server.server_port}", False, None, None
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.unit
def test_retries_pauses_and_the_cache(mirror, tmp_path):
    assert mirror.get("2701", "1342")
    assert (tmp_path / "2701.txt").read_text() == "Call me\n"
    assert (tmp_path / "1342.txt").read_text() == "It is a truth\n"
    assert sum(pause > 0 for pause in mirror.pauses) >= 3
    mirror.requests.clear()
    assert mirror.get("2701", to=tmp_path / "elsewhere")
    assert mirror.requests == []


@pytest.mark.unit
def test_robots_missing_books_and_the_users_files(mirror, tmp_path, capsys):
    (tmp_path / "1342.txt").write_text("my notes")
    assert not mirror.get("5", "99", "1342", "2701")
    messages = capsys.readouterr().err
    assert "book 5: the robots.txt" in messages
    assert "has no plain text of it" in messages
    assert "1342.txt exists and differs" in messages
    assert not any("/5" in path for path in mirror.requests)
    assert (tmp_path / "1342.txt").read_text() == "my notes"
    assert (tmp_path / "2701.txt").exists()


@pytest.mark.unit
def test_https_goes_through_the_proxy(monkeypatch):
    heard = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            heard.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:a%40b@127.0.0.1:{proxy.server_port}")
        monkeypatch.setattr(download, "RETRIES", False)
        with pytest.raises(UserError, match="403"):
            download.Mirror("https://mirror.invalid").book(1)
        proxy.shutdown()
    assert heard == [("mirror.invalid:443", "Basic bWU6YUBi")]
