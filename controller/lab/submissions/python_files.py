"""Reads the Python files that users give the lab."""

import os
import warnings
from pathlib import Path
from types import CodeType

from ...checkout import SetupError

MAX_BYTES = 16 * 2**20


def compile_file(path: str) -> CodeType:
    """Compile a file. Raises SetupError, which names the line, if the file is not Python 3."""
    if not os.path.isfile(path):
        raise SetupError(f"{path}: there is no such file.")
    if os.path.getsize(path) > MAX_BYTES:
        raise SetupError(f"{path} is larger than {MAX_BYTES // 2**20} MiB.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return compile(Path(path).read_bytes(), path, "exec")
    except SyntaxError as error:
        place = f"line {error.lineno}: " if error.lineno else ""
        raise SetupError(f"{path}: {place}not Python 3: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise SetupError(f"{path}: not Python 3: {error}") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None


def source_of(path: str | Path) -> str:
    """Return a file's text, to search for words in, or "" if the file cannot be read."""
    try:
        with open(path, errors="replace") as file:
            return file.read(MAX_BYTES)
    except OSError:
        return ""
