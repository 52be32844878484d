"""What a word is. The index, the word counts and `lookup` all use this."""

import itertools
import unicodedata

REMEMBERED = 1 << 18


def words(text: str) -> list[str]:
    """Split at whitespace, `--` and `—`; lower; compose; strip all but letters, digits, marks."""
    return list(itertools.chain.from_iterable(map(known_tokens.__getitem__, text.split())))


class _KnownTokens(dict[str, tuple[str, ...]]):
    """The words in each token, which is usually one. A dict is quicker than an LRU cache."""

    def __missing__(self, token: str) -> tuple[str, ...]:
        if token.isascii() and (word := token.strip(".,;:!?\"'()")).isalnum():
            found: tuple[str, ...] = (word.lower(),)
        else:
            pieces = token.replace("--", " ").replace("—", " ").split()
            found = tuple(filter(None, map(_normalise, pieces)))
        if len(self) < REMEMBERED and len(token) < 64:
            self[token] = found
        return found


known_tokens = _KnownTokens()


def _normalise(piece: str) -> str:
    word = unicodedata.normalize("NFC", piece.lower()).replace("’", "'")
    start, end = 0, len(word)
    while start < end and unicodedata.category(word[start])[0] not in "LNM":
        start += 1
    while start < end and unicodedata.category(word[end - 1])[0] not in "LNM":
        end -= 1
    return word[start:end]
