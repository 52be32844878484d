"""Sends YARN's nodes the code that they lack, as archives in HDFS that later jobs reuse."""

import importlib.metadata
import io
import os
import posixpath
import re
import sysconfig
import tarfile
from collections.abc import Callable, Iterable, Iterator
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement

import hdfs_tools
import pydoop_jobs
from hdfs_tools import sources
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.toolchain import pydoop, tools
from hdfs_tools.toolchain.builds import fingerprint
from pydoop_jobs.results.history import ARCHIVES
from pydoop_jobs.worker import native

TASK_PACKAGES = ["chardet", "cloudpickle", "cramjam", "msgspec", "numpy", "pyarrow"]
TASK_PACKAGES += ["python-calamine", "python-dateutil"]
TASK_PACKAGES += ["filelock", "hdfs-native", "platformdirs"]  # A job's file may import `run`.
NOT_NEEDED = {"tests", "include", "..", "__pycache__"}
USES_HDFS = re.compile(rb"pydoop.*\b(hdfs|hadut|avrolib)\b")
UNUSED_OF_PYTHON = re.compile(r"include/|share/|man/|bin/(?!python3$)|lib/python3\.1/|.*\.a$")
CONDA_PYTHON = tools.fetched(tools.NODES_PYTHON)
Entries = Iterable[tuple[str, Path]]


def _distributions(names: Iterable[str]) -> dict[str, importlib.metadata.Distribution]:
    found = {}
    for name in names:
        found[name] = distribution = importlib.metadata.distribution(name)
        needs = map(Requirement, distribution.requires or [])
        found |= _distributions(
            need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})
        )
    return found


def _under(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    for file in sorted(folder.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield prefix + str(file.relative_to(folder)), file


def ownerless(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Return a tar entry with no owner.

    A node's `tar` may run as root in a container, and fail to give a file to an unknown user.
    """
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def _tar(entries: Entries) -> Iterator[bytes]:
    """Yield a tar archive a file at a time, so that it goes to HDFS with no copy on disk."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w|", dereference=True) as archive:
        for name, file in entries:
            archive.add(file, name, recursive=False, filter=ownerless)
            # A node cannot keep what it compiles, and NumPy and Arrow would take each task seconds.
            if name.endswith(".py") and os.path.exists(compiled := cache_from_source(file)):
                archive.add(compiled, cache_from_source(name), filter=ownerless)
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


class Shipment:
    """Uploads archives for YARN's nodes to HDFS, once. Each method returns `path#link name`."""

    def __init__(self, hdfs: Hdfs) -> None:
        self.hdfs = hdfs

    def _stored(self, link: str, name: str, pieces: Callable[[], Iterable[bytes]]) -> str:
        path = posixpath.join(self.hdfs.absolute(ARCHIVES), f"{link}-{name}")
        if not self.hdfs.status(path):
            say(f"Sending {link} to HDFS (once)")
            self.hdfs.write_once(path, pieces())
        return f"{path}#{link}"

    def libraries(self, imported: Iterable[str]) -> str:
        """Upload Pydoop, our dependencies and `imported` packages, and return the archive's URI."""
        owners = importlib.metadata.packages_distributions() if imported else {}
        found = _distributions(
            [*TASK_PACKAGES, *(each for name in imported for each in owners.get(name, ()))]
        )

        def entries() -> Iterator[tuple[str, Path]]:
            yield from _under(pydoop.site())
            for distribution in found.values():
                for file in distribution.files or []:
                    if NOT_NEEDED.isdisjoint(file.parts):
                        yield str(file), Path(str(distribution.locate_file(file)))

        versions = sorted(f"{name}=={each.version}" for name, each in found.items())
        name = fingerprint(pydoop.build().name, sysconfig.get_platform(), *versions)
        return self._stored("libraries", f"{name}.tar", lambda: _tar(entries()))

    def worker(self, bundle: Path) -> str:
        """Upload our Python code and compiled modules, and return their archive's URI."""
        folders = [Path(str(package.__file__)).parent for package in (pydoop_jobs, hdfs_tools)]
        files = [entry for folder in folders for entry in _under(folder, f"{folder.name}/")]
        code = [(name, file) for name, file in files if name.endswith(".py")]
        code += _under(native.build().ensure())
        if any(USES_HDFS.search(file.read_bytes()) for file in bundle.rglob("*.py")):
            code += _under(pydoop.hdfs_library().ensure())
        name = fingerprint(*(item for entry in code for item in entry))
        return self._stored("worker", f"{name}.tar", lambda: _tar(code))

    def packages(self, folder: Path, link: str = "packages") -> str:
        """Upload a cached folder, such as a job's requirements, and return its archive's URI."""
        return self._stored(link, f"{folder.name}.tar", lambda: _tar(_under(folder)))

    def has_sent_python(self) -> bool:
        path = posixpath.join(self.hdfs.absolute(ARCHIVES), f"python-{CONDA_PYTHON.name}.tar")
        return self.hdfs.status(path) is not None

    def conda_python(self) -> str:
        """Upload conda-forge's Python for nodes that lack one, and return the archive's URI."""

        def entries() -> Entries:
            found = _under(CONDA_PYTHON.ensure())
            return [entry for entry in found if not UNUSED_OF_PYTHON.match(entry[0])]

        return self._stored("python", f"{CONDA_PYTHON.name}.tar", lambda: _tar(entries()))

    def python(self, archive: str) -> str:
        """Upload the Python archive that `--python-archive` names, and return its URI."""
        file = sources.local_file(archive)
        suffix = next((s for s in (".tar.gz", ".tgz", ".tar") if archive.endswith(s)), None)
        if suffix is None:
            raise UserError(f"--python-archive {archive}: it must be a .tar.gz, .tgz or .tar")
        return self._stored("python", fingerprint(file.path, file.stamp) + suffix, file.pieces)


def bundle_archive(folder: Path) -> str:
    """Pack the folder of a job's files as a tar, and return the URI for Hadoop to upload."""
    archive = folder.with_suffix(".tar")
    with archive.open("wb") as out:
        out.writelines(_tar(_under(folder)))
    return f"{archive.as_uri()}#bundle"
