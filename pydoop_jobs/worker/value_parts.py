"""Lets common objects cross the shuffle as plain data, several times quicker than as pickles.

Such a value travels as its type's reference and its state. It comes back as its pickle would.
`native/coding.h` looks its type up in `SPLITTERS`, and its reference in `BUILDERS`.
"""

import copyreg
import functools
import pickle
import sys
from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Any

State = Callable[[Any], Any]  # Gives a value's state, or None if this one needs a pickle.
Build = Callable[[Any], Any]
# A class that defines one of these has its own ideas about being copied.
PICKLE_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__new__"}
PICKLE_HOOKS |= {"__getnewargs__", "__getnewargs_ex__", "__slots__", "__getattr__"}
PICKLE_HOOKS |= {"__getattribute__"}
NAMED_TUPLES_HOOKS = {"__new__", "__getnewargs__", "__slots__"}
HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8  # Flags of a class.


class _Empty:
    pass


def _counter(counts: dict[Any, Any]) -> Counter[Any]:
    counter = dict.__new__(Counter)  # Its `__init__` would take longer than all the rest.
    dict.update(counter, counts)
    return counter


def _instance(kind: type, attributes: dict[str, Any]) -> Any:
    made: Any = object.__new__(kind)
    made.__dict__.update(attributes)
    return made


def _array_state(array: Any) -> Any:
    flags, kind = array.flags, array.dtype
    if kind.kind in "biufc" and kind.isbuiltin == 1 and flags.c_contiguous and flags.writeable:
        return kind.char, array.shape, array.tobytes()
    return None


def _array(state: tuple[str, tuple[int, ...], bytes]) -> Any:
    kind, shape, data = state
    return sys.modules["numpy"].ndarray(shape, kind, bytearray(data))


def _is_plain_class(kind: type) -> bool:
    """Return whether a class's objects are their attributes and no more, as a dataclass's are."""
    return (
        kind.__dictoffset__ != 0
        and all(
            base.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE
            and PICKLE_HOOKS.isdisjoint(vars(base))
            and base.__basicsize__ <= _Empty.__basicsize__  # A class written in C may hold more.
            for base in kind.__mro__[:-1]
        )
    )


def _is_named_tuple(kind: type) -> bool:
    return kind.__bases__ == (tuple,) and "_fields" in vars(kind) and "_make" in vars(kind)


def _way_of(kind: type) -> tuple[State, Build] | None:
    """Return how a type's objects are taken apart and rebuilt, or None if only a pickle can."""
    if kind in copyreg.dispatch_table:
        return None
    if kind is Counter:
        return dict, _counter
    if kind is date:
        return date.toordinal, date.fromordinal
    if kind in (set, frozenset):
        return tuple, kind
    if numpy := sys.modules.get("numpy"):
        if kind is numpy.ndarray:
            return _array_state, _array
        if kind in (numpy.float64, numpy.int64):
            return numpy.generic.item, kind
    if _is_named_tuple(kind) and vars(kind).keys() & PICKLE_HOOKS <= NAMED_TUPLES_HOOKS:
        return tuple, functools.partial(tuple.__new__, kind)
    if _is_plain_class(kind):
        return vars, functools.partial(_instance, kind)
    return None


class _Splitters(dict[type, tuple[bytes, State] | None]):
    def __missing__(self, kind: type) -> tuple[bytes, State] | None:
        self[kind] = None
        if way := _way_of(kind):
            try:
                self[kind] = pickle.dumps(kind), way[0]
            except (pickle.PicklingError, AttributeError):  # Pickling the value will say why.
                return None
        return self[kind]


class _Builders(dict[bytes, Build]):
    def __missing__(self, reference: bytes) -> Build:
        way = _way_of(pickle.loads(reference))
        assert way
        self[reference] = way[1]
        return way[1]


SPLITTERS, BUILDERS = _Splitters(), _Builders()
