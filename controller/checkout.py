"""Finds the user's checkout of POX, or clones one into their cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from .account import as_caller, caller

URL, BRANCH = "https://github.com/noxrepo/pox.git", "halosaur"
COMMIT = "20d291825de5e1038e4500382e842e4f95b5731a"

_HOW_TO_CLONE = f"git clone --branch {BRANCH} {URL}"
_SECONDS_TO_CLONE = 120


class SetupError(Exception):
    """Reports a problem with the user's options, files or machine, and says how to fix it."""


def find_pox(given: str | None, may_clone: bool = True) -> Path:
    """Return the POX checkout to use: the folder `given`, or POX_HOME, or the clone in the cache.

    If `may_clone` is true, a missing clone is made first. Raises SetupError if the folder is not
    POX.
    """
    named = given or os.environ.get("POX_HOME")
    if not named:
        cached = _cache() / f"pox-{COMMIT[:12]}"
        if may_clone and not is_pox(cached):
            _clone(os.environ.get("POX_URL") or URL, cached)
        return cached
    pox = Path(os.path.realpath(os.path.expanduser(named)))
    if not is_pox(pox):
        raise SetupError(
            f"{pox} is not a POX checkout: it lacks pox.py or pox/boot.py. "
            f"To get one: {_HOW_TO_CLONE}"
        )
    return pox


def is_pox(folder: Path) -> bool:
    """Return whether a folder is the top of a copy of POX, of any version."""
    return os.path.isfile(folder / "pox.py") and os.path.isfile(folder / "pox" / "boot.py")


def runs_on_python_3(pox: Path) -> bool:
    """Return whether a copy of POX is complete, and of version 0.7 or later."""
    with suppress(OSError):
        core = (pox / "pox" / "core.py").read_text(errors="replace")
        version = re.search(r"version\s*=\s*\((\d+),\s*(\d+)", core)
        if version and (pox / "pox" / "lib" / "revent").is_dir():
            return (int(version[1]), int(version[2])) >= (0, 7)
    return False


def _cache() -> Path:
    """Return the cache folder of pydoop-jobs. Under sudo, use the home of the user who ran sudo."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path(caller().home, ".cache"), "pydoop-jobs")
    named = os.environ.get("PYDOOP_JOBS_CACHE")
    return Path(os.path.realpath(os.path.expanduser(named or usual)))


def _clone(url: str, target: Path) -> None:
    """Clone POX at the pinned commit into `target`.

    The folder appears whole or not at all, even when two commands clone at once.
    """
    if not shutil.which("git"):
        raise SetupError("Cloning POX needs git: sudo apt-get install git")
    if os.path.lexists(target):
        raise SetupError(f"The clone of POX in {target} is damaged. Delete it, and run this again.")
    source = re.sub(r"//[^/]*@", "//", url)  # without a password
    print(f"Cloning POX from {source} into {target} (once)", file=sys.stderr, flush=True)
    with as_caller():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=f"{target.name}.partial-", dir=target.parent))
    try:
        cause = _git("clone", "--quiet", "--no-checkout", "--", url, str(draft / "pox"))
        if not cause and _git("-C", str(draft / "pox"), "checkout", "--quiet", "--detach", COMMIT):
            cause = f"it lacks the commit {COMMIT[:7]} of the branch {BRANCH}"
        if cause:
            raise SetupError(
                f"POX could not be cloned from {source}: {cause}\n"
                f"Where there is a network, run: {_HOW_TO_CLONE}\n"
                "Then name that folder with --pox DIR or POX_HOME, or a mirror with POX_URL."
            )
        try:
            (draft / "pox").rename(target)
        except OSError:
            if not is_pox(target):
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _git(*arguments: str) -> str:
    """Run git as the user who gave the command. Return its error message, or "" on success."""
    account = caller()
    try:
        done = subprocess.run(
            ["git", *arguments],
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0", "HOME": account.home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_CLONE,
            **account.popen_options(),
        )
    except subprocess.TimeoutExpired:
        return f"git did not finish in {_SECONDS_TO_CLONE} s"
    if not done.returncode:
        return ""
    return done.stderr.strip().partition("\n")[0].removeprefix("fatal: ") or "git failed"
