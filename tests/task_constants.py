"""Lets a test make a limit or a buffer small inside a task, which is a process of its own."""

import importlib


def with_constants(mapper, constants):
    """A mapper that first sets constants, which are given by their modules' and their own names."""

    class Patching(mapper):
        def __init__(self, context):
            for full_name, value in constants.items():
                module, _, name = full_name.rpartition(".")
                setattr(importlib.import_module(module), name, value)
            super().__init__(context)

    return Patching
