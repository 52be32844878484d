"""Reads a policy file, and detects whether it is TOML, an address-pair CSV or a configure.pol."""

import json
import re
import stat
from pathlib import Path

from .course_formats import read_table
from .model import Policy, PolicyError
from .names import NO_NAMES, Names
from .toml_format import read_toml

MAX_BYTES = 8 * 2**20
_TOML_LINE = re.compile(r"\s*(\[\[|default\s*=)", re.IGNORECASE)


def read_policy(path: Path, names: Names = NO_NAMES) -> Policy:
    """Return the policy in a file. Raises PolicyError, which names the file, place and cause."""
    try:
        lines = _read_lines(path)
        if path.suffix.lower() == ".toml" or any(map(_TOML_LINE.match, lines)):
            return read_toml(str(path), lines, names)
        return read_table(str(path), lines, names)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}") from None


def _read_lines(path: Path) -> list[str]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise PolicyError("not a regular file")
    if status.st_size > MAX_BYTES:
        raise PolicyError(f"a policy file holds at most {MAX_BYTES // 2**20} MiB")
    data = path.read_bytes()
    # Every value is ASCII, so a replaced byte is either in a comment or makes its value an error.
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise PolicyError("not a text file; save a spreadsheet as CSV")
    if not text.strip():
        raise PolicyError("the file is empty")
    return re.split(r"\r\n?|\n", text.replace("\N{NO-BREAK SPACE}", " "))
