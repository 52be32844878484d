"""Counts and words from Arrow columns. Python sees each distinct value once, and no row."""

import itertools
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdfs_tools.gutenberg.ids import id_order
from pydoop_jobs.arrays import to_arrow, to_numpy
from pydoop_jobs.locations import SEPARATOR
from pydoop_jobs.words import known_tokens

Splitter = Callable[[str], Sequence[str]]
Integers = NDArray[np.integer]
LINES_AT_ONCE = 1 << 13
POSTINGS_AT_ONCE = 1 << 16


def count_values(column: pa.Array | pa.ChunkedArray) -> Iterator[tuple[Any, int]]:
    """Each distinct value, and how often it occurs."""
    values, counts = pc.value_counts(column).flatten()
    return zip(values.to_pylist(), to_numpy(counts).tolist(), strict=True)


def count_rows(table: pa.Table, first: str, second: str) -> Iterator[tuple[Any, Any, int]]:
    """Each distinct pair of values in two columns, and how often it occurs."""
    one, other = (
        table[name].combine_chunks().dictionary_encode("encode") for name in (first, second)
    )
    ones, others = one.dictionary.to_pylist(), other.dictionary.to_pylist()
    codes = to_numpy(one.indices).astype(np.int64) * len(others) + to_numpy(other.indices)
    pairs, counts = np.unique(codes, return_counts=True)
    rows, places = np.divmod(pairs, len(others) or 1)
    firsts, seconds = map(ones.__getitem__, rows.tolist()), map(others.__getitem__, places.tolist())
    return zip(firsts, seconds, counts.tolist(), strict=True)


def rows_where(table: pa.Table, column: str, among: Sequence[Any]) -> pa.Table:
    """The rows whose value in the column is one of some values."""
    kind = table[column].type
    values = to_arrow(np.asarray(among)) if isinstance(among, array) else pa.array(among, kind)
    return table.filter(pc.is_in(table[column], values))


def count_words(texts: pa.Array, split: Splitter = known_tokens.__getitem__) -> dict[str, int]:
    """How often each word occurs. `split` turns a token between ASCII spaces into words."""
    counts: dict[str, int] = {}
    for token, count in count_values(pa.chunked_array([lines.values for lines in _tokens(texts)])):
        for word in split(token):
            counts[word] = counts.get(word, 0) + count
    return counts


def locate_words(keys: pa.Array, texts: pa.Array) -> Iterator[tuple[str, str]]:
    """Each word, with the list of the keys of the lines that hold it."""
    ranks, locations = _rank_locations(keys)
    vocabulary, postings = _postings(texts, ranks)
    postings.sort()
    return zip(vocabulary, _print_lists(postings, len(vocabulary), locations), strict=True)


def _rank_locations(keys: pa.Array) -> tuple[Integers, pa.Array]:
    """Each line's place among the distinct locations, and those in order, each with a separator."""
    fields = pc.split_pattern(keys, ":").values
    halves = np.arange(len(fields), dtype=np.int32)
    books = fields.take(to_arrow(halves[0::2].copy())).dictionary_encode()
    lines = to_numpy(fields.take(to_arrow(halves[1::2].copy())).cast(pa.int64()))
    names = books.dictionary.to_pylist()
    book_ranks = np.argsort(sorted(range(len(names)), key=lambda at: id_order(names[at])))
    book = book_ranks[to_numpy(books.indices)]
    order = np.lexsort((lines, book))
    new = np.ones(len(order), bool)
    new[1:] = (np.diff(book[order]) != 0) | (np.diff(lines[order]) != 0)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.cumsum(new) - 1
    ordered = keys.take(to_arrow(order[new]))
    return ranks, pc.binary_replace_slice(ordered, 0, 0, SEPARATOR)


def _tokens(texts: pa.Array) -> list[pa.ListArray]:
    """A slice of the lines at a time, so that the work on each stays in the processor's cache."""
    starts = range(0, len(texts), LINES_AT_ONCE)
    return [pc.ascii_split_whitespace(texts.slice(start, LINES_AT_ONCE)) for start in starts]


def _postings(texts: pa.Array, ranks: Integers) -> tuple[list[str], NDArray[np.int64]]:
    """The words, and a word's number << 32 | a line's rank for every occurrence."""
    slices = _tokens(texts)
    widths = [np.diff(to_numpy(lines.offsets)) for lines in slices]
    encoded = pa.chunked_array([lines.values for lines in slices]).dictionary_encode().chunks
    del slices
    spelled = list(map(known_tokens.__getitem__, encoded[0].dictionary.to_pylist()))
    flat = list(itertools.chain.from_iterable(spelled))
    numbers = dict(zip(dict.fromkeys(flat), itertools.count()))
    word = np.fromiter(map(numbers.__getitem__, flat), np.int64, len(flat)) << 32
    sizes = np.fromiter(map(len, spelled), np.int32, len(spelled))
    firsts = np.cumsum(sizes) - sizes

    # Nearly every token is one word. The rest get a number past the last word's, which no list
    # is printed for, and their words are added behind.
    single = np.full(len(sizes), len(numbers) << 32, np.int64)
    single[sizes == 1] = word[firsts[sizes == 1]]
    is_several, postings = sizes > 1, []
    starts = range(0, len(texts), LINES_AT_ONCE)
    for start, width, tokens in zip(starts, widths, encoded, strict=True):
        token = to_numpy(tokens.indices).astype(np.intp)
        rank = np.repeat(ranks[start : start + LINES_AT_ONCE], width)
        several = np.flatnonzero(is_several.take(token))
        repeats = sizes[token[several]]
        within = np.arange(repeats.sum()) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        added = word[np.repeat(firsts[token[several]], repeats) + within]
        postings += [single.take(token) | rank, added | np.repeat(rank[several], repeats)]
    return list(numbers), np.concatenate(postings)


def _print_lists(postings: Integers, words: int, locations: pa.Array) -> Iterator[str]:
    bounds = np.searchsorted(postings, np.arange(words + 1, dtype=np.int64) << 32)
    first = 0
    while first < words:
        last = min(words, int(np.searchsorted(bounds, bounds[first] + POSTINGS_AT_ONCE)))
        batch = postings[bounds[first] : bounds[last]]
        batch = batch[np.concatenate([[True], batch[1:] != batch[:-1]])]
        _, offsets, data = locations.take(to_arrow(batch.astype(np.int32))).buffers()
        starts = np.searchsorted(batch, np.arange(first, last + 1, dtype=np.int64) << 32)
        text = memoryview(data)
        for start, end in itertools.pairwise(np.frombuffer(offsets, np.int32)[starts].tolist()):
            yield str(text[start + len(SEPARATOR) : end], "utf-8")
        first = last
