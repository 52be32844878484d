"""What a word is. The index, the word counts and `lookup` all use this."""

import functools
import unicodedata


def words(text: str) -> list[str]:
    """Split at whitespace, `--` and `—`; lower; compose; strip all but letters, digits, marks."""
    return [word for token in text.split() for word in _remembered(token)]


def words_of_token(token: str) -> tuple[str, ...]:
    """The same for a piece of text that has no ASCII whitespace, and usually one word."""
    if token.isascii() and (word := token.strip(".,;:!?\"'()")).isalnum():
        return (word.lower(),)
    pieces = token.replace("--", " ").replace("—", " ").split()
    return tuple(filter(None, map(_normalise, pieces)))


_remembered = functools.lru_cache(1 << 19)(words_of_token)


def _normalise(piece: str) -> str:
    word = unicodedata.normalize("NFC", piece.lower()).replace("’", "'")
    start, end = 0, len(word)
    while start < end and unicodedata.category(word[start])[0] not in "LNM":
        start += 1
    while start < end and unicodedata.category(word[end - 1])[0] not in "LNM":
        end -= 1
    return word[start:end]
