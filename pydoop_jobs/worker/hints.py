"""Recognises beginners' exceptions, and says what to write instead."""

import re

PYTHON_2 = (
    "This is Python 2. A script gets that as `python2 SCRIPT`, or with the first line "
    "`#!/usr/bin/env python2`. For Python 3, "
)
HINTS = {
    r"'\w*Context' object has no attribute '(write|collect|output)'": (
        r"Python's name for Java's context.\1 is context.emit(key, value)."
    ),
    r"'\w*Context' object has no attribute '(getCurrent|getInput)(Key|Values?)'": (
        "Read context.key, with context.value in a mapper and context.values in a reducer."
    ),
    r"'context\.values' (has no len|object is not subscriptable|object is not reversible)": (
        "context.values gives one value at a time: start with `values = list(context.values)`."
    ),
    r"Step\.__init__\(\) takes 2 positional": (
        "Only a step's mapper is a positional argument: Step(YourMapper, reducer=YourReducer)."
    ),
    r"No such file or directory: '(?:\./)?([^'/][^']*)'": (
        r"A task runs in a folder of its own. Send the file along with --file \1, or with "
        r"files=['\1'] from Python, or as a side file in the workbench. "
        "Open it by its file name, with no folder."
    ),
    r"No module named '(mrjob|distutils|pipes)'": (
        "If this is an mrjob job, it starts itself: `python FILE -r hadoop INPUT`. mrjob 0.7.4 "
        "needs Python 3.11, or 3.12 with setuptools."
    ),
    r"Missing parentheses in call to '(\w+)'": PYTHON_2 + r"write \1(...).",
    r"multiple exception types must be parenthesized": PYTHON_2 + "write `except Error as e`.",
    r"Lambda expression parameters cannot be parenthesized": PYTHON_2 + "take one argument.",
    r"unsupported operand type\(s\) for >>: 'builtin_f": PYTHON_2 + "write print(..., file=...).",
    r"has no attribute 'iter(items|keys|values)'": PYTHON_2 + r"write .\1().",
    r"has no attribute 'has_key'": PYTHON_2 + "write `key in dictionary`.",
    r"name '(x|raw_)(range|input)' is not defined": PYTHON_2 + r"write \2.",
    r"name '(unicode|basestring)' is not defined": PYTHON_2 + "write str.",
    r"name 'long' is not defined": PYTHON_2 + "write int.",
}


def hint_for(error: str) -> str:
    """Return a line of advice for a common mistake, given an exception's text, or else ""."""
    for pattern, hint in HINTS.items():
        if found := re.search(pattern, error):
            return f"\nHint: {found.expand(hint)}"
    return ""
