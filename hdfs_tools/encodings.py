"""Which encoding a file has. It has one, which the first megabyte that is not ASCII settles."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass

from hdfs_tools.console import say
from hdfs_tools.errors import BadInput, UserError

UTF8, WESTERN = "utf-8", "cp1252"
CANDIDATES = [WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"]
CANDIDATES += ["koi8-r", "cp932", "euc-jp", "gb18030", "big5", "cp949", "mac-roman", "cp850"]
MIXED = (
    "the file mixes UTF-8 with another encoding, or is cut in the middle of a character: "
    "mend it, or name one encoding for all of it with --encoding"
)


@dataclass(frozen=True)
class Decoding:
    """What is known of a file's encoding before it is read."""

    named: str | None = None  # By `--encoding`, for the files that are not UTF-8.
    settled: str | None = None  # For a stream that is only a part of its file.
    declared: Callable[[bytes], str | None] = lambda head: None
    remark: Callable[[str], None] = say


def checked(name: str | None) -> str | None:
    """The value of `--encoding`, as Python spells it."""
    try:
        return name and codecs.lookup(name).name if "a".encode(name or UTF8) else None
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {name}: that is not an encoding, as cp1251 is") from None


def is_wide(encoding: str | None) -> bool:
    """Whether a byte that looks like a line end may be half of another character."""
    return bool(encoding and encoding.startswith(("utf-16", "utf-32")))


def choose(name: str, line: int, sample: bytes, head: bytes, decoding: Decoding) -> str:
    """`sample` is whole lines, the first of which is `line`. `head` is how the file starts."""
    try:
        sample.decode()
        return UTF8
    except UnicodeDecodeError as failure:
        line += len(sample[: failure.start + 1].splitlines()) - 1
        is_cut = failure.end == len(sample) and failure.reason == "unexpected end of data"
    if decoding.named:
        encoding, why = decoding.named, "as --encoding says"
    elif is_cut or _is_mostly_utf8(sample):
        raise BadInput(name, line, MIXED)
    elif declared := decoding.declared(head):
        encoding, why = declared, "as it declares"
    else:
        encoding, why = _detect(name, line, sample), "by its look; --encoding names another"
    if encoding != UTF8:
        decoding.remark(f"Read {name} as {encoding}, {why}")
    return encoding


def _is_mostly_utf8(data: bytes) -> bool:
    valid = data.decode(errors="ignore")
    accented = len(valid) - len(valid.encode("ascii", "ignore"))
    return accented > len(data) - len(valid.encode())


def _detect(name: str, line: int, sample: bytes) -> str:
    import chardet

    telling = b"".join(each for each in sample.splitlines(True) if not each.isascii())
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=CANDIDATES)
    odds = {codecs.lookup(g["encoding"] or "ascii").name: g["confidence"] for g in guesses}
    best, second = [*odds.values(), 0][:2]
    # Code pages share most accents, so a Western text often fits a neighbour's as well.
    if WESTERN in odds and 2 * odds[WESTERN] >= best:
        return WESTERN
    if best >= max(0.1, 2 * second):
        return next(iter(odds))
    if best and telling.decode(next(iter(odds)), "replace") == telling.decode(WESTERN, "ignore"):
        return WESTERN
    hint = f" (perhaps {next(iter(odds))})" if best else ""
    raise BadInput(name, line, f"this is not UTF-8: name its encoding{hint} with --encoding")


def to_utf8(name: str, line: int, data: bytes, encoding: str, is_named: bool) -> bytes:
    """`data` is whole lines that end in LF."""
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as failure:
        cause = f"this is not {encoding}: name the file's encoding with --encoding"
        place = line + data.count(b"\n", 0, failure.start)
        raise BadInput(name, place, MIXED if encoding == UTF8 else cause) from None
    if encoding == UTF8:  # Files that `cat` joined have a BOM in the middle.
        return data.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in data else data
    if not is_named and not data.decode(errors="ignore").isascii():
        for place, each in enumerate(data.split(b"\n"), line):
            if _is_surely_utf8(each, encoding):
                raise BadInput(name, place, MIXED)
    return text.encode()


def _is_surely_utf8(line: bytes, otherwise: str) -> bool:
    """A letter and a quotation mark, as in `weiß«`, may spell one exotic character by chance."""
    try:
        accented = [letter for letter in line.decode() if not letter.isascii()]
    except UnicodeDecodeError:
        return False
    return len(accented) > 1 or bool("".join(accented).encode(otherwise, "ignore"))
