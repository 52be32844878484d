"""Runs a student's controller under bubblewrap, on copies of their files at their real paths.

The controller runs as nobody, has no rights over the lab's network, and sees no other process.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...account import as_caller
from ..network.commands import run
from ..network.namespaces import SCRATCH
from ..plan import Plan
from .finder import Submission
from .python_files import MAX_BYTES
from .visible_files import SYSTEM_FOLDERS, is_in_system_folder, visible_files

LAB_FILES = Path("/.lab")  # the folder in the sandbox for the files that the lab adds

_NOBODY = "65534"
_LIMITS = ("--nproc=500", f"--data={2 * 2**30}", f"--fsize={64 * 2**20}", "--core=0")
_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", "/etc/services")
_GENERATED_FILES = {
    "/etc/hosts": b"127.0.0.1 localhost\n",
    "/etc/passwd": f"nobody:x:{_NOBODY}:{_NOBODY}::/tmp:/bin/sh\n".encode(),
    "/etc/resolv.conf": b"nameserver 127.0.0.1\n",
}


class Confinement:
    """Builds a bubblewrap sandbox that holds in-memory copies of one student's files.

    Each start of a controller gets a new sandbox, so nothing that it writes remains.
    """

    def __init__(self, student: Submission, plan: Plan, lab_files: Mapping[str, bytes]) -> None:
        self._student = student
        self._installed = plan.installed
        self._hidden = set(map(Path, plan.hidden))
        self._root = Path(tempfile.mkdtemp(prefix="confined-", dir=SCRATCH))
        run("mount", "-t", "tmpfs", "-o", "size=512m,nosuid", "confined", str(self._root))
        added = {str(LAB_FILES / name): content for name, content in lab_files.items()}
        for name, content in (_GENERATED_FILES | added).items():
            self._inside(Path(name)).parent.mkdir(parents=True, exist_ok=True)
            self._inside(Path(name)).write_bytes(content)
            self._inside(Path(name)).chmod(0o755 if content.startswith(b"#!") else 0o644)
        with as_caller():
            self._inside(Path("/tmp")).mkdir()
            self._inside(student.folder).mkdir(parents=True, exist_ok=True)
            pox = None if plan.command else student.pox_to_run(Path(plan.pox))
            named = [Path(path) for path in plan.named_files.values()]
            for path in visible_files(student, plan.words, named, self._hidden):
                self._copy(path)
            if pox:
                self._copy(pox)
                self._link_usual_places(pox, plan.named_files)
        if os.geteuid() == 0:
            run("chown", "-hR", f"{_NOBODY}:{_NOBODY}", str(self._root))

    def command(self) -> list[str]:
        """Return the words to put before a command so that it runs in this sandbox."""
        bubblewrap = ["bwrap", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent"]
        bubblewrap += [*self._mounts(), "--chdir", str(self._student.folder)]
        if os.geteuid() == 0:  # Root may be here because the machine has no user namespaces.
            as_nobody = f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"
            dropping = ["setpriv", *as_nobody, "--inh-caps=-all", "--pdeathsig=KILL"]
            return [*bubblewrap, "--cap-add", "ALL", *dropping, "prlimit", *_LIMITS]
        bubblewrap += ["--unshare-user", "--disable-userns", "--uid", _NOBODY, "--gid", _NOBODY]
        return ["setpriv", "--inh-caps=-all", *bubblewrap, "prlimit", *_LIMITS]

    def folders_with(self, module: str) -> list[Path]:
        """Return the student's folders from which a module of that name can be imported."""
        parts = module.split(".")
        files = sorted(self._inside(Path(self._student.top)).rglob(f"{'/'.join(parts)}.py"))
        return [Path("/", file.parents[len(parts) - 1].relative_to(self._root)) for file in files]

    def remove(self) -> None:
        """Unmount the sandbox, discarding the copied files and all that the controller wrote."""
        run("umount", "--lazy", str(self._root))

    def _mounts(self) -> list[str]:
        words = ["--bind", str(self._root), "/", "--proc", "/proc", "--dev", "/dev"]
        words += ["--bind", str(self._inside(Path("/tmp"))), "/dev/shm", "--remount-ro", "/dev"]
        for name in SYSTEM_FOLDERS:
            if os.path.islink(name):
                words += ["--symlink", os.readlink(name), name]
            else:
                words += ["--ro-bind-try", name, name]
        for name in (*_SETTINGS, *self._installed):
            # Without --dir, bubblewrap would make the parent folders readable only by root.
            words += ["--dir", os.path.dirname(name), "--ro-bind-try", name, name]
        for path in self._hidden:
            if is_in_system_folder(path) or any(map(path.is_relative_to, self._installed)):
                cover = (
                    ["--size", "4096", "--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
                )
                words += [*cover, str(path)]
        return words

    def _inside(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def _copy(self, path: Path) -> None:
        """Copy a file or folder into the sandbox, at the same path.

        A symbolic link is copied as a link, without its target. Other students' work, .git, virtual
        environments and very large files are skipped.
        """
        copy = self._inside(path)
        if (
            path in self._hidden
            or path.name in (".git", "__pycache__")
            or is_in_system_folder(path)
        ):
            return
        with suppress(PermissionError, FileExistsError):
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():
                copy.symlink_to(path.readlink())
            elif path.is_dir() and not (path / "pyvenv.cfg").exists():
                copy.mkdir(exist_ok=True)
                for child in path.iterdir():
                    self._copy(child)
            elif path.is_file() and path.stat().st_size <= MAX_BYTES and not os.path.lexists(copy):
                shutil.copyfile(path, copy)
                copy.chmod(0o755 if os.access(path, os.X_OK) else 0o644)

    def _link_usual_places(self, pox: Path, named_files: Mapping[str, str]) -> None:
        """Add symbolic links in the sandbox, so that the file paths in a student's code work.

        The student may have started POX beside the component, in a folder above it, or in POX's
        folder. Courses' templates also look in ~/pox/pox/misc.
        """
        folder = self._student.folder
        links = [(Path(os.environ["LAB_HOME"], "pox"), pox)]
        for level in self._student.levels:
            for path in self._copied_in(level):
                links.append((folder / path.name, path))
                if path.suffix != ".py":
                    links.append((pox / "pox" / "misc" / path.name, path))
        links += [(folder / path.name, path) for path in self._copied_in(pox)]
        links += [(folder / name, Path(path)) for name, path in named_files.items()]
        for link, target in links:
            place = self._inside(Path(os.path.normpath(link)))
            is_free = not (os.path.lexists(place) or is_in_system_folder(link))
            if is_free and place.parent.resolve().is_relative_to(self._root):
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(target)

    def _copied_in(self, folder: Path) -> list[Path]:
        copy = self._inside(folder)
        return [folder / name for name in os.listdir(copy)] if copy.is_dir() else []
