"""Decompresses files that Hadoop's codecs wrote, which are known by their suffixes."""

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
# The Java class of each of Hadoop's codecs, with the nearest codec that Parquet has.
IN_PARQUET = {
    DEFAULT: "gzip",
    f"{PACKAGE}.DeflateCodec": "gzip",
    f"{PACKAGE}.GzipCodec": "gzip",
    f"{PACKAGE}.BZip2Codec": None,
    f"{PACKAGE}.SnappyCodec": "snappy",
    f"{PACKAGE}.Lz4Codec": "lz4",
    f"{PACKAGE}.ZStandardCodec": "zstd",
}
LZ4_BEST_RATIO = 255
# Files with these suffixes start with no magic number, so only the name shows the codec.
UNMARKED = (".deflate", ".snappy", ".lz4")


def through_arrow(codec: str, stream: IO[bytes]) -> Any:
    """Return a stream that decompresses another with one of Arrow's codecs, such as `zstd`."""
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
    """Yield the decompressed chunks of a file in Hadoop's block format for Snappy or LZ4.

    A block is its plain size, and then its compressed chunks, each after its size.
    """
    while header := stream.read(4):
        left = int.from_bytes(header)
        while left > 0:
            if not (chunk := stream.read(min(int.from_bytes(stream.read(4)), 64 * PIECE))):
                raise EOFError("its data stops short")
            yield (plain := _unpacked(codec, chunk, left))
            left -= len(plain)


def _unpacked(codec: str, chunk: bytes, most: int) -> bytes:
    """Decompress one Snappy or LZ4 chunk, whose plain size is at most `most` bytes."""
    import cramjam

    try:
        if codec == "snappy":
            return bytes(cramjam.snappy.decompress_raw(chunk))
        room = bytearray(min(most, LZ4_BEST_RATIO * len(chunk)))
        return bytes(room[: cramjam.lz4.decompress_block_into(chunk, room, len(room))])
    except cramjam.DecompressionError as failure:
        raise OSError(str(failure)) from None


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".zst": partial(through_arrow, "zstd"),
    ".deflate": lambda stream: as_file(_inflated(stream)),
    ".snappy": lambda stream: as_file(_blocks("snappy", stream)),
    ".lz4": lambda stream: as_file(_blocks("lz4", stream)),
}


def is_compressed(name: str) -> bool:
    return name.endswith(tuple(DECOMPRESSORS))


def decompressed(name: str, stream: IO[bytes]) -> IO[bytes]:
    """Return a stream of a file's plain bytes, decompressed as its name's suffix says."""
    return DECOMPRESSORS[os.path.splitext(name)[1]](stream) if is_compressed(name) else stream
