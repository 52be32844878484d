"""What the benchmark runs on, made from a folder of books and the generators."""

import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from hdfs_tools import sources, text
from hdfs_tools.console import say, unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.gutenberg.keying import add_keys, has_key
from hdfs_tools.hdfs import WRITERS, Hdfs
from pydoop_jobs.analyses import generating

CORPUS = 190 << 20
RECORDS = 200 * 10**6
SMALL_BOOKS, FILMS, PAGES = 5000, 60_000, 10_000
TWO_LINES = b"500:1\tIt was the best of times,\n500:2\tit was the worst of times.\n"
CYRILLIC = {ord("a") + place: ord("а") + place for place in range(26)}
LONG_WORD = re.compile(rb"\b[a-z]{7,}")


class Inputs:
    """Each method gives an HDFS folder, which is written when first asked for."""

    def __init__(self, hdfs: Hdfs, books: Path) -> None:
        self.hdfs, self.books = hdfs, books

    @cached_property
    def texts(self) -> list[bytes]:
        """Return each book as UTF-8 with LF."""
        files = sources.find(f"file:{self.books}", None)
        read = (text.chunks(file.name, file.open(), Decoding(warn=unsaid)) for file in files)
        return [b"".join(chunk.data for chunk in chunks) for chunks in read]

    def _stored(self, name: str, files: Iterable[Iterable[bytes]], pattern: str = "{}.txt") -> str:
        folder = self.hdfs.absolute(name)
        if not self.hdfs.status(folder):
            say(f"Writing the input {name}")
            with ThreadPoolExecutor(WRITERS) as pool:
                paths = (f"{folder}/{pattern.format(number)}" for number in itertools.count(1))
                list(pool.map(self.hdfs.write, paths, files))
        return name

    def _keyed(self, texts: Iterable[bytes], size: int, first_id: int) -> Iterator[bytes]:
        for book, data in enumerate(texts, first_id):
            keyed = add_keys(str(book), text.Chunk(data, 1, 0, 0))
            if len(keyed) >= size:
                yield keyed[: keyed.rfind(b"\n", 0, size) + 1]
                return
            size -= len(keyed)
            yield keyed

    def corpus(self, times: int = 1) -> str:
        """Return an HDFS folder of the books, repeated under new IDs, in files of 95 MiB."""
        firsts = range(1000, 1000 + 2000 * times, 1000)
        files = (self._keyed(itertools.cycle(self.texts), CORPUS // 2, first) for first in firsts)
        return self._stored(f"books-x{times}", files)

    def some_books(self, mebibytes: int, *, in_cyrillic: bool = False) -> str:
        """Return an HDFS folder with some MiB of the books in two files, perhaps in Cyrillic."""
        texts = self.texts
        if in_cyrillic:
            texts = [data.decode().translate(CYRILLIC).encode() for data in texts]
        size = mebibytes << 19
        files = (self._keyed(itertools.cycle(texts), size, first) for first in (1000, 2000))
        return self._stored(f"{'cyrillic' if in_cyrillic else 'books'}-{mebibytes}", files)

    def lines(self, make: Callable[[random.Random, int], str], count: int, header: str = "") -> str:
        """Return an HDFS folder of two files, whose lines come from a function in `records.py`."""

        def blocks(first: int) -> Iterator[bytes]:
            chance = random.Random(first)
            yield header.encode()
            for start in range(first, first + count // 2, 10_000):
                numbers = range(start, start + 10_000)
                yield "".join(f"{make(chance, number)}\n" for number in numbers).encode()

        return self._stored(f"{make.__name__}-{count}", map(blocks, (0, count // 2)))

    def repeated(self, name: str, times: int, files: int, header: str = "") -> str:
        """Return a folder with the lines of another, repeated, in one file or in several."""
        stored = sources.find(f"hdfs:{name}", self.hdfs)
        lines = b"".join(b"".join(file.pieces(len(header))) for file in stored)
        size = len(lines) * times

        def share(number: int) -> Iterator[bytes]:
            """Yield one file's lines, which go on where those of the file before it end."""
            yield header.encode()
            start, end = (line_start(size * each // files) for each in (number, number + 1))
            while start < end:
                yield (some := lines[start % len(lines) :][: end - start])
                start += len(some)

        def line_start(offset: int) -> int:
            within = offset % len(lines)
            return offset - within + lines.rfind(b"\n", 0, within) + 1

        contents = map(share, range(files))
        # A file that starts in the middle of a keyed book is known as one only by its name. The
        # zeros keep the files in the order of their lines, on which the plain index relies.
        pattern = "{:03}.txt_gn" if has_key(lines) else "{:03}.txt"
        return self._stored(f"{name}-x{times}-in-{files}", contents, pattern)

    def wide_vocabulary(self) -> str:
        """Return an HDFS folder of the books, with two random letters after each long word."""
        endings = [bytes(pair) for pair in itertools.product(range(97, 123), repeat=2)]

        def respelled(seed: int) -> Iterator[bytes]:
            choose = random.Random(seed).choice
            for data in itertools.cycle(self.texts):
                yield LONG_WORD.sub(lambda word: word[0] + choose(endings), data)

        files = (self._keyed(respelled(first), CORPUS // 2, first) for first in (1000, 2000))
        return self._stored("wide-vocabulary", files)

    def small_books(self) -> tuple[str, str]:
        """Return two HDFS folders with the same text, one in 5,000 files and one in two."""
        whole, size = b"".join(self.texts), CORPUS // SMALL_BOOKS
        starts = (
            whole.find(b"\n", n * size % (len(whole) - 2 * size)) + 1 for n in itertools.count()
        )
        books = [
            list(self._keyed([whole[start : start + 2 * size]], size, book))
            for book, start in zip(range(1, SMALL_BOOKS + 1), starts, strict=False)
        ]
        halves = books[: SMALL_BOOKS // 2], books[SMALL_BOOKS // 2 :]
        joined = map(itertools.chain.from_iterable, halves)
        return self._stored("small-books", books), self._stored("small-books-joined", joined)

    def raw_books(self, count: int) -> str:
        """Return an HDFS folder of that many books without keys."""
        books = itertools.islice(itertools.cycle(self.texts), count)
        return self._stored(f"raw-{count}", ([data] for data in books))

    def two_lines(self) -> str:
        """Return an HDFS folder with one tiny file, on which only the start-up is timed."""
        return self._stored("two-lines", [[TWO_LINES]])

    def records(self, job: str, times: int = 1) -> str:
        """Return an HDFS folder of generated input for an analysis, in files of 100 MB."""
        name = f"{job}-x{times}"
        for seed in range(0 if self.hdfs.status(self.hdfs.absolute(name)) else 2 * times):
            say(f"Writing the input {name}, file {seed + 1} of {2 * times}")
            path = self.hdfs.absolute(f"{name}/{seed}.txt")
            self.hdfs.write(path, generating.generate(job, RECORDS // 2, seed))
        return name

    def ratings(self, times: int = 1) -> str:
        """Return film ratings like MovieLens's: 60,000 films, of which a few get most ratings."""

        def rows(seed: int) -> Iterator[bytes]:
            uniform, size = random.Random(seed).random, 0
            yield b"userId,movieId,rating,timestamp\n"
            while size < RECORDS // 2:
                fields = (
                    (
                        size >> 12,
                        FILMS * uniform() ** 3,
                        (1 + int(10 * uniform())) / 2,
                        9e8 + 8e8 * uniform(),
                    )
                    for _ in range(10_000)
                )
                yield (block := b"".join(b"%d,%d,%.1f,%d\n" % row for row in fields))
                size += len(block)

        titles = b"".join(b"%d,Film %d (%d)\n" % (n, n, 1920 + n % 100) for n in range(FILMS))
        self._stored(f"films-x{times}/movies", [[b"movieId,title\n" + titles]])
        self._stored(f"films-x{times}/ratings", map(rows, range(2 * times)))
        return f"films-x{times}"

    def orders_table(self, times: int = 1) -> str:
        """Return two Parquet files, with four million orders in all from a thousand shops."""
        import numpy as np
        import pyarrow as pa
        import pyarrow.parquet as pq

        def file(seed: int) -> Iterator[bytes]:
            chance, rows = np.random.default_rng(seed), 2_000_000
            products = pa.array([f"product {number}" for number in range(50_000)])
            columns = {
                "id": np.arange(seed * rows, (seed + 1) * rows),
                "product": products.take(chance.integers(len(products), size=rows)),
                "units": chance.integers(-1, 9, rows),
                "price": chance.integers(1, 10_000, rows) / 100,
                "shop": chance.integers(1000, size=rows),
            }
            pq.write_table(pa.table(columns), sink := pa.BufferOutputStream(), 1 << 17)
            yield sink.getvalue().to_pybytes()

        return self._stored(f"orders-x{times}", map(file, range(2 * times)))

    def links(self) -> str:
        """Return an HDFS folder of 100,000 links, in which every page has one in and one out."""
        uniform = random.Random(1).random
        ring = [(page, (page + 1) % PAGES) for page in range(PAGES)]
        others = [(PAGES * uniform(), PAGES * uniform() ** 2) for _ in range(100_000 - PAGES)]
        return self._stored(
            "links", [[b"page,target\n" + b"".join(b"%d,%d\n" % edge for edge in ring + others)]]
        )

    def on_disk(self, name: str, folder: Path) -> str:
        """Copy an input out of HDFS, for a peer that cannot read it there."""
        (folder / f"{name}-copy").mkdir(exist_ok=True)
        for number, file in enumerate(sources.find(f"hdfs:{name}", self.hdfs)):
            with (folder / f"{name}-copy/{number}.txt").open("wb") as out:
                out.writelines(file.pieces())
        return f"{name}-copy"
