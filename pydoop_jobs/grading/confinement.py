"""Keeps a student's program from the answers, the marks and the network, as well as it can."""

import itertools
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import tools
from pydoop_jobs.engines import first_use
from pydoop_jobs.grading import restrictions

DISK = 256 << 20  # Of scratch space.
OURS = Path(__file__).parents[2]
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
DEVICES = ("/proc", "/dev/zero", "/dev/random", "/dev/urandom")
SPARE_ACCOUNTS = range(61_000, 65_000)


class Cell(NamedTuple):
    """How to start one student's confined process: a command prefix, folders and restrictions."""

    command: list[str]  # What goes before its Python.
    home: Path  # Where it finds the folder that was laid out for it.
    scratch: Path
    restrictions: dict[str, Any] | None = None  # The arguments of `restrictions.enter`.


def _needed() -> list[Path]:
    """Return the paths that a student's process must be able to read, such as Python's.

    The project's checkout is not among them, since it may hold a solution.
    """
    ours = [OURS / name for name in ("pydoop_jobs", "hdfs_tools", "pydoop.py")]
    builds = [build.path for build in first_use.builds(with_sandbox=False).values()]
    installed = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    python = [Path(sys.prefix), Path(sys.base_prefix), *installed]
    return [path for path in [*map(Path, SYSTEM), *python, *ours, *builds] if path.exists()]


def _try(command: Sequence[str]) -> None:
    trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if trial.returncode:
        raise UserError(trial.stderr.strip().rpartition("\n")[2] or f"{command[0]} failed")


class Confinement:
    """The base of the ways to sandbox a student's program. This class itself confines nothing."""

    def cell(self, folder: Path, also: Sequence[Path], secrets: Sequence[Path]) -> Cell:
        """Return how to start the student's program whose files are in `own`.

        The program may also read the paths in `also`, and none of those in `secrets`.
        """
        return Cell([], folder, folder / "tmp")


