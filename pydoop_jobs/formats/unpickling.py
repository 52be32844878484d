"""Loads a pickle that anyone may have written. An ordinary load runs whatever the pickle names."""

import io
import pickle
from typing import Any

from pydoop_jobs.formats.user_classes import imported
from pydoop_jobs.loading.user_code import is_user_module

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
    "pydoop_jobs.tables.values": "Map",
}


def _empty_array(*_kind_shape_and_type: object) -> Any:
    """Return an empty NumPy array for a pickle to fill.

    NumPy's own constructor can be made to take bytes for addresses.
    """
    import numpy

    return numpy.empty(0)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("numpy", "ndarray"), ("numpy._core.multiarray", "_reconstruct")):
            return _empty_array
        if name in PLAIN_DATA.get(module, "").split():
            return super().find_class(module, name)
        if is_user_module(module):
            found = imported(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise ValueError(
            f"{module}.{name} is neither plain data nor the job's own class, so it is not loaded"
        )


def load(pickled: bytes) -> Any:
    """Load a pickle of plain data without running any code. Raise ValueError for anything else."""
    unpickler = _Unpickler(io.BytesIO(pickled))
    try:
        return unpickler.load()
    except ValueError:
        raise
    except Exception as failure:
        raise ValueError(f"the pickle is damaged: {failure}") from None
