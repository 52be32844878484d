"""Keys as bytes that sort as the keys do, so that Hadoop's sort is the one a person expects.

Keys that are equal in Python have equal bytes. Numbers come first, then text, bytes and tuples.
No key's bytes run on into another's, so anything below 0xFF may follow them.
"""

import math
import numbers
from typing import Any

END = b"\x00"
NEGATIVE_INFINITY, NEGATIVE, ZERO, POSITIVE, INFINITY = (bytes([tag]) for tag in range(0x10, 0x15))
TEXT, BYTES, TUPLE, OTHER, AFTER_ALL = b"\x20", b"\x30", b"\x40", b"\x50", b"\xfe"
COMPLEMENT = bytes(range(255, -1, -1))


class BadKey(TypeError):
    pass


def encode(key: Any) -> bytes:
    if isinstance(key, str):
        return TEXT + key.encode("utf-8", "surrogatepass").replace(END, b"\0\xff") + END
    if isinstance(key, int):
        return _number(key, 0)
    if isinstance(key, tuple):
        return TUPLE + b"".join(map(encode, key)) + END
    if isinstance(key, bytes):
        return BYTES + key.replace(END, b"\0\xff") + END
    if isinstance(key, numbers.Integral):
        return _number(int(key), 0)
    if isinstance(key, numbers.Real) and float(key) == key:  # NaN equals nothing.
        if math.isinf(key):
            return NEGATIVE_INFINITY if key < 0 else INFINITY
        numerator, denominator = float(key).as_integer_ratio()
        return _number(numerator, denominator.bit_length() - 1)
    raise BadKey(
        f"{key!r:.200} ({type(key).__name__}) cannot be a key: "
        "keys are text, bytes, ints, floats other than NaN, or tuples of these"
    )


def _number(numerator: int, halvings: int) -> bytes:
    """The binary exponent, then the leading bits in hexadecimal."""
    if not numerator:
        return ZERO
    width = numerator.bit_length()
    digits = (b"%x" % (abs(numerator) << -width % 4)).rstrip(b"0")
    size = (width - halvings + (1 << 31)).to_bytes(4) + digits + END
    return POSITIVE + size if numerator > 0 else NEGATIVE + size.translate(COMPLEMENT)
