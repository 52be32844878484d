"""Finds the user's checkout of POX."""

import os
from pathlib import Path

_CLONE = "git clone https://github.com/noxrepo/pox.git"


class SetupError(Exception):
    """Something that the user must put right. The message says what."""


def find_pox(given: str | None) -> Path:
    """The folder that --pox names, or else POX_HOME."""
    named = given or os.environ.get("POX_HOME")
    if not named:
        dropped = " (sudo drops POX_HOME)" if "SUDO_UID" in os.environ else ""
        raise SetupError(
            f"Name your POX checkout with --pox DIR or POX_HOME{dropped}. To get one: {_CLONE}"
        )
    pox = Path(os.path.realpath(os.path.expanduser(named)))
    for needed in ("pox.py", "pox/boot.py"):
        if not os.path.isfile(pox / needed):
            raise SetupError(
                f"{pox} is not a POX checkout: it has no {needed}. To get one: {_CLONE}"
            )
    return pox