class Bubblewrap(Confinement):
    """Confines a submission to namespaces that hold only Python and the submission's files."""

    HOME = Path("/entry")

    def __init__(self, program: str) -> None:
        self.visible = _needed()
        usage = subprocess.run([program, "--help"], capture_output=True, text=True).stdout
        self.is_sized = "--size" in usage  # Since 0.7.
        self.command = [program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        self.command += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
        _try([*self.command, *self._bound(self.visible), "true"])

    def _bound(self, paths: Sequence[Path]) -> list[str]:
        return [word for path in paths for word in ("--ro-bind", str(path), str(path))]

    def cell(self, folder: Path, also: Sequence[Path], secrets: Sequence[Path]) -> Cell:
        command = list(self.command)
        for place in ("/tmp", "/dev/shm"):
            in_memory = ["--size", str(DISK), "--tmpfs"]
            command += [*(in_memory if self.is_sized else ["--bind", str(folder / "tmp")]), place]
        command += ["--remount-ro", "/dev", *self._bound([*self.visible, *also])]
        command += ["--ro-bind", str(folder), str(self.HOME)]
        for secret, path in itertools.product(filter(Path.exists, secrets), self.visible):
            if secret.is_relative_to(real := path.resolve()):
                cover = str(folder / "empty") if secret.is_dir() else os.devnull
                command += ["--ro-bind", cover, str(path / secret.relative_to(real))]
        (folder / "empty").mkdir(exist_ok=True)
        return Cell([*command, "--remount-ro", "/", "--chdir", "/tmp"], self.HOME, Path("/tmp"))


class Landlock(Confinement):
    """Confines a submission with Linux's Landlock, so that it can open only the files it needs."""

    def __init__(self) -> None:
        if not restrictions.landlock_version():
            raise UserError("the kernel has no Landlock")
        self.visible = _needed()

    def cell(self, folder: Path, also: Sequence[Path], secrets: Sequence[Path]) -> Cell:
        tops = [path.resolve() for path in [*self.visible, *also, *map(Path, DEVICES)]]
        readable = [folder, *(path for top in tops for path in _without(top, secrets))]
        given = {
            "readable": list(map(str, readable)),
            "listable": [str(top) for top in tops if top.is_dir()],
            "writable": str(folder / "tmp"),
            "has_separate_account": False,
        }
        return Cell([], folder, folder / "tmp", given)


def _without(path: Path, secrets: Sequence[Path]) -> Iterator[Path]:
    """Yield the paths under a folder that hold no secret.

    Landlock can only allow, so a folder that holds a secret is allowed piece by piece.
    """
    if not any(secret.is_relative_to(path) for secret in secrets):
        yield path
    elif path not in secrets:
        for inner in path.iterdir():
            yield from () if inner.is_symlink() else _without(inner, secrets)


class SeparateAccount(Landlock):
    """Confines a submission by running it under an unused user ID. Only root can do that."""

    def __init__(self, secrets: Sequence[Path]) -> None:
        if os.geteuid() or not shutil.which("setpriv"):
            raise UserError("only root, with setpriv, can give a submission an account of its own")
        self.visible, self.options = _needed(), ["--inh-caps=-all"]
        taken = {account.pw_uid for account in pwd.getpwall()}
        spare = [number for number in SPARE_ACCOUNTS if number not in taken]
        start = os.getpid() % len(spare)  # Another `grade` may be running.
        self.accounts = itertools.cycle(spare[start:] + spare[:start])
        if restrictions.landlock_version():
            # Python and the cache may lie in root's home. Landlock then decides what is opened.
            self.options = ["--securebits=+no_setuid_fixup", "--inh-caps=-all,+dac_override"]
            self.options += ["--ambient-caps=+dac_override", "--bounding-set=-all,+dac_override"]
        become = self._become(next(self.accounts))
        for path in self.visible:
            try:
                _try([*become, "stat", "--", str(path)])
            except UserError as failure:
                raise UserError(f"another account cannot use Python here: {failure}") from None
        for secret in () if restrictions.landlock_version() else secrets:
            reaches = ["-r", str(secret), "-o", "-w", str(secret), "-o", "-x", str(secret)]
            if not subprocess.call([*become, "test", *reaches]):
                raise UserError(f"other accounts can reach {secret}: run `chmod go-rwx` on it")

    def _become(self, account: int) -> list[str]:
        ids = [f"--reuid={account}", f"--regid={account}", "--clear-groups"]
        return ["setpriv", *ids, *self.options, "--no-new-privs"]

    def cell(self, folder: Path, also: Sequence[Path], secrets: Sequence[Path]) -> Cell:
        account, cell = next(self.accounts), super().cell(folder, also, secrets)
        for path in [folder, *folder.rglob("*")]:  # It may read these, and write only its scratch.
            os.chown(path, account if path.is_relative_to(cell.scratch) else 0, account)
            path.chmod(0o750)
        assert cell.restrictions
        given = cell.restrictions | {"has_separate_account": True}
        return cell._replace(command=self._become(account), restrictions=given)


def best(secrets: Sequence[Path]) -> Confinement:
    """Return the strongest sandbox for students' code that works here. It hides `secrets`."""

    def bubblewrap() -> Confinement:
        if not (program := shutil.which("bwrap")):
            _try(["unshare", "--map-root-user", "true"])  # Else it is not worth fetching.
            program = str(tools.fetched("bubblewrap").ensure() / "bin/bwrap")
        return Bubblewrap(program)

    ways: list[Callable[[], Confinement]] = [bubblewrap, lambda: SeparateAccount(secrets), Landlock]
    causes = []
    for way in ways:
        try:
            return way()
        except UserError as failure:
            causes.append(f"- {failure}\n")
    raise UserError(
        f"submissions cannot be confined on this machine:\n{''.join(causes)}"
        "--unconfined runs them with all of your rights, so read them first"
    )
