"""Defines what a word is, for the index, the word counts and `lookup`."""

import unicodedata

import pydoop_jobs_native as native


def words(text: str) -> list[str]:
    """Return the words of a text, in lower case and without the punctuation around them.

    Words are split at whitespace, `--` and `—`, and their accents are composed.
    """
    return _list_words(text)


def spell(token: bytes) -> bytes:
    """Return the lower-case words in one whitespace-free token of UTF-8, joined by spaces.

    `native/tokeniser.h` does the same for ASCII.
    """
    pieces = token.decode(errors="surrogatepass").replace("--", " ").replace("—", " ").split()
    return " ".join(filter(None, map(_normalise, pieces))).encode(errors="surrogatepass")


def _normalise(piece: str) -> str:
    word = unicodedata.normalize("NFC", piece.lower()).replace("’", "'")
    start, end = 0, len(word)
    while start < end and unicodedata.category(word[start])[0] not in "LNM":
        start += 1
    while start < end and unicodedata.category(word[end - 1])[0] not in "LNM":
        end -= 1
    return word[start:end]


(_list_words,) = native.word_lister(spell)
