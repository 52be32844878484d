"""Works out a file's text encoding. One encoding holds from its first line to its last."""

import codecs
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from hdfs_tools.console import say
from hdfs_tools.errors import BadInput, UserError

UTF8, WESTERN = "utf-8", "cp1252"
CODE_PAGES = [WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"]
CODE_PAGES += ["koi8-r", "cp932", "euc-jp", "gb18030", "big5", "cp949"]
# On 480 short lists of names, each of chardet's wrong answers had less confidence than this.
LEAST_CONFIDENCE = 0.08
SAMPLE_BYTES = 64 << 10
REST_FROM_AN_ACCENT = re.compile(rb"[\x80-\xff][^\r\n]*")


def _fail(bad: BadInput) -> None:
    raise bad


@dataclass(frozen=True)
class Decoding:
    """The options for decoding a file: any encoding that is known, and where problems go."""

    named: str | None = None  # By `--encoding`, for the files that are not UTF-8.
    declared: Callable[[bytes], str | None] = lambda head: None  # By the file's first lines.
    warn: Callable[[str], None] = say
    reject: Callable[[BadInput], None] = _fail  # Is given each line that is not text.
    settled: str | None = None  # Where an earlier reading of the whole file found it.
    is_partial: bool = False  # Whether the stream is only a piece of its file.


def checked(name: str | None) -> str | None:
    """Return the value of `--encoding` as Python spells it. Raise UserError if it is unknown."""
    if not name:
        return None
    try:
        "a".encode(name)  # Python also knows codecs that are not for text, such as `hex`.
    except (LookupError, UnicodeError):
        raise UserError(
            f"--encoding {name}: unknown encoding; give a name such as cp1251"
        ) from None
    return codecs.lookup(name).name


def is_wide(encoding: str | None) -> bool:
    """Return whether an encoding has characters of several bytes that may look like line ends."""
    return bool(encoding and encoding.startswith(("utf-16", "utf-32")))


def can_decode(data: bytes, encoding: str = UTF8) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


@dataclass
class Evidence:
    """Counts of a file's non-ASCII lines that are valid UTF-8 and that are not, with a sample."""

    valid: int = 0  # The number of lines that are UTF-8, and not ASCII.
    invalid: int = 0  # The number of lines that are not UTF-8.
    sample: bytes = b""  # The first lines that are not UTF-8.

    def observe(self, lines: bytes) -> None:
        """Add some lines to the counts and to the sample. A line with a zero byte is ignored."""
        if lines.isascii():
            return
        are_all_invalid = lines.decode(errors="ignore").isascii()
        if b"\0" not in lines and are_all_invalid and len(self.sample) == SAMPLE_BYTES:
            self.invalid += len(REST_FROM_AN_ACCENT.findall(lines))
            return
        if b"\0" not in lines and can_decode(lines):
            self.valid += len(REST_FROM_AN_ACCENT.findall(lines))
            return
        accented = [x for x in lines.splitlines() if not x.isascii() and b"\0" not in x]
        invalid = [line + b"\n" for line in accented if not can_decode(line)]
        self.add(Evidence(len(accented) - len(invalid), len(invalid), b"".join(invalid)))

    def add(self, later: "Evidence") -> None:
        """Add the evidence from a later part of the same file."""
        self.valid += later.valid
        self.invalid += later.invalid
        self.sample += later.sample[: SAMPLE_BYTES - len(self.sample)]


def choose(name: str, evidence: Evidence, head: bytes, decoding: Decoding) -> str:
    """Return the encoding of a file, from the evidence of all its lines.

    Where the file leaves a doubt it is UTF-8, so that its other lines are bad records.
    """
    valid, invalid = evidence.valid, evidence.invalid
    declared = decoding.declared(head)
    if not invalid:
        return UTF8
    if decoding.named:
        encoding, why = decoding.named, "as --encoding says"
    elif declared and valid < invalid:  # A book in UTF-8 may still declare its first encoding.
        encoding, why = declared, "as it declares"
    elif not valid and invalid > 1:  # One line may be a stray, and is too little to tell by.
        encoding, why = (
            _detect(evidence.sample),
            "as guessed from its content; use --encoding to name another",
        )
    else:
        return UTF8
    if encoding != UTF8:
        decoding.warn(f"Read {name} as {encoding}, {why}")
    return encoding


def _detect(lines: bytes, least_confidence: float = LEAST_CONFIDENCE) -> str:
    import chardet

    if chardet.__version__.startswith(("5.", "6.")):  # As on Colab. It is sure of wrong answers.
        guess = chardet.detect(lines) | {"confidence": 0}
    else:
        guess = chardet.detect(lines, include_encodings=CODE_PAGES)
    if guess["encoding"] and guess["confidence"] >= least_confidence:
        return codecs.lookup(guess["encoding"]).name
    return UTF8


def best_guess(lines: Collection[bytes]) -> str:
    """Return the likeliest encoding of some lines that are not UTF-8, however unsure that is."""
    guess = _detect(b"\n".join(lines)[:SAMPLE_BYTES], 0) if lines else UTF8
    return WESTERN if guess == UTF8 else guess


def why_undecodable(line: bytes, encoding: str, guess: str) -> str:
    """Return the message for a line that cannot be decoded, which suggests the encoding `guess`."""
    text = line.decode(guess, "replace")
    first = next((at for at, letter in enumerate(text) if not letter.isascii()), 0)
    return (
        f"this is not {'UTF-8' if encoding == UTF8 else encoding}. In {guess}, which is the best "
        f"guess, it reads {text[max(0, first - 30) : first + 50]!r}. If that is right, give "
        f"--encoding {guess}. If not, name another encoding, or correct the line"
    )
