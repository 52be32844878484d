"""Files that Hadoop's codecs wrote. Hadoop knows them by suffix, and three have no other mark."""

import bz2
import gzip
import os
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from hdfs_tools.streams import as_file

PIECE = 1 << 20
PACKAGE = "org.apache.hadoop.io.compress"
DEFAULT = f"{PACKAGE}.DefaultCodec"
# Each codec's class, and what Parquet calls the nearest of its own.
IN_PARQUET = {
    DEFAULT: "gzip",
    f"{PACKAGE}.DeflateCodec": "gzip",
    f"{PACKAGE}.GzipCodec": "gzip",
    f"{PACKAGE}.BZip2Codec": None,
    f"{PACKAGE}.SnappyCodec": "snappy",
    f"{PACKAGE}.Lz4Codec": "lz4",
    f"{PACKAGE}.ZStandardCodec": "zstd",
}
# Hadoop cuts a large write into chunks that leave room for the codec's worst case in 256 KiB.
CHUNK_SIZES = {"snappy": 262144 - (262144 // 6 + 32), "lz4_raw": 262144 - (262144 // 255 + 16)}
UNMARKED = (".deflate", ".snappy", ".lz4")


def through_arrow(codec: str, stream: IO[bytes]) -> Any:
    """A stream of what Arrow's codec of that name unpacks."""
    import pyarrow

    return pyarrow.CompressedInputStream(stream, codec)


def _inflated(stream: IO[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while data := inflater.unused_data or inflater.unconsumed_tail or stream.read(PIECE):
        inflater = zlib.decompressobj() if inflater.eof else inflater  # Files may be joined.
        yield inflater.decompress(data, PIECE)
    yield inflater.flush()
    if not inflater.eof:
        raise EOFError("its data stops short")


def _blocks(codec: str, stream: IO[bytes]) -> Iterator[bytes]:
    """A block is its plain size, and then compressed chunks, each after its own size."""
    import pyarrow

    while header := stream.read(4):
        left = int.from_bytes(header)
        while left > 0:
            if not (chunk := stream.read(min(int.from_bytes(stream.read(4)), 64 * PIECE))):
                raise EOFError("its data stops short")
            size = min(left, CHUNK_SIZES[codec])
            yield pyarrow.decompress(chunk, size, codec, asbytes=True)
            left -= size


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".zst": partial(through_arrow, "zstd"),
    ".deflate": lambda stream: as_file(_inflated(stream)),
    ".snappy": lambda stream: as_file(_blocks("snappy", stream)),
    ".lz4": lambda stream: as_file(_blocks("lz4_raw", stream)),
}


def is_compressed(name: str) -> bool:
    return name.endswith(tuple(DECOMPRESSORS))


def decompressed(name: str, stream: IO[bytes]) -> IO[bytes]:
    """The plain bytes of a file with that name."""
    return DECOMPRESSORS[os.path.splitext(name)[1]](stream) if is_compressed(name) else stream
