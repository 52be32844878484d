"""Downloads books from a Project Gutenberg mirror. The main site blocks programs."""

import hashlib
import os
import posixpath
import re
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass
from urllib.robotparser import RobotFileParser

import urllib3

from hdfs_tools import sources
from hdfs_tools.console import say
from hdfs_tools.engines import connect
from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg.destinations import Destination, HdfsDestination, LocalDestination
from hdfs_tools.gutenberg.library import lab_path
from hdfs_tools.places import whole_file, writable_cache_dir
from hdfs_tools.sources import SourceFile
from hdfs_tools.toolchain.builds import fingerprint

DEFAULT_MIRROR = "https://gutenberg.pglaf.org"
AGENT = "pydoop-jobs"
PAUSE_SECONDS = 2.0  # What Project Gutenberg asks of robots.
RETRIES = urllib3.Retry(
    3, redirect=5, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504], retry_after_max=60
)


def _pool(url: str) -> urllib3.PoolManager:
    """Return an HTTP connection pool for a URL, through the user's proxy if one applies."""
    parts = urlsplit(url)
    if not (named := getproxies().get(parts.scheme)) or proxy_bypass(parts.netloc):
        return urllib3.PoolManager()
    proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
    login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login)


class Mirror:
    """A Project Gutenberg mirror, from which books are fetched politely."""

    def __init__(self, url: str | None) -> None:
        url = url or os.environ.get("PYDOOP_JOBS_MIRROR") or DEFAULT_MIRROR
        self.url = url.rstrip("/") + "/"
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https"):
            raise UserError(f"the mirror {url!r} is not an http or https address")
        if parts.hostname in ("gutenberg.org", "www.gutenberg.org"):
            raise UserError("Project Gutenberg's main site forbids robots: name one of its mirrors")
        self.cache = writable_cache_dir() / "books" / fingerprint(self.url)
        self.pause = PAUSE_SECONDS
        self.next_request = 0.0

    def book(self, number: int) -> Path:
        """Return the path of a book's text in the cache, and download it first if need be."""
        cached = self.cache / f"{number}.txt"
        if not cached.exists():
            body = self._fetch(number)
            self.cache.mkdir(parents=True, exist_ok=True)
            with whole_file(cached) as file:
                file.write(body)
        return cached

    def _fetch(self, number: int) -> bytes:
        folder = "/".join([*(str(number)[:-1] or "0"), str(number)])
        paths = [f"{folder}/{number}{edition}.txt" for edition in ("-0", "-8", "")]
        urls = [self.url + path for path in [*paths, f"cache/epub/{number}/pg{number}.txt"]]
        allowed = [url for url in urls if self.robots.can_fetch(AGENT, url)]
        if not allowed:
            raise UserError(f"book {number}: the robots.txt of {self.url} forbids it")
        for url in allowed:
            time.sleep(max(0, self.next_request - time.monotonic()))
            body = self._get(url)
            self.next_request = time.monotonic() + self.pause
            if body and not body[:200].lstrip().lower().startswith((b"<!doctype", b"<html")):
                return body
        raise UserError(f"book {number}: {self.url} has no plain text of it")

    @cached_property
    def robots(self) -> RobotFileParser:
        """Return the rules in the mirror's robots.txt, and adopt the delay that it asks for."""
        rules = RobotFileParser()
        text = self._get(urljoin(self.url, "/robots.txt")) or b""
        rules.parse(text.decode(errors="replace").splitlines())
        self.pause = max(self.pause, float(rules.crawl_delay(AGENT) or 0))
        return rules

    def _get(self, url: str) -> bytes | None:
        try:
            reply = _pool(url).request(
                "GET", url, headers={"User-Agent": AGENT}, retries=RETRIES, timeout=30
            )
        except urllib3.exceptions.HTTPError as failure:
            raise UserError(f"cannot get {url}: {getattr(failure, 'reason', failure)}") from None
        if reply.status not in (200, 404, 410):
            raise UserError(f"cannot get {url}: {reply.status} {reply.reason}")
        return reply.data if reply.status == 200 else None


def download_books(
    names: list[str],
    folder: str,
    file: str | None,
    mirror_url: str | None,
    overwrite: bool,
    library: str | None,
    engine: str | None,
) -> bool:
    """Download some books, and return whether all arrived. A failure does not stop the rest."""
    for name in names:
        if not re.fullmatch("[0-9]{1,9}", name) and not lab_path(name, library):
            raise UserError(f"{name!r} is neither a book's number nor a name like group8/2701")
    mirror, complete = Mirror(mirror_url), True
    with ExitStack() as stack:
        needs_hdfs = any(lab_path(name, library) for name in names)
        hdfs = stack.enter_context(connect(engine)).hdfs if needs_hdfs else None
        for name in names:
            number = name.rpartition("/")[2].removesuffix(".txt")
            try:
                book = sources.local_file(file or str(mirror.book(int(number))))
                path = lab_path(name, library)
                destination = (
                    HdfsDestination(hdfs, posixpath.dirname(path))
                    if hdfs and path
                    else LocalDestination(folder)
                )
                _store(book, destination, f"{number}.txt", overwrite)
                say(f"{name}: {destination.name}/{number}.txt")
            except UserError as mistake:
                say(f"error: {mistake}")
                complete = False
    return complete


def _store(book: SourceFile, destination: Destination, name: str, overwrite: bool) -> None:
    present = destination.find(name)
    if present and _digest(present) == _digest(book):
        return
    if present and not overwrite:
        raise UserError(f"{present.name} exists and differs; --overwrite replaces it")
    with destination.draft(name, book.pieces()) as put_in_place:
        put_in_place(present is not None)


def _digest(file: SourceFile) -> bytes:
    return hashlib.file_digest(file.open(), "sha256").digest()
