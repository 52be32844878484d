"""Imports slow modules on first use. Arrow takes 0.3 s, and most processes never need it."""

import importlib
from typing import TYPE_CHECKING, Any


class LazyModule:
    """Stands in for a module, and imports it when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, found)  # So that the next use costs nothing.
        return found

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return LazyModule, (self._name,)  # A notebook's job takes along the globals that it uses.


if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    import pydoop_jobs_native as native
else:
    np, pa, pc = LazyModule("numpy"), LazyModule("pyarrow"), LazyModule("pyarrow.compute")
    native = LazyModule("pydoop_jobs_native")
typed: Any = LazyModule("pydoop_jobs.formats.typed")
arrays: Any = LazyModule("pydoop_jobs.formats.arrays")

__all__ = ["LazyModule", "arrays", "native", "np", "pa", "pc", "typed"]
