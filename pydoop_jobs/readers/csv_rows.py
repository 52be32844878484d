"""Some named columns of CSV whose quoted fields may hold line ends. A file is never split."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from pydoop_jobs.analyses import dates
from pydoop_jobs.formats.lazy import LazyModule, pa, pc
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.tables import MAX_TITLE_LINES, TableReader, is_blank

arrow_csv = LazyModule("pyarrow.csv")

DATE_ORDER = "date_order"
MAX_UNDECIDED = 256 << 20
NO_DATE = {"", "na", "n/a", "null", "none", "nan"}


def date_order(text: str) -> str:
    """The parser of the `date_order` setting."""
    if text.lower() not in dates.ORDERS:
        raise ValueError("it takes dmy or mdy")
    return text.lower()


class CsvRows(TableReader):
    """The columns `texts`, then `day`, which is a date or null.

    Day and month are told apart by the job's `date_order` setting, or by any date in the file.
    """

    passes_over = re.compile(r"\.(txt|md|pdf|html?|json|docx?)$", re.IGNORECASE)  # Documents.

    def __init__(self, *texts: str, day: str) -> None:
        self.names = [*texts, day]

    def can_split(self, head: bytes) -> bool:
        return False

    def batches(self, source: Source) -> Iterator[Any]:
        return _File(source, self.names).tables()


class _File:
    def __init__(self, source: Source, names: list[str]) -> None:
        self.source, self.names = source, names
        self.chunks = source.chunks()
        self.order: str | None = source.context.settings.get(DATE_ORDER)
        self.meanings: dict[str, dict[str, Any]] = {}
        self.ambiguous: BadInput | None = None

    def tables(self) -> Iterator[Any]:
        if (rest := self._read_header()) is None:
            return
        waiting = []  # For a date that settles the order of day and month.
        for chunk in itertools.chain([rest], self.chunks):
            table = self._parse_quickly(chunk)
            waiting.append(self._parse_slowly(chunk) if table is None else table)
            if self.order or not self.ambiguous:
                yield from map(self._with_days, waiting)
                waiting.clear()
            elif len(waiting) % 64 == 0 and sum(each.nbytes for each in waiting) > MAX_UNDECIDED:
                break
        if waiting and self.ambiguous:
            raise self.ambiguous

    def _read_header(self) -> text.Chunk | None:
        """Gives what follows the header in its chunk, or None for an empty file."""
        titles: list[tuple[int, str]] = []
        for chunk in self.chunks:
            position = 0
            for number, line in enumerate(re.finditer(rb".*\n", chunk.data), chunk.line):
                position = line.end()
                if self._is_header(decoded := line[0][:-1].decode()):
                    for title in titles:
                        self._pass_over(*title)
                    return chunk._replace(data=chunk.data[position:], line=number + 1)
                titles += [] if is_blank(decoded) else [(number, decoded)]
                if len(titles) > MAX_TITLE_LINES:
                    break
            if len(titles) > MAX_TITLE_LINES:
                break
        if not titles:
            return None
        cause = f"no header with the columns {' and '.join(self.names)} starts the file"
        raise BadInput(self.source.name, titles[0][0], cause, titles[0][1])

    def _pass_over(self, number: int, line: str) -> None:
        cells = next(csv.reader([line], delimiter=self.separator))
        if len(cells) == len(self.headings) and all(cells[at].strip() for at in self.places):
            self.source.reject(
                BadInput(self.source.name, number, "this row stands above the header", line)
            )
        else:
            self.source.pass_over_title(number, line)

    def _is_header(self, line: str) -> bool:
        csv.field_size_limit(2 * text.MAX_RECORD)
        for separator in ",;\t|":
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            headings = [heading.strip().lower() for heading in row]
            if all(name.lower() in headings for name in self.names):
                self.separator, self.headings = separator, headings
                self.places = [headings.index(name.lower()) for name in self.names]
                self.spaced = f"{separator} " in line
                return True
        return False

    def _parse_quickly(self, chunk: text.Chunk) -> Any:
        """None if the chunk ends inside quotes, or holds anything that needs a line number."""
        if not chunk.data or self.spaced or chunk.data.count(b'"') % 2:
            return None
        columns = [str(place) for place in range(len(self.headings))]
        wanted = [str(place) for place in self.places]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(chunk.data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(chunk.data), column_names=columns
                ),
                arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            ).rename_columns(self.names)
            undecided = [self._learn(day) for day in pc.unique(table[self.names[-1]]).to_pylist()]
        except ValueError:
            return None
        return None if any(undecided) and not self.order and not self.ambiguous else table

    def _parse_slowly(self, chunk: text.Chunk) -> Any:
        columns: list[list[str]] = [[] for _ in self.names]
        for number, row, lines in self._rows(chunk):
            try:
                fields = self._fields(row)
                if fields and self._learn(fields[-1]) and not self.ambiguous:
                    cause = (
                        f"cannot tell the day from the month in {fields[-1]!r}: "
                        f"say --set {DATE_ORDER}=dmy or --set {DATE_ORDER}=mdy"
                    )
                    self.ambiguous = BadInput(self.source.name, number, cause)
            except ValueError as cause:
                self.source.reject(BadInput(self.source.name, number, str(cause), lines))
                continue
            for column, field in zip(columns, fields, strict=False):
                column.append(field)
        return pa.table(columns, schema=pa.schema([(name, pa.string()) for name in self.names]))

    def _fields(self, row: list[str] | None) -> Sequence[str]:
        """Empty for a blank row or a repeated header."""
        if row is None:
            raise ValueError("a quotation mark opens a field and none closes it")
        width = len(self.headings)
        if not "".join(row).strip() or [field.strip().lower() for field in row] == self.headings:
            return ()
        if len(row) < width or "".join(row[width:]).strip():
            raise ValueError(f"the header has {width} fields, and this row has {len(row)}")
        return [row[place] for place in self.places]

    def _rows(self, chunk: text.Chunk) -> Iterator[tuple[int, list[str] | None, str]]:
        """Each row with its line number and text. It stops where a row and a chunk both end."""
        pending = deque(chunk.data.decode().split("\n")[:-1])
        number, record, ran_out = chunk.line, list[str](), False

        def lines() -> Iterator[str]:
            nonlocal ran_out
            while True:
                if not pending:
                    if sum(map(len, record)) + len(record) > text.MAX_RECORD:
                        raise BadInput(self.source.name, number, text.TOO_LONG, record[0])
                    if (following := next(self.chunks, None)) is None:
                        ran_out = True
                        return
                    pending.extend(following.data.decode().split("\n")[:-1])
                record.append(pending.popleft())
                yield f"{record[-1]}\n"

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=self.spaced)
        while pending:
            row = next(reader)
            yield number, None if ran_out else row, "\\n".join(record)
            number += len(record)
            record.clear()

    def _learn(self, day: str) -> bool:
        """Whether the date could mean two days. Raises ValueError if it means none."""
        if day not in self.meanings:
            blank = day.strip().lower() in NO_DATE
            found = (
                dict.fromkeys(dates.ORDERS) if blank else dates.readings(dates.split_clock(day)[0])
            )
            self.meanings[day] = found
        found = self.meanings[day]
        if len(found) == 1:
            self.order = self.order or next(iter(found))
        if self.order and self.order not in found:
            raise ValueError(f"{day!r} is not a date in the order {self.order} ({DATE_ORDER})")
        return len(set(found.values())) > 1

    def _with_days(self, table: Any) -> Any:
        spelled = table[self.names[-1]].combine_chunks().dictionary_encode()
        order = self.order or dates.ORDERS[0]
        days = [self.meanings[day][order] for day in spelled.dictionary.to_pylist()]
        column = pa.array(days, pa.date32()).take(spelled.indices)
        return table.set_column(len(self.names) - 1, self.names[-1], column)
