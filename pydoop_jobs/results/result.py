"""Provides `Result`, through which Python reads, saves and removes a finished job's output."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from hdfs_tools import engines
from hdfs_tools.errors import UserError, for_python_callers
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.loading.modules import IMPORTING
from pydoop_jobs.results import history, seeking
from pydoop_jobs.results.saving import ResultFile
from pydoop_jobs.results.tables import ResultTable

SHOWN_ROWS = 10


class StepResult(NamedTuple):
    """The counters of one of a job's steps."""

    counters: Counters


class Pairs:
    """An iterable of a result's `(key, value)` pairs, which are read from HDFS at each pass."""

    def __init__(self, result: "Result") -> None:
        self._result = result

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return itertools.chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[tuple[Any, Any]]]:
        with self._result._opened() as folder:
            pairs = folder.pairs()
            # The first are few, since they may be all that is wanted.
            for size in itertools.chain([SHOWN_ROWS + 1], itertools.repeat(500)):
                if not (some := list(itertools.islice(pairs, size))):
                    return
                yield some

    def __repr__(self) -> str:
        first = list(itertools.islice(self, SHOWN_ROWS + 1))
        more = ", …" if len(first) > SHOWN_ROWS else ""
        return f"<pairs {', '.join(map(repr, first[:SHOWN_ROWS]))}{more}>"


class Result:
    """A finished job's output in HDFS. `run` returns one, and `Result.open` opens an earlier one.

    Every method raises `JobError` if the output has since been removed or replaced.

    Attributes:
        counters: The job's counters, by `(group, name)`.
        steps: Each step's `counters`, in the order of the steps.

    Example:
        >>> from pydoop_jobs import run
        >>> result = run("wordcount", ["b a b", "c"])
        >>> list(result.pairs), result.get("b")
        ([('a', 1), ('b', 2), ('c', 1)], [2])
        >>> result.remove()
    """

    def __init__(self, folder: ResultFolder, engine: str) -> None:
        self._path, self._described, self._engine = folder.path, folder.name, engine
        self._manifest = manifest = folder.manifest
        self.counters = counters.from_rows(manifest.counters)
        self.steps = [
            StepResult(counters.from_rows(step.counters)) for step in manifest.steps or []
        ]

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, engine: str | None = None) -> "Result":
        """Open an earlier result.

        Args:
            path: The result's folder in HDFS. A relative path starts at the user's home there.
            engine: "local", "yarn" or "cluster", which says whose HDFS that is.

        Raises:
            JobError: If there is no such folder, or it has no `part-*` files.
        """
        with engines.connect(engine) as hadoop:
            return cls(ResultFolder.named(hadoop.hdfs, os.fspath(path)), hadoop.engine)

    @property
    def path(self) -> str:
        """Return the result's folder in HDFS."""
        return self._path

    @property
    def pairs(self) -> Pairs:
        """Return each key and value, with the types that the job emitted."""
        return Pairs(self)

    @for_python_callers
    def get(self, key: Any) -> list[Any]:
        """Return the list of the values that the result has under one key, which may be empty.

        It reads only a small part of the result if the reducer emitted the keys that it was given.
        """
        with self._opened() as folder:
            return seeking.values_of(folder, key)

    @for_python_callers
    def save(self, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result to a file on this machine.

        Args:
            file: The path. `.csv`, `.jsonl` and `.parquet` give a table, and others the lines.
            overwrite: Whether to replace a file that exists.

        Raises:
            JobError: If the file exists, or a value does not fit the table's format.
        """
        with IMPORTING:  # While another thread loads a job, the working folder may be another.
            destination = ResultFile("save", os.fspath(file), overwrite)
        with self._opened() as folder:
            destination.save(folder)

    @for_python_callers
    def remove(self) -> None:
        """Delete the result from HDFS. It stays until then, even if it was given no name."""
        with self._opened() as folder:
            history.remove(folder)

    @for_python_callers
    def to_arrow(self) -> Any:
        """Return the result as an Arrow table, in memory, with a row for each pair."""
        with self._opened() as folder:
            return ResultTable(folder).to_arrow()

    @for_python_callers
    def to_pandas(self) -> Any:
        """Return the result as a `pandas.DataFrame`, with a row for each pair."""
        try:
            import pandas  # noqa: F401
        except ImportError:
            raise UserError("to_pandas needs pandas: install it, or use to_arrow") from None
        with self._opened() as folder:
            return ResultTable(folder).to_pandas()

    def _parts(self, hdfs: Hdfs) -> ResultFolder:
        folder = ResultFolder(hdfs, self._path)
        if not folder.all_files or folder.manifest.run != self._manifest.run:
            raise UserError(f"{self._described} has been removed or replaced")
        return folder

    @contextmanager
    def _opened(self) -> Iterator[ResultFolder]:
        """Connect to HDFS, and give the result's folder.

        The sandbox may have stopped since, and has other ports when it starts again.
        """
        with engines.connect(self._engine) as hadoop:
            yield self._parts(hadoop.hdfs)

    def __repr__(self) -> str:
        try:
            shown = repr(self.pairs).removeprefix("<pairs ").removesuffix(">")
        except UserError as failure:  # A debugger or a notebook asks unbidden.
            shown = str(failure)
        return f"<Result of {self._manifest.job or 'a job'}: {shown}>"

    def _repr_html_(self) -> str:
        from pydoop_jobs.report import page

        with self._opened() as folder:
            rows = list(itertools.islice(ResultTable(folder).rows(), SHOWN_ROWS + 1))
        names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        cells = [[row.get(name, "") for name in names] for row in rows[:SHOWN_ROWS]]
        return page.section(self._manifest, page.FirstRows(names, cells, len(rows) > SHOWN_ROWS))
