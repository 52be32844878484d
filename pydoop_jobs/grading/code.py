"""Finds out what a student's program does by parsing it. Nothing here runs the program."""

import ast
import builtins
import re
import subprocess
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import tools
from pydoop_jobs.grading.submissions import SCRIPT_SUFFIXES, NeedsALook

LARGEST_SCRIPT = 1 << 20
MOST_BAD_LINES = 60
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
PYTHON_2_BUILT_INS = {"xrange", "raw_input", "unicode", "unichr", "basestring", "long", "reduce"}
PYTHON_2_BUILT_INS |= {"cmp", "file", "reload"}
PYTHON_2_METHODS = {"iteritems", "iterkeys", "itervalues", "has_key", "izip", "imap", "ifilter"}
PYTHON_2_NAMES = {"sys.maxint", "sys.setdefaultencoding", "string.maketrans", "string.letters"}
PYTHON_2_NAMES |= {"string.lowercase", "string.split", "string.strip", "sys.stdin.next"}
PYTHON_2_MODULES = {"cPickle", "cStringIO", "StringIO", "urlparse", "urllib2", "sets", "HTMLParser"}
COMPILE = "import sys; compile(sys.stdin.read(), 'script', 'exec')"


def is_code(path: Path) -> bool:
    """Return whether a path is a script or a module, and not data."""
    if not path.is_file() or path.stat().st_size > LARGEST_SCRIPT:
        return False
    return path.suffix in SCRIPT_SUFFIXES or (not path.suffix and path.read_bytes()[:2] == b"#!")


