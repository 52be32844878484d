"""Opens compressed files, archives and workbooks, and gives the plain files inside them."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time
from functools import partial
from typing import IO, Any, NamedTuple

from hdfs_tools import codecs
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import is_bookkeeping, is_hidden
from hdfs_tools.streams import as_file

MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY|\x17rE8P))|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)"
    rb"|(?P<tar>.{257}ustar(?:\0|  \0))|(?P<office>\xd0\xcf\x11\xe0)",
    re.DOTALL,
)


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zstd": partial(codecs.through_arrow, "zstd"),
    "lz4": partial(codecs.through_arrow, "lz4"),
}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
WORKBOOK = re.compile(r"\.(xls[xmb]?|ods)$", re.IGNORECASE)
ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.\w+)?)$", re.IGNORECASE)
NO_MEMBER = re.compile("(?!)")
MAX_DEPTH = 4
SHEET_HEAD = 64 << 10
PIECE = 1 << 20

Member = tuple[str, IO[bytes]]


class Workbook(NamedTuple):
    """The facts about a whole spreadsheet file that the reader of one of its sheets needs."""

    heads: Mapping[str, bytes]  # The first lines of each visible sheet, by its title.
    has_fractions: bool  # Whether the sheet stores a number that is written with a decimal point.


class Sheet(io.BytesIO):
    """One sheet of a spreadsheet file, converted to CSV in memory."""

    workbook: Workbook


def members(
    name: str,
    stream: IO[bytes],
    warn: Callable[[str], None],
    unwanted: re.Pattern[str] = NO_MEMBER,
    depth: int = 0,
) -> Iterator[Member]:
    """Yield the name and the plain bytes of a file, or of each file in an archive.

    Read each one before asking for the next.
    """
    head = stream.read(512)
    stream = as_file(itertools.chain([head], _pieces(name, stream)))
    kind = magic.lastgroup if (magic := MAGIC.match(head)) else None
    if kind is None and head and not depth and name.endswith(codecs.UNMARKED):
        plain = as_file(_pieces(name, codecs.decompressed(name, stream)))
        yield from members(name, plain, warn, unwanted, depth + 1)
    elif kind is None:
        yield name, stream
    elif depth == MAX_DEPTH:
        raise BadInput(name, 0, f"archives are nested more than {MAX_DEPTH} deep")
    elif kind in DECOMPRESSORS:
        plain = as_file(_pieces(name, DECOMPRESSORS[kind](stream)))
        yield from members(name, plain, warn, unwanted, depth + 1)
    elif WORKBOOK.search(name):
        yield from _sheets(name, stream, warn)
    elif kind == "office" or head[30:38] == b"mimetype" or b"[Content_Types].xml" in head:
        raise BadInput(name, 0, "this is an EPUB or an office document, not text")
    else:
        found = False
        for inner, file in (_zip if kind == "zip" else _tar)(name, stream):
            path = f"{name}/{inner.removeprefix('./')}"
            parts = [part for part in inner.split("/") if part not in (".", "..")]
            if any(map(is_hidden, parts)):
                if not any(map(is_bookkeeping, parts)):
                    warn(f"Left out {path}: its name starts with . or _")
            elif unwanted.search(inner):
                warn(f"Left out {path}: this job does not read that kind of file")
            else:
                found = True
                yield from members(path, as_file(_pieces(path, file)), warn, unwanted, depth + 1)
        if not found:
            raise BadInput(name, 0, "this archive holds no file of the kind that is needed")


@contextmanager
def _undamaged(name: str, *also: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = DAMAGE + also
    try:
        yield
    except damage as failure:
        raise BadInput(name, 0, f"the file is damaged or cut short ({failure})") from None


def _pieces(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    with _undamaged(name):
        while piece := stream.read(PIECE):
            yield piece


@contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(16 * PIECE) as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def _zip(name: str, stream: IO[bytes]) -> Iterator[Member]:
    # A password or an unknown method is a RuntimeError.
    with _undamaged(name, RuntimeError), _seekable(stream) as file, zipfile.ZipFile(file) as zipped:
        for entry in zipped.infolist():
            if not entry.is_dir():
                yield entry.filename, zipped.open(entry)


def _tar(name: str, stream: IO[bytes]) -> Iterator[Member]:
    with _undamaged(name), tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            if (entry.islnk() or entry.issym()) and not is_hidden(entry.name):
                cause = "this is a link, which is not followed: unpack the archive"
                raise BadInput(f"{name}/{entry.name}", 0, cause)
            if entry.isfile() and (file := archive.extractfile(entry)):
                yield entry.name, file


def _sheets(name: str, stream: IO[bytes], warn: Callable[[str], None]) -> Iterator[Member]:
    """Yield each visible sheet of a workbook as CSV."""
    import python_calamine

    texts, has_fractions = {}, {}
    with _undamaged(name, python_calamine.CalamineError), _seekable(stream) as file:
        workbook = python_calamine.load_workbook(file)
        for sheet in workbook.sheets_metadata:
            if sheet.visible != python_calamine.SheetVisibleEnum.Visible:
                warn(f"Left out {name}/{sheet.name}: the sheet is hidden")
                continue
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False)
            timed = {at for row in rows for at, cell in enumerate(row) if type(cell) is datetime}
            csv.writer(text := io.StringIO()).writerows(
                [_as_typed(cell, at in timed) for at, cell in enumerate(row)] for row in rows
            )
            has_fractions[sheet.name] = any(
                isinstance(cell, float) and cell % 1 for row in rows for cell in row
            )
            texts[sheet.name] = text.getvalue().encode()
    heads = {
        title: data[: data.find(b"\n", SHEET_HEAD) + 1 or None] for title, data in texts.items()
    }
    for title, data in texts.items():
        member = Sheet(data)
        member.workbook = Workbook(heads, has_fractions[title])
        yield f"{name}/{title}", member


def _as_typed(cell: Any, among_times: bool) -> Any:
    """Return a spreadsheet cell's value as its author typed it, such as 3 and not 3.0.

    A workbook holds no integers, and stores midnight as it does a bare date. `among_times` says
    that other cells of the column have a time of day.
    """
    if among_times and type(cell) is date:
        return datetime.combine(cell, time())
    return int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell
