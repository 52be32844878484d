"""Runs Open vSwitch's tools."""

import subprocess

from ...checkout import SetupError


def run(*command: str) -> str:
    """Run a command and return its output. Raises SetupError if it fails or hangs."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise SetupError(f"{command[0]} did not finish in a minute.") from None
    if done.returncode:
        raise SetupError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