class Code:
    """One source file of a student's submission, with the facts that parsing it shows."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self.text = path.read_text("utf-8-sig", "replace")
        self.shebang = self.text.partition("\n")[0] if self.text.startswith("#!") else ""
        self.is_python = path.suffix == ".py" or "python" in self.shebang

    @cached_property
    def tree(self) -> ast.Module:
        """Return the syntax tree of a Python file, without the lines that Python 3 cannot parse."""
        lines = self.text.expandtabs().split("\n") if self.is_python else []
        for _ in range(MOST_BAD_LINES):
            try:
                return _parse("\n".join(lines))
            except UNPARSABLE as failure:
                at = min(getattr(failure, "lineno", None) or len(lines), len(lines)) - 1
                while at and not lines[at].strip():
                    at -= 1
                lines[at] = _placeholder(lines[at])
        return ast.Module([], [])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Return every node of the syntax tree."""
        return list(ast.walk(self.tree))

    @cached_property
    def imports(self) -> set[str]:
        """Return the top-level modules that the file imports."""
        names = [x.name for node in self.nodes if isinstance(node, ast.Import) for x in node.names]
        names += [node.module or "" for node in self.nodes if isinstance(node, ast.ImportFrom)]
        return {name.partition(".")[0] for name in names}

    @cached_property
    def names(self) -> set[str]:
        """Return the variables, attributes and imported names that the code mentions."""
        return {_last_name(node) for node in self.nodes}

    @cached_property
    def calls(self) -> set[str]:
        """Return the names of the functions, methods and classes that the code calls."""
        return {_last_name(node.func) for node in self.nodes if isinstance(node, ast.Call)}

    @cached_property
    def functions(self) -> set[str]:
        """Return the names of the file's top-level functions."""
        return {node.name for node in self.tree.body if isinstance(node, ast.FunctionDef)}

    @cached_property
    def methods(self) -> set[str]:
        """Return the names of the methods of the file's classes, and of those classes' bases."""
        classes = [node for node in self.nodes if isinstance(node, ast.ClassDef)]
        methods = (x for each in classes for x in each.body if isinstance(x, ast.FunctionDef))
        bases = (base for each in classes for base in each.bases)
        return {method.name for method in methods} | set(map(_last_name, bases))

    @property
    def reads_standard_input(self) -> bool:
        """Return whether the script may read standard input. Only Python is looked into."""
        if not self.is_python:
            return True
        opened = (x.args[:1] for x in self.nodes if isinstance(x, ast.Call) and _is(x.func, "open"))
        files = {getattr(file, "value", None) for first in opened for file in first}
        by_name = "stdin" in self.names or "fileinput" in self.imports
        return by_name or bool({"input", "raw_input"} & self.calls or {0, "/dev/stdin"} & files)

    @property
    def takes_two_files(self) -> bool:
        """Return whether the script reads `sys.argv[2]`, as one that takes INPUT OUTPUT does."""
        items = (x for x in self.nodes if isinstance(x, ast.Subscript) and _is(x.value, "argv"))
        assigned = (node for node in self.nodes if isinstance(node, ast.Assign))
        unpacked = (node.value for node in assigned if isinstance(node.targets[0], ast.Tuple))
        return any(getattr(item.slice, "value", None) == 2 for item in items) or any(
            _is(node, "argv") for value in unpacked for node in ast.walk(value)
        )

    @property
    def takes_options(self) -> bool:
        """Return whether the program looks at its command line or at its environment."""
        of_mrjob = {"configure_args", "configure_options", "jobconf_from_env"}
        usual = {"argv", "argparse", "optparse", "environ", "getenv"}
        return bool((usual | of_mrjob) & (self.names | self.methods))

    @cached_property
    def parses_in_python_3(self) -> bool:
        """Return whether Python 3 can parse the whole file."""
        try:
            _parse(self.text)
        except UNPARSABLE:
            return False
        return True

    @cached_property
    def is_python_3(self) -> bool:
        """Return whether Python 3 can parse the file, and has the built-in names that it uses."""
        if not self.parses_in_python_3:
            return False
        used = {x.id for x in self.nodes if isinstance(x, ast.Name)} - set(vars(builtins))
        attributes = [node for node in self.nodes if isinstance(node, ast.Attribute)]
        return not (
            PYTHON_2_BUILT_INS & used - self._bound
            or PYTHON_2_METHODS & self.names - self._bound_functions
            or PYTHON_2_MODULES & self.imports
            or PYTHON_2_NAMES & set(map(ast.unparse, attributes))
            or any(isinstance(x, ast.BinOp) and _is(x.left, "print") for x in self.nodes)
        )

    @property
    def _bound_functions(self) -> set[str]:
        return (
            self.functions | self.methods | (PYTHON_2_METHODS if "six" in self.imports else set())
        )

    @property
    def _bound(self) -> set[str]:
        stored = (x for x in self.nodes if isinstance(getattr(x, "ctx", None), ast.Store))
        others = (x for x in self.nodes if isinstance(x, ast.alias | ast.arg))
        return {*map(_last_name, stored), *map(_last_name, others), *self.functions}

    @cached_property
    def compiles_in_python_2(self) -> bool:
        """Return whether Python 2 can parse the file. Python 2 is fetched if it is missing."""
        try:
            command, source = [tools.python2(), "-E", "-c", COMPILE], self.text.encode()
        except UserError:
            raise NeedsALook(f"{self.name} may be Python 2, which is not installed") from None
        # The comment allows the letters outside ASCII that Python 2 would otherwise refuse.
        given = b"# coding: utf-8\n" + source + b"\n"
        return not subprocess.run(command, input=given, capture_output=True, cwd="/").returncode

    @property
    def is_python_2(self) -> bool:
        """Return whether the file needs or names Python 2, and compiles under Python 2."""
        if not self.is_python or (self.is_python_3 and "python2" not in self.shebang):
            return False
        return self.compiles_in_python_2


def not_imported(files: Sequence[Code], importers: Iterable[Code]) -> list[Path]:
    """Return the paths of the files that no other file imports, or of all if each is imported."""
    imported = {name for file in importers for name in file.imports - {file.path.stem}}
    paths = [file.path for file in files]
    return [path for path in paths if path.stem not in imported] or paths


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _placeholder(line: str) -> str:
    """Return a harmless line, such as `pass`, to replace one that cannot be parsed.

    A line that is already such a replacement becomes empty.
    """
    indent, words = line[: len(line) - len(line.lstrip())], line.split()
    if words in (["pass"], ["if", "1:"], ["except:"]):
        return ""
    if words[:1] == ["except"]:
        return f"{indent}except:"
    return indent + ("if 1:" if re.search(r":\s*(#.*)?$", line) else "pass")


def _last_name(node: ast.AST) -> str:
    """Return `stdin` for `stdin`, for `sys.stdin` and for `from sys import stdin`."""
    if isinstance(node, ast.alias):
        return node.name
    return next((getattr(node, x) for x in ("id", "attr", "arg") if hasattr(node, x)), "") or ""


def _is(node: ast.AST, name: str) -> bool:
    return _last_name(node) == name
