"""Keys as bytes that sort as the keys do, so that Hadoop's sort is the one a person expects.

Keys that are equal in Python have equal bytes. Numbers come first, then text, bytes, tuples
and times.
No key's bytes run on into another's, so anything below 0xFF may follow them.
"""

import datetime
import io
import math
import numbers
import pickle
from typing import Any

END = b"\x00"
NEGATIVE_INFINITY, NEGATIVE, ZERO, POSITIVE, INFINITY = (bytes([tag]) for tag in range(0x10, 0x15))
TEXT, BYTES, TUPLE, OTHER, AFTER_ALL = b"\x20", b"\x30", b"\x40", b"\x50", b"\xfe"
DATE, MOMENT, TIME_OF_DAY, DURATION = (bytes([tag]) for tag in range(0x41, 0x45))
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
    if isinstance(key, datetime.date | datetime.time | datetime.timedelta) and key == key:
        return _time(key)
    raise BadKey(
        f"{key!r:.200} ({type(key).__name__}) cannot be a key: "
        "keys are text, bytes, ints, floats other than NaN, dates and times, or tuples of these"
    )


def _time(key: datetime.date | datetime.time | datetime.timedelta) -> bytes:
    """Times with a zone meet those of the same instant, and follow those without."""
    if isinstance(key, datetime.timedelta):
        return DURATION + encode(
            (key.days, key.seconds, key.microseconds, getattr(key, "nanoseconds", 0))
        )
    if not isinstance(key, datetime.datetime | datetime.time):
        return DATE + encode(key.toordinal())
    day = key.toordinal() if isinstance(key, datetime.datetime) else 0
    since = datetime.timedelta(day, key.second, key.microsecond, 0, key.minute, key.hour)
    offset = key.utcoffset()
    instant = (
        offset is not None,
        since - (offset or datetime.timedelta()),
        getattr(key, "nanosecond", 0),
    )
    return (MOMENT if day else TIME_OF_DAY) + encode(instant)


def _number(numerator: int, halvings: int) -> bytes:
    """The binary exponent, then the leading bits in hexadecimal."""
    if not numerator:
        return ZERO
    width = numerator.bit_length()
    digits = (b"%x" % (abs(numerator) << -width % 4)).rstrip(b"0")
    size = (width - halvings + (1 << 31)).to_bytes(4) + digits + END
    return POSITIVE + size if numerator > 0 else NEGATIVE + size.translate(COMPLEMENT)


def encode_any(key: Any) -> bytes:
    """Pydoop takes any key that pickles. Those that we cannot order come last."""
    try:
        return encode(key)
    except BadKey:
        pass
    if isinstance(key, tuple):
        return TUPLE + b"".join(map(encode_any, key)) + END
    if isinstance(key, list):
        return OTHER + b"list" + encode_any(tuple(key))
    if isinstance(key, set | frozenset | dict):
        items = key.items() if isinstance(key, dict) else key
        return OTHER + b"set" + encode(tuple(sorted(map(encode_any, items))))
    pickler = pickle.Pickler(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # With no memo, equal objects pickle alike.
    pickler.dump(key)
    return OTHER + encode(pickled.getvalue())
