"""Loads a pickle that anyone may have written. An ordinary load runs whatever the pickle names."""

import functools
import io
import pickle
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

PLAIN_DATA = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list range set str tuple",
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "array": "array _array_reconstructor",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "uuid": "UUID",
    "numpy": "dtype",
    "numpy._core.multiarray": "scalar",
    "numpy._core.numeric": "_frombuffer",
    "pydoop_jobs.locations": "PackedLocations",
}
own_packages = {"__main__"}  # Loading a job adds the names of its files.


def _empty_array(*_kind_shape_and_type: object) -> Any:
    """NumPy's own constructor can be made to take bytes for addresses."""
    import numpy

    return numpy.empty(0)


class _Unpickler(pickle.Unpickler):
    own_modules: Mapping[str, ModuleType]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("numpy", "ndarray"), ("numpy._core.multiarray", "_reconstruct")):
            return _empty_array
        if name in PLAIN_DATA.get(module, "").split():
            return super().find_class(module, name)
        if module.partition(".")[0] in own_packages or module in self.own_modules:
            found = functools.reduce(
                lambda inner, part: getattr(inner, part, None),
                name.split("."),
                self.own_modules.get(module) or sys.modules.get(module),
            )
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise ValueError(
            f"{module}.{name} is neither plain data nor the job's own class, so it is not loaded"
        )


def load(pickled: bytes, own_modules: Mapping[str, ModuleType] | None = None) -> Any:
    """Raises ValueError for all that it cannot load."""
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.own_modules = own_modules or {}
    try:
        return unpickler.load()
    except ValueError:
        raise
    except Exception as failure:
        raise ValueError(f"the pickle is damaged: {failure}") from None
