"""Finds which fields of a result's lines are the key. A tuple key is printed as several fields."""

import itertools
import re

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.formats.result_folder import ResultFolder

SAMPLED_PAIRS = 200


class KeyFields:
    """Splits the printed lines of one result into the fields of their key and the rest."""

    def __init__(self, result: ResultFolder) -> None:
        separator = result.manifest.separator.encode()
        self.between = re.compile(b"\t|" + re.escape(separator or b"\t"))
        try:
            keys = [key for key, _ in itertools.islice(result.pairs(), SAMPLED_PAIRS)]
        except UserError:  # As for a class that cannot be loaded here.
            keys = []
        # Where every key is None, a line is a row, and any of its columns may be looked for.
        self.is_keyless = bool(keys) and all(key is None for key in keys)
        self.count = max((print_pair(key, None).count(b"\t") + 1 for key in keys), default=1)

    def cut(self, line: bytes) -> tuple[list[str], str]:
        """Return the fields of a line's key, and the rest of the line."""
        parts = self.between.split(line.removesuffix(b"\n"), 0 if self.is_keyless else self.count)
        fields = [part.decode(errors="replace") for part in parts]
        if self.is_keyless:
            return fields, ""
        return fields[: self.count], "".join(fields[self.count :])

    def has(self, line: bytes, key: str) -> bool:
        """Return whether some text is a line's whole key, or one field of that key."""
        fields = self.cut(line)[0]
        return key in fields or key in (between.join(fields) for between in (" ", ", "))

    def holds(self, line: bytes, part: str) -> bool:
        """Return whether the key of a result's line contains some text, in any letter case."""
        return part.casefold() in " ".join(self.cut(line)[0]).casefold()
