"""What the benchmark runs on, made from a folder of books and the generators."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from hdfs_tools import sources, text
from hdfs_tools.console import say, unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.gutenberg.keying import add_keys
from hdfs_tools.hdfs import WRITERS, Hdfs
from pydoop_jobs.analyses import generating

CORPUS = 190 << 20
RECORDS = 200 * 10**6
SMALL_BOOKS = 5000
TWO_LINES = b"500:1\tIt was the best of times,\n500:2\tit was the worst of times.\n"
LONG_WORD = re.compile(rb"\b[a-z]{7,}")


class Inputs:
    """Each method gives an HDFS folder, which is written when first asked for."""

    def __init__(self, hdfs: Hdfs, books: Path) -> None:
        self.hdfs, self.books = hdfs, books

    @cached_property
    def texts(self) -> list[bytes]:
        files = sources.find(f"file:{self.books}", None)
        read = (text.chunks(file.name, file.open(), Decoding(remark=unsaid)) for file in files)
        return [b"".join(chunk.data for chunk in chunks) for chunks in read]

    def _stored(self, name: str, files: Iterable[Iterable[bytes]]) -> str:
        folder = self.hdfs.absolute(name)
        if not self.hdfs.status(folder):
            say(f"Writing the input {name}")
            with ThreadPoolExecutor(WRITERS) as pool:
                paths = (f"{folder}/{number}.txt" for number in itertools.count(1))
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
        """The books again and again under new IDs, in files of 95 MiB."""
        firsts = range(1000, 1000 + 2000 * times, 1000)
        files = (self._keyed(itertools.cycle(self.texts), CORPUS // 2, first) for first in firsts)
        return self._stored(f"books-x{times}", files)

    def wide_vocabulary(self) -> str:
        """The same, with two random letters after each word of seven letters or more."""
        endings = [bytes(pair) for pair in itertools.product(range(97, 123), repeat=2)]

        def respelled(seed: int) -> Iterator[bytes]:
            choose = random.Random(seed).choice
            for data in itertools.cycle(self.texts):
                yield LONG_WORD.sub(lambda word: word[0] + choose(endings), data)

        files = (self._keyed(respelled(first), CORPUS // 2, first) for first in (1000, 2000))
        return self._stored("wide-vocabulary", files)

    def small_books(self) -> tuple[str, str]:
        """5,000 files, and the same bytes in two."""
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
        books = itertools.islice(itertools.cycle(self.texts), count)
        return self._stored(f"raw-{count}", ([data] for data in books))

    def two_lines(self) -> str:
        return self._stored("two-lines", [[TWO_LINES]])

    def records(self, job: str, times: int = 1) -> str:
        """Files of 100 MB, each from its own seed."""
        name = f"{job}-x{times}"
        for seed in range(0 if self.hdfs.status(self.hdfs.absolute(name)) else 2 * times):
            say(f"Writing the input {name}, file {seed + 1} of {2 * times}")
            path = self.hdfs.absolute(f"{name}/{seed}.txt")
            self.hdfs.write(path, generating.generate(job, RECORDS // 2, seed))
        return name
