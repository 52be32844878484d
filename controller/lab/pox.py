"""POX as a child process, with our components and with nothing written to its checkout."""

import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..checkout import SetupError
from ..install import component_files
from .account import caller
from .seal import SCRATCH, SYSTEM_PYTHON, environment

# POX imports its components in order, so this one gets ours in ahead of the checkout's own.
_SEARCH_HERE_FIRST = """\
import os, pox.misc
pox.misc.__path__.insert(0, os.path.join(os.path.dirname(__file__), "lab_misc"))
"""

# Runs a student's file from where it is, so that it finds the files next to it.
_RUN_STUDENTS_FILE = """\
import os, sys
__file__ = {path!r}
sys.path.append(os.path.dirname(__file__))
with open(__file__, "rb") as _source:
    exec(compile(_source.read(), __file__, "exec"))
"""


class Pox:
    """Listens on the loopback of the lab's network namespace."""

    def __init__(
        self,
        checkout: Path,
        components: Sequence[str],
        firewall: str | None = None,
        python: str = SYSTEM_PYTHON,
    ) -> None:
        folder = _write_components(firewall)
        account = caller()
        self.log_path = folder / "pox.log"
        with self.log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    *(python, "-Bu", "pox.py", "lab_components"),
                    *("log.level", "--openflow.of_01=DEBUG"),  # says when it listens
                    *("openflow.of_01", "--address=127.0.0.1", *components),
                ],
                cwd=checkout,
                env={**environment(), "HOME": account.home, "PYTHONPATH": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                user=account.uid,
                group=account.gid,
                extra_groups=account.groups,
            )
        self.wait_for("Listening on", "start")

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_for(self, pattern: str, goal: str, times: int = 1, seconds: float = 30) -> None:
        deadline = time.monotonic() + seconds
        while len(re.findall(pattern, self.log())) < times:
            ended = self._process.poll() is not None
            if ended or time.monotonic() > deadline:
                self.stop()
                tail = "\n".join(f"  {line}" for line in self.log().splitlines()[-15:])
                limit = "" if ended else f" in {seconds:g} s"
                raise SetupError(f"POX did not {goal}{limit}. Its log ends:\n{tail}")
            time.sleep(0.01)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def _write_components(firewall: str | None) -> Path:
    files = component_files("lab_controller", "lab_misc")
    files["lab_components.py"] = _SEARCH_HERE_FIRST.encode()
    if firewall:
        files["lab_misc/firewall.py"] = _RUN_STUDENTS_FILE.format(path=firewall).encode()
    folder = Path(tempfile.mkdtemp(prefix="pox-", dir=SCRATCH))
    folder.chmod(0o755)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
