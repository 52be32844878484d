"""Writes a starter file for a student's POX firewall or hub."""

import re
from pathlib import Path

from .checkout import SetupError


def write(kind: str, name: str) -> Path:
    """Write the skeleton of a "firewall" or a "hub" to NAME.py, and return its path.

    Raises SetupError if the file exists, or if POX could not import a module of that name.
    """
    path = Path(name if name.endswith(".py") else f"{name}.py")
    if not re.fullmatch(r"[^\W\d]\w*", path.stem):
        raise SetupError(
            f"--{kind} {name}: POX needs a name of letters, digits and _, such as my_{kind}."
        )
    text = Path(__file__).with_name("templates").joinpath(f"{kind}.template").read_text()
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace("NAME.py", path.name))
    except FileExistsError:
        raise SetupError(f"{path} exists. Remove it, or choose another name.") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    return path
