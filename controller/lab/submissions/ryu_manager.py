#!/usr/bin/env python3
"""Replaces ryu-manager where Ryu is missing, and runs a Ryu program unchanged on os-ken.

os-ken is a fork of Ryu under another name. This file runs as a program in the sandbox, and makes
each module `ryu.NAME` an alias of `os_ken.NAME`, so that both give the same classes and events.
"""

import importlib
import importlib.util
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

ANNOUNCEMENT = "lab: Ryu is not installed, so os-ken runs this program in its place."


class _RyuImporter:
    """Redirects each import of `ryu.NAME` to `os_ken.NAME`, as a hook in sys.meta_path."""

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        """Return an import spec for a module of the package `ryu`, or None for any other module."""
        return ModuleSpec(name, self) if name.partition(".")[0] == "ryu" else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        """Let Python make an empty module, which `exec_module` replaces."""

    def exec_module(self, placeholder: ModuleType) -> None:
        """Replace the empty `ryu.NAME` module in sys.modules with `os_ken.NAME`."""
        name = placeholder.__name__
        sys.modules[name] = importlib.import_module("os_ken" + name.removeprefix("ryu"))


def _add_ryu_class_names() -> None:
    """Give os-ken's classes their Ryu names too, such as RyuApp for OSKenApp."""
    for module in map(importlib.import_module, ("os_ken.base.app_manager", "os_ken.exception")):
        for name, value in list(vars(module).items()):
            if name.startswith("OSKen"):
                setattr(module, name.replace("OSKen", "Ryu"), value)


def _main() -> None:
    if not importlib.util.find_spec("os_ken"):
        sys.exit("Neither Ryu nor os-ken is installed: sudo apt-get install python3-os-ken")
    print(ANNOUNCEMENT, flush=True)
    # This import comes first, as it must patch the standard library before os-ken loads.
    manager = importlib.import_module("os_ken.cmd.manager")
    sys.meta_path.insert(0, _RyuImporter())
    _add_ryu_class_names()
    # os-ken would start one of its applications twice if it knew it by two names.
    renamed = (re.sub(r"^ryu\.(?=controller\.|topology\.)", "os_ken.", word) for word in sys.argv)
    sys.argv = list(renamed)
    try:
        manager.main()
    except ImportError as error:
        if not (error.name or "").startswith("os_ken"):
            raise
        missing = str(error).partition(" (")[0].replace("os_ken", "ryu")
        sys.exit(f"This program needs Ryu itself, as os-ken lacks a part of it: {missing}")


if __name__ == "__main__":
    _main()
