"""Watches a task for `trace`, and turns all that it saw into rows of text."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from pydoop_jobs.formats.printing import StandsForText, editable, in_full
from pydoop_jobs.programs.program import Translation, as_it_is
from pydoop_jobs.worker.groups import Groups
from pydoop_jobs.worker.task import Context


class Row(NamedTuple):
    """An input record or an emitted pair as text, as `trace` and the workbench show it."""

    key: str
    value: str | None
    keys: list[str]  # The shuffle keys that this row leads to or comes from.


class StageWatcher:
    """Records every input record and emitted pair in one task process, for `trace`."""

    def __init__(self, translation: Translation, *, all_text: bool) -> None:
        """Start empty. With `all_text`, as for scripts, strings are shown with no quotes."""
        self.user_pairs, self.all_text = translation.user_pairs, all_text
        self.files: dict[str, None] = {}
        self.records: list[tuple[str, str, str]] = []  # The key, the value, and both as a cause.
        self.rows: dict[str, list[Row]] = defaultdict(list)  # By the kind of stage.
        self.caused: dict[str, set[str]] = defaultdict(set)  # The keys that each record led to.
        self.latest: tuple[Any, Any, str] = (self, self, "")

    def read(self, name: str, records: Iterable[tuple[Any, ...]]) -> None:
        self.files[name] = None
        for record in records:
            key, value = (None, *record)[-2:]
            self.records.append(("" if key is None else str(key), str(value), repr((key, value))))

    def emitted(self, role: str, context: Context, key: Any, value: Any) -> None:
        rows = list(
            self._rows(key, value, is_printed=role == "reducer" or not context.task.reducers)
        )
        if role == "mapper":
            self.caused[self._cause(context)].update(row.key for row in rows)
        elif role == "reducer" and self.user_pairs is as_it_is:
            rows = [row._replace(keys=[self._shown(context.key)]) for row in rows]
        self.rows[role] += rows

    def grouped(self, groups: Groups) -> None:
        pairs = (
            pair
            for key, values in groups
            for value in values
            for pair in self.user_pairs(key, value)
        )
        for key, same in itertools.groupby(pairs, itemgetter(0)):
            values = in_full([value for _, value in same])
            self.rows["shuffle"].append(Row(self._shown(key), values, [self._shown(key)]))

    def summary(self) -> dict[str, Any]:
        # A script does not say which line it is at, so a line is linked to the keys that it holds.
        known = {cause for _, _, cause in self.records}
        unplaced = set().union(*(keys for cause, keys in self.caused.items() if cause not in known))
        for key, value, cause in self.records:
            keys = self.caused[cause] | unplaced.intersection(f"{key} {value}".split())
            self.rows["input"].append(Row(key, value, sorted(keys)))
        return {"files": list(self.files), **self.rows}

    def _cause(self, context: Context) -> str:
        """Return the mapper's current record as text, to link the pairs it emits to the record."""
        key, value, _ = self.latest
        if key is not context.key or value is not context.value:
            self.latest = context.key, context.value, repr((context.key, context.value))
        return self.latest[2]

    def _rows(self, key: Any, value: Any, *, is_printed: bool) -> Iterator[Row]:
        for user_key, user_value in self.user_pairs(key, value):
            is_key_alone = user_value is None and (self.all_text or is_printed)
            shown = None if is_key_alone else self._shown(user_value)
            yield Row(self._shown(user_key), shown, [self._shown(user_key)])

    def _shown(self, item: object) -> str:
        if self.all_text:
            return str(item)
        return editable(item) if isinstance(item, str | StandsForText) else in_full(item, repr)
