"""Makes readable files from iterators of bytes, and from functions that read ranges."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.pieces = iter(pieces)
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self.rest:
            piece = next(self.pieces, None)
            if piece is None:
                return 0
            self.rest = memoryview(piece)
        size = min(len(target), len(self.rest))
        target[:size] = self.rest[:size]
        self.rest = self.rest[size:]
        return size


def as_file(pieces: Iterable[bytes]) -> io.BufferedReader:
    """Return a file that reads the pieces one after the other, as they are needed."""
    return io.BufferedReader(_Pieces(pieces), 1 << 16)


def peeked(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """Return a stream's first bytes, and a stream that still has all of its bytes."""
    if isinstance(stream, io.BufferedReader) and len(head := stream.peek(size)) >= size:
        return head[:size], stream  # So the rest need not be copied once more.
    head = stream.read(size)
    return head, as_file(itertools.chain([head], iter(lambda: stream.read(1 << 20), b"")))


class Ranges(io.RawIOBase):
    """A seekable file for Arrow, which gets its bytes by calling `read(start, end)`."""

    def __init__(self, size: int, read: Callable[[int, int], bytes]) -> None:
        self.size, self._read, self.position = size, read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = (
            offset + {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        )
        return self.position

    def read(self, size: int = -1) -> bytes:
        data = self._read(self.position, self.size if size < 0 else self.position + size)
        self.position += len(data)
        return data


def stretch_of(stream: IO[bytes], start: int, end: int | None) -> io.BufferedReader:
    """Return the bytes between two offsets of a stream that cannot seek."""

    def pieces() -> Iterator[bytes]:
        place = 0
        while (end is None or place < end) and (piece := stream.read(1 << 18)):
            yield piece[max(0, start - place) : None if end is None else end - place]
            place += len(piece)

    return as_file(pieces())
