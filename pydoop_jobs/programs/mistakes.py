"""Finds mistakes in a job's classes that Hadoop would ignore, or would report obscurely."""

import inspect
import os
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Job

METHODS = {"mapper": "map", "combiner": "reduce", "reducer": "reduce"}
JAVAS = {
    "setup": "`def __init__(self, context)`, starting with `super().__init__(context)`",
    "cleanup": "`def close(self)`, which may call self.context.emit",
}


def place_of(item: Any) -> str:
    """Return `FILE, line N: ` for a function, or for a class's first method, to start a message."""
    if isinstance(item, type):
        item = next(iter(_functions(item)), None)
    if not isinstance(item, FunctionType):
        return ""
    return f"{os.path.basename(item.__code__.co_filename)}, line {item.__code__.co_firstlineno}: "


def _functions(kind: type) -> list[FunctionType]:
    bases = (base for base in kind.__mro__ if not base.__module__.startswith("pydoop."))
    return [
        each for base in bases for each in vars(base).values() if isinstance(each, FunctionType)
    ]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _takes_context(method: Any) -> bool:
    return can_take(method, "self", "context")


def can_take(function: Any, *arguments: str) -> bool:
    """Return whether a function can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


def _mistakes(kind: Any, role: str) -> Iterator[tuple[Any, str]]:
    method, name, functions = METHODS[role], kind.__name__, _functions(kind)
    found = inspect.getattr_static(kind, method, None)
    base = "Mapper" if role == "mapper" else "Reducer"
    if found is None or getattr(found, "__isabstractmethod__", False):
        wrong = next((each for each in functions if method in each.__name__.lower()), None)
        has = f"has `{wrong.__name__}` instead: rename it" if wrong else "has none: add it"
        yield wrong or kind, f"Hadoop calls a {role}'s `def {method}(self, context)`. {name} {has}"
    elif isinstance(found, FunctionType) and not _takes_context(found):
        held = "context.value" if role == "mapper" else "context.values"
        yield found, f"write `def {method}(self, context)`, and read context.key and {held}"
    if kind.__init__ is object.__init__ and kind.__new__ is object.__new__:
        yield kind, f"{name} lacks its base class: write `class {name}({base})`"
    elif isinstance(kind.__init__, FunctionType) and not _takes_context(kind.__init__):
        yield kind.__init__, f"Hadoop passes a context: write {JAVAS['setup']}"
    called = {used for each in functions for used in _names_in(each.__code__)}
    for each in functions:
        if each.__name__ in JAVAS.keys() - called:
            yield (
                each,
                f"`{each.__name__}` is Java's, and is never called: write {JAVAS[each.__name__]}",
            )


def _is_function_for_records(component: Any) -> bool:
    """Return whether the user gave a function where a mapper or reducer class belongs."""
    if not isinstance(component, FunctionType):
        return False
    makes_nothing = inspect.isgeneratorfunction(component) or component.__name__ == "<lambda>"
    return makes_nothing or not can_take(component, "context")


def refuse_mistakes(job: Job) -> None:
    """Raise UserError for the first mistake in a job's classes, with its line and how to fix it."""
    for step in job.steps:
        classes = [("mapper", mapper) for mapper in step.mappers]
        for role, kind in [*classes, ("combiner", step.combiner), ("reducer", step.reducer)]:
            if _is_function_for_records(kind):
                base, method = ("Mapper", "map") if role == "mapper" else ("Reducer", "reduce")
                raise UserError(
                    f"{place_of(kind)}the {role} is a function, and Hadoop needs a class: write "
                    f"`class My{base}({base})` with `def {method}(self, context)`. To give a class "
                    "more arguments, use functools.partial."
                )
            for where, mistake in _mistakes(kind, role) if isinstance(kind, type) else ():
                raise UserError(place_of(where) + mistake)


def refuse_strays(classes: list[type], file: str) -> None:
    """Raise UserError for a class that has `map` or `reduce` but lacks Pydoop's base class."""
    from pydoop.mapreduce import api

    for kind in classes:
        if any(base.__name__ == "MRJob" for base in kind.__mro__):
            raise UserError(
                f"{place_of(kind)}{kind.__name__} is an mrjob job, which starts itself: after "
                f'`eval "$(pydoop-jobs env)"`, run `python {file} -r hadoop INPUT`'
            )
        if not issubclass(kind, api.Component):
            for role, base in (("mapper", "Mapper"), ("reducer", "Reducer")):
                if method := vars(kind).get(METHODS[role]) or vars(kind).get(role):
                    raise UserError(
                        f"{place_of(method)}{kind.__name__} would not be used, since it lacks "
                        f"its base class: write `class {kind.__name__}({base})`"
                    )
