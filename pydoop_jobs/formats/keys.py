"""Keys as bytes that sort as the keys do, so that Hadoop's sort is the one a person expects.

Keys that are equal in Python have equal codes. Numbers come first, then text, bytes, tuples and
times. No key's code runs on into another's, so anything below 0xFF may follow it.
`worker/native/keys.h` writes the codes of numbers, text, bytes and tuples.
"""

import datetime
import io
import math
import numbers
import pickle
from decimal import Decimal
from typing import Any

from pydoop_jobs.formats.lazy import native

END, BYTES, TUPLE, OTHER, AFTER_ALL = b"\x00", b"\x30", b"\x40", b"\x50", b"\xfe"
DATE, MOMENT, TIME_OF_DAY, DURATION = (bytes([tag]) for tag in range(0x41, 0x45))
NEGATIVE, POSITIVE = b"\x11", b"\x13"
LONGEST_DECIMAL = 4000  # In digits, also those that its exponent stands for.


class BadKey(TypeError):
    """A job has emitted a key that cannot be sorted."""


def encode(key: Any) -> bytes:
    """Return the bytes by which a key is sorted and grouped."""
    return native.key_code(key, encode_rarer)


def encode_rarer(key: Any) -> bytes:
    """Return the sort bytes of a key that the C++ does not handle: a time, or a `Decimal`, say."""
    if isinstance(key, numbers.Integral):
        return encode(int(key))
    if isinstance(key, numbers.Real) and float(key) == key:  # NaN equals nothing.
        return encode(float(key))
    if isinstance(key, Decimal) and not key.is_nan():
        return _decimal(key)
    if isinstance(key, datetime.date | datetime.time | datetime.timedelta) and key == key:
        return _time(key)
    raise BadKey(
        f"{key!r:.200} ({type(key).__name__}) cannot be a key: "
        "keys are text, bytes, numbers other than NaN, dates and times, or tuples of these"
    )


def _decimal(key: Decimal) -> bytes:
    """Return the sort bytes of a `Decimal`, which sorts among ints and floats by its value.

    The digits are the leading bits in hexadecimal, at least as many as an int or a float of this
    size has. What remains of a fraction such as 0.1 follows them in decimal.
    """
    if key.is_infinite() or not key:
        return encode(float(key))
    _, digits, power = key.as_tuple()
    if len(digits) + abs(int(power)) > LONGEST_DECIMAL:
        raise BadKey(f"{key:.5e} cannot be a key: a Decimal may have {LONGEST_DECIMAL:,} digits")
    top, bottom = key.copy_abs().as_integer_ratio()
    exponent = top.bit_length() - bottom.bit_length()
    if top << max(-exponent, 0) >= bottom << max(exponent, 0):
        exponent += 1
    leading, rest = divmod(top << (4 * math.ceil(max(64, exponent) / 4) - exponent), bottom)
    places = max(-int(power), 0)
    written = f"{leading:x}{rest * 10**places // bottom:0{places}d}".rstrip("0")
    code = (exponent + (1 << 31)).to_bytes(4) + written.encode() + END
    return POSITIVE + code if key > 0 else NEGATIVE + bytes(~byte & 0xFF for byte in code)


def _time(key: datetime.date | datetime.time | datetime.timedelta) -> bytes:
    """Return the sort bytes of a time.

    Times with a zone meet those of the same instant, and follow those without.
    """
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


def encode_any(key: Any) -> bytes:
    """Return the sort bytes of any key that pickles, as Pydoop allows. Unordered keys come last."""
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
