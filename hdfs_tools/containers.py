"""The plain files inside compressed files, archives and workbooks."""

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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from hdfs_tools.errors import BadInput
from hdfs_tools.sources import is_hidden
from hdfs_tools.streams import as_file

MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY)|(?P<xz>\xfd7zXZ)|(?P<zip>PK\x03\x04)"
    rb"|(?P<tar>.{257}ustar(?:\0|  \0))|(?P<office>\xd0\xcf\x11\xe0)",
    re.DOTALL,
)
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
WORKBOOK = re.compile(r"\.(xls[xmb]?|ods)$", re.IGNORECASE)
ANY_MEMBER = re.compile("")
MAX_DEPTH = 4
PIECE = 1 << 20

Member = tuple[str, IO[bytes]]


def members(
    name: str, stream: IO[bytes], wanted: re.Pattern[str] = ANY_MEMBER, depth: int = 0
) -> Iterator[Member]:
    """The file itself, or those in it whose names are `wanted`. Read each before the next."""
    head = stream.read(512)
    stream = as_file(itertools.chain([head], _pieces(name, stream)))
    kind = magic.lastgroup if (magic := MAGIC.match(head)) else None
    if kind is None:
        yield name, stream
    elif depth == MAX_DEPTH:
        raise BadInput(name, 0, f"archives are nested more than {MAX_DEPTH} deep")
    elif kind in DECOMPRESSORS:
        plain = as_file(_pieces(name, DECOMPRESSORS[kind](stream)))
        yield from members(name, plain, wanted, depth + 1)
    elif WORKBOOK.search(name):
        yield from _sheets(name, stream)
    elif kind == "office" or head[30:38] == b"mimetype" or b"[Content_Types].xml" in head:
        raise BadInput(name, 0, "this is an EPUB or an office document, not text")
    else:
        found = False
        for inner, file in (_zip if kind == "zip" else _tar)(name, stream):
            if wanted.search(inner) and not is_hidden(inner):
                found = True
                path = f"{name}/{inner}"
                yield from members(path, as_file(_pieces(path, file)), wanted, depth + 1)
        if not found:
            raise BadInput(name, 0, "this archive holds no text file of the kind that is needed")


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
            if entry.isfile() and (file := archive.extractfile(entry)):
                yield entry.name, file


def _sheets(name: str, stream: IO[bytes]) -> Iterator[Member]:
    """Each sheet as CSV."""
    import python_calamine

    with _undamaged(name, python_calamine.CalamineError), _seekable(stream) as file:
        workbook = python_calamine.load_workbook(file)
        for title in workbook.sheet_names:
            text = io.StringIO()
            csv.writer(text).writerows(
                [int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell for cell in row]
                for row in workbook.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
            )
            yield f"{name}/{title}", io.BytesIO(text.getvalue().encode())
