"""Searches books by the result of the `index` job, reading only small parts of each."""

import itertools
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from hdfs_tools import containers, sources, text
from hdfs_tools.console import command, unsaid
from hdfs_tools.encodings import UTF8, WESTERN, Decoding
from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg import keying
from hdfs_tools.gutenberg.ids import location_order
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file
from pydoop_jobs.formats import keys, ordering
from pydoop_jobs.formats.parts import plain_lines
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.locations import SEPARATOR, merge_locations
from pydoop_jobs.readers.numbered import Span
from pydoop_jobs.results import history
from pydoop_jobs.words import words

TITLE = re.compile(r"\t(?:Title: *|The Project Gutenberg E(?:Book|text) of )(.+)", re.IGNORECASE)
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A book must not command the terminal.
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
HEAD = 8 << 10
FEW = 32


class NeedsIndex(UserError):
    """An error for a search with no index, or with an index whose books have since changed."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}: {cure}")
        self.cause = cause


def latest_index(hdfs: Hdfs) -> ResultFolder:
    """Return the newest result of `--job index` that still exists."""
    for run in history.runs(hdfs):
        if run.job == "index" and (result := run.result(hdfs)) and any(result.input_metadata()):
            return result
    raise NeedsIndex("there is no index yet", f"make one with `{command()} submit --job index`")


class Library:
    """Searches a word index, and fetches the matching lines from the books that were indexed."""

    def __init__(self, index: ResultFolder) -> None:
        self.index = index
        self.spans = defaultdict(list)
        for seen in map(lambda note: Span(*note), index.input_metadata()):
            self.spans[seen.book].append(seen)
        if not self.spans or not index.ordered_parts():
            raise UserError(f"{index.name} is not an index that one whole job made from books")
        self.files = {file.name: file for file in self._unchanged_inputs()}

    def _unchanged_inputs(self) -> Iterator[SourceFile]:
        hdfs, inputs = self.index.hdfs, self.index.manifest.inputs
        folders = {posixpath.dirname(entry.path) for entry in inputs if not entry.local}
        listed = {status.path: status for folder in folders for status in hdfs.children(folder)}
        for entry in inputs:
            try:
                path = entry.path
                now = (
                    sources.local_file(path)
                    if entry.local
                    else sources.hdfs_file(hdfs, listed[path])
                )
            except (UserError, KeyError):
                now = None
            if now is None or now.stamp != entry.stamp:
                raise NeedsIndex(
                    f"{entry.name} has {'changed' if now else 'gone'} since {self.index.name} "
                    "was made",
                    f"index them again, with `{command()} submit --job index --input BOOKS`",
                )
            yield SourceFile(entry.name, now.path, now.size, now.stamp, now.hdfs)

    def locations(self, query: list[str]) -> list[str]:
        """Return the `ID:line` of each line that holds all the words of a query, in order."""
        lists = sorted(map(self._locations_of, set(query)), key=len)
        found = lists[0].split(SEPARATOR) if lists[0] else []
        if found and not re.fullmatch(r"[^\s:,]+:\d+", found[0]):
            raise UserError(f"{self.index.name} is not an index: its values are not locations")
        for other in lists[1:]:
            common = set(found).intersection(other.split(SEPARATOR)) if found else set()
            found = [location for location in found if location in common]
        return found

    def _locations_of(self, word: str) -> str:
        wanted = word.encode()
        if UNSPACED.search(word):
            entries = (
                e.partition(b"\t") for part in self.index.files("part-") for e in plain_lines(part)
            )
            lists = [places.decode().rstrip("\n") for key, _, places in entries if wanted in key]
            return str(merge_locations(lists)) if lists else ""
        for order, part in self.index.ordered_parts():
            read = partial(self.index.hdfs.read, order.path)
            for line in plain_lines(
                part, *ordering.span_of(keys.encode(word), read, order.size).lines
            ):
                key, _, locations = line.partition(b"\t")
                if key == wanted:
                    return locations.decode().rstrip("\n")
                if key > wanted:
                    break
        return ""

    def lines(self, locations: list[str]) -> Iterator[tuple[str, str]]:
        """Yield each `ID:line` location with the text of that line, read from the books."""
        for book, group in itertools.groupby(locations, lambda place: place.partition(":")[0]):
            wanted = list(group)
            texts = self._texts(book, set(wanted))
            yield from ((location, texts[location]) for location in wanted)

    def _texts(self, book: str, wanted: set[str]) -> dict[str, str]:
        # The stretches that should hold the lines come first. The rest matter if keys are unsorted.
        stretches = sorted(self.spans[book], key=lambda seen: seen.first_line)
        numbers = {location_order(location)[1] for location in wanted}
        ends = [seen.first_line for seen in stretches[1:]] + [max(numbers) + 1]
        likely = {
            seen
            for seen, end in zip(stretches, ends, strict=True)
            if any(seen.first_line <= number < end for number in numbers)
        }
        texts: dict[str, str] = {}
        for seen in sorted(stretches, key=lambda seen: seen not in likely):
            for data in self._read(seen):
                texts |= _find_lines(data, wanted - texts.keys())
                if len(texts) == len(wanted):
                    return texts
        raise UserError(f"{self.index.name} lists {min(wanted - texts.keys())}, which no book has")

    def _read(self, seen: Span) -> Iterator[bytes]:
        file = self.files[seen.file]
        if seen.seekable:
            yield from self._keyed(seen, file.open(seen.start, seen.end), seen.first_line - 1)
            return
        for name, member in containers.members(file.name, file.open(), unsaid):
            if posixpath.normpath(name) == posixpath.normpath(seen.source):
                yield from self._keyed(seen, member, 0)

    def _keyed(self, seen: Span, stream: IO[bytes], lines_before: int) -> Iterator[bytes]:
        met = {each.encoding for each in self.spans[seen.book] if each.source == seen.source}
        settled = next(iter(met - {UTF8, ""}), UTF8)
        named = self.index.manifest.encoding
        # A line that `--skip-bad` kept aside is in no index.
        decoding = Decoding(named, warn=unsaid, reject=lambda bad: None, settled=settled)
        if not seen.encoding:
            stream = as_file(
                map(_as_format_1_read_it, text.narrowed(seen.source, stream, decoding))
            )
        for chunk in text.chunks(seen.source, stream, decoding):
            shifted = chunk._replace(line=chunk.line + lines_before)
            for passage in keying.passages(seen.source, [shifted], seen.book, keyed=seen.keyed):
                yield passage.data

    def title(self, book: str) -> str:
        """Return the title in a book's header, or else its ID."""
        first = min(self.spans[book], key=lambda seen: seen.first_line)
        data = next(self._read(first))
        key = f"{book}:".encode()
        start = 0 if data.startswith(key) else max(0, data.find(b"\n" + key))
        titles = TITLE.findall(data[start : start + HEAD].decode(errors="ignore"))
        return titles[-1].strip() if titles else f"Book {book}"


