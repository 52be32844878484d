"""Lets common objects cross the shuffle as plain data, several times quicker than as pickles.

A layout says how the objects of one class are taken apart and made again. A process numbers the
layouts that it has met. An object travels as its layout's number and its contents, and each block
of pairs starts with its sender's layouts. The object comes back as its pickle would.
`native/coding.h` does the work for each object.
"""

import builtins
import copyreg
import enum
import functools
import pickle
import struct
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from decimal import Decimal
from types import MemberDescriptorType
from typing import Any, NamedTuple

# A class that defines one of these decides for itself how it is copied.
PICKLE_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__new__"}
PICKLE_HOOKS |= {"__getnewargs__", "__getnewargs_ex__", "__getattr__", "__getattribute__"}
NAMED_TUPLE_HOOKS = {"__new__", "__getnewargs__"}
HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8  # Flags of a class.
COMMON_FACTORIES = (int, float, list, set, dict)  # Of a defaultdict.


class Style(enum.IntEnum):
    """What the contents of a layout's objects are. `native/coding.h` has the same numbers."""

    PICKLED = 0  # Unknown, so the objects are pickled.
    ATTRIBUTES = 1  # The values in `__dict__`, which has exactly the layout's names.
    SLOTS = 2  # The values of the slots that the layout names.
    ENTRIES = 3  # The keys and values of a subclass of dict.
    ARRAY = 4  # The shape and the bytes of a NumPy array.
    STATE = 5  # Whatever the layout's `split` returns.


class Layout(NamedTuple):
    """How some objects of one class are taken apart and made again."""

    style: Style
    kind: type
    detail: Any = None  # The names of the attributes or slots, or an array's dtype.
    split: Callable[[Any], Any] | None = None  # Returns None for an object that needs a pickle.
    build: Callable[..., Any] | None = None


class _Empty:
    pass


def _defaultdict_state(entries: defaultdict[Any, Any]) -> tuple[str, dict[Any, Any]] | None:
    factory = entries.default_factory
    return (factory.__name__, dict(entries)) if factory and factory in COMMON_FACTORIES else None


def _defaultdict(state: tuple[str, dict[Any, Any]]) -> defaultdict[Any, Any]:
    return defaultdict(getattr(builtins, state[0]), state[1])


STATES: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    Decimal: (str, Decimal),
    defaultdict: (_defaultdict_state, _defaultdict),
    set: (tuple, set),
    frozenset: (tuple, frozenset),
}


def _has_default_pickling(kind: type) -> bool:
    """Return whether a class and its bases are written in Python, with no pickling hook."""
    return all(
        base.__flags__ & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE
        and PICKLE_HOOKS.isdisjoint(vars(base))
        for base in kind.__mro__[:-1]
    )


def _is_named_tuple(kind: type) -> bool:
    members = vars(kind).keys()
    is_made_by_namedtuple = kind.__bases__ == (tuple,) and {"_fields", "_make"} <= members
    return is_made_by_namedtuple and members & PICKLE_HOOKS <= NAMED_TUPLE_HOOKS


def _class_member(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def _attribute_names(value: Any) -> tuple[str, ...] | None:
    """Return the names in an object's `__dict__`, or None if the object is more than that."""
    kind = type(value)
    if kind.__basicsize__ > _Empty.__basicsize__ or hasattr(kind, "__slots__"):
        return None
    names = tuple(vars(value))
    # Setting a name that a property also has would run the property.
    members = (type(_class_member(kind, name)) for name in names)
    is_hidden = any(hasattr(each, "__set__") or hasattr(each, "__delete__") for each in members)
    return None if is_hidden or any(type(name) is not str for name in names) else names


def _slot_names(kind: type) -> tuple[str, ...] | None:
    """Return the names of a class's slots, or None if its objects hold anything else."""
    names = sorted({name for base in kind.__mro__ for name in vars(base)})
    slots = tuple(x for x in names if isinstance(_class_member(kind, x), MemberDescriptorType))
    size = object.__basicsize__ + struct.calcsize("P") * len(slots)
    return slots if kind.__basicsize__ == size else None


def _layout_of(value: Any) -> Layout:
    kind, numpy = type(value), sys.modules.get("numpy")
    if kind in copyreg.dispatch_table:
        return Layout(Style.PICKLED, kind)
    if kind is Counter:
        return Layout(Style.ENTRIES, kind)
    if kind in STATES:
        return Layout(Style.STATE, kind, None, *STATES[kind])
    if numpy and kind is numpy.ndarray:
        if value.dtype.kind in "biufc" and value.dtype.isbuiltin == 1:
            return Layout(Style.ARRAY, kind, value.dtype, build=numpy.empty)
    elif numpy and kind in (numpy.float64, numpy.int64):
        return Layout(Style.STATE, kind, None, float if kind is numpy.float64 else int, kind)
    elif _is_named_tuple(kind):
        return Layout(Style.STATE, kind, None, tuple, functools.partial(tuple.__new__, kind))
    elif _has_default_pickling(kind) and kind is not object:
        has_dict = kind.__dictoffset__ != 0
        names = _attribute_names(value) if has_dict else _slot_names(kind)
        # Pickle fills slots through `__setattr__`, and a `__dict__` directly.
        if names is not None and (has_dict or kind.__setattr__ is object.__setattr__):
            return Layout(Style.ATTRIBUTES if has_dict else Style.SLOTS, kind, names)
    return Layout(Style.PICKLED, kind)


class SentLayouts:
    """The layouts of the objects that this process has emitted, in the order of their numbers."""

    def __init__(self) -> None:
        self.layouts: list[Layout] = []
        self.pickles: list[bytes] = []
        self.header = b""  # What each block starts with.

    def add(self, value: Any) -> None:
        """Add a layout for an object that fits none of those so far."""
        layout = _layout_of(value)
        try:
            pickled = b"" if layout.style == Style.PICKLED else pickle.dumps(layout)
        except (pickle.PicklingError, AttributeError):  # Pickling the object will say why.
            layout, pickled = Layout(Style.PICKLED, layout.kind), b""
        self.pickles.append(pickled)
        self.header = pickle.dumps(self.pickles)
        self.layouts.append(layout)


class ReceivedLayouts(dict[int, Layout]):
    """The layouts in a block's header, by number. Each is loaded only if an object needs it."""

    def __init__(self, header: bytes) -> None:
        self.pickles: list[bytes] = pickle.loads(header)

    def __missing__(self, number: int) -> Layout:
        layout = pickle.loads(self.pickles[number])
        if layout.style in (Style.ATTRIBUTES, Style.SLOTS):  # Attributes are found by identity.
            layout = layout._replace(detail=tuple(map(sys.intern, layout.detail)))
        if layout.style == Style.ARRAY:  # A pickle gives a copy of a built-in dtype.
            layout = layout._replace(detail=sys.modules["numpy"].dtype(layout.detail.char))
        self[number] = layout
        return layout


SENT = SentLayouts()
received_layouts = functools.lru_cache(maxsize=256)(ReceivedLayouts)
