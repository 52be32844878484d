"""Uploads a job's local input to HDFS. A file is sent again only if it has changed."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hdfs_tools import sources
from hdfs_tools.console import Progress, counted, size_in_words, tell
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import SMALL, SMALL_WRITERS, WRITERS, Hdfs
from hdfs_tools.sources import SourceFile
from hdfs_tools.toolchain.builds import fingerprint
from pydoop_jobs.results.history import UPLOADS
from pydoop_jobs.results.publishing import Writer


def upload(
    hdfs: Hdfs, writer: Writer, files: Sequence[SourceFile], scratch: Path, staging: str
) -> dict[str, str]:
    """Copy the input files that are on this machine to HDFS, and return their paths by name."""
    local = [file for file in files if file.hdfs is None]
    # A table or a pipe's text is of no use to a later job, so it goes with the staging folder.
    scratch_prefix = f"{scratch.resolve()}/"
    passing = [file for file in local if file.path.startswith(scratch_prefix)]
    paths = {}
    for number, file in enumerate(passing):
        paths[file.name] = _path_in(f"{staging}/input-{number}", file)
        writer.write(paths[file.name], Path(file.path))
    paths |= _upload_to_keep(hdfs, [file for file in local if file.name not in paths])
    if passing:
        writer.finish_writes()
    return paths


def _upload_to_keep(hdfs: Hdfs, local: Sequence[SourceFile]) -> dict[str, str]:
    if not local:
        return {}
    root = hdfs.absolute(UPLOADS)
    paths = {
        file.name: _path_in(posixpath.join(root, fingerprint(file.path, file.stamp)), file)
        for file in local
    }

    def send(file: SourceFile) -> None:
        hdfs.write_once(paths[file.name], _unchanged(file))

    missing = [file for file in local if not hdfs.status(paths[file.name])]
    if missing:
        size = size_in_words(sum(file.size for file in missing))
        tell(f"Uploading {counted(len(missing), 'file')}, {size}")
        few_large = sum(file.size > SMALL for file in missing) <= WRITERS
        writers = SMALL_WRITERS if few_large else WRITERS
        with ThreadPoolExecutor(writers) as pool, Progress("Uploading") as progress:
            for done, _ in enumerate(pool.map(send, missing), 1):
                progress.show(f"{done:,} of {len(missing):,} files")
    return paths


def _path_in(folder: str, file: SourceFile) -> str:
    """Return the HDFS path under `folder` for a local file, with `_` for forbidden characters."""
    return folder + re.sub("[:\ud800-\udfff]", "_", "/" + file.full_name.lstrip("/"))


def _unchanged(file: SourceFile) -> Iterator[bytes]:
    yield from file.pieces()
    if sources.local_file(file.path).stamp != file.stamp:
        raise UserError(f"{file.name} changed while it was being uploaded")