def _as_format_1_read_it(line: bytes) -> bytes:
    try:
        return line.decode().encode()
    except UnicodeDecodeError:
        return line.decode(WESTERN, errors="replace").encode()


def _find_lines(data: bytes, wanted: set[str]) -> dict[str, str]:
    if len(wanted) > FEW:
        lines = (line.partition("\t") for line in data.decode().split("\n"))
        return {key: line for key, _, line in lines if key in wanted}
    data, found = b"\n" + data, {}
    for location in wanted:
        if (start := data.find(key := f"\n{location}\t".encode())) >= 0:
            found[location] = data[start + len(key) : data.index(b"\n", start + 1)].decode()
    return found


def holds_phrase(line: str, phrase: list[str]) -> bool:
    """Return whether the words follow one another in the line."""
    before, after = ("" if UNSPACED.search(word) else " " for word in (phrase[0], phrase[-1]))
    return f"{before}{' '.join(phrase)}{after}" in f" {' '.join(words(line))} "


def marked(line: str, query: list[str]) -> list[str]:
    """Split a line into pieces for highlighting: those at odd indices are the query's words."""
    inner = "|".join(map(re.escape, filter(UNSPACED.search, query))) or "(?!)"
    places = [0]
    for token in re.finditer(r"(?:(?!--)[^\s—])+", line):
        whole = not set(words(token[0])).isdisjoint(query)
        for found in re.compile(".+" if whole else inner).finditer(line, *token.span()):
            places += found.span()
    return [line[start:end] for start, end in itertools.pairwise([*places, len(line)])]


def highlighted(line: str, query: list[str]) -> str:
    """Return the line with the query's words in colour, for a terminal."""
    pieces = enumerate(marked(line, query))
    return "".join(f"\033[1;31m{piece}\033[0m" if odd % 2 else piece for odd, piece in pieces)


def print_lines(library: Library, lines: Iterable[tuple[str, str]], query: list[str]) -> int:
    """Print search results, and return their number. A terminal also gets titles and colours."""
    decorate, printed = sys.stdout.isatty(), 0
    for book, group in itertools.groupby(lines, lambda line: line[0].partition(":")[0]):
        if decorate:
            print(f"\033[1m{CONTROLS.sub('', library.title(book))}\033[0m")
        for location, line in group:
            shown = highlighted(CONTROLS.sub("", line), query) if decorate else line
            sys.stdout.buffer.write(f"{location}\t{shown}\n".encode())
            printed += 1
        sys.stdout.buffer.flush()
    return printed
