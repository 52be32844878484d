"""Reads the output of adudump, a network tool that logs each unit of data (ADU) that hosts send."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydoop_jobs.formats.lazy import pa, pc
from pydoop_jobs.readers import Csv
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.csv.cells import CellType, Readings
from pydoop_jobs.readers.csv.layout import is_blank
from pydoop_jobs.readers.tables import Rows

OTHER_RECORDS = "SYN|RTT|SEQ|CNC|INC|END"
OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
ENDPOINT = rf"{OCTET}(?:\.{OCTET}){{3}}\.\d{{1,5}}"
ANY_ENDPOINT = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})[.:]\d{1,5}", re.ASCII)
NEVER_IN_A_LINE = "\x1f"


def _address(endpoint: str) -> str:
    match = ANY_ENDPOINT.fullmatch(endpoint)
    if not match or max(octets := list(map(int, match.groups()))) > 255:
        raise ValueError(f"{endpoint!r:.60} is not an IPv4 address and a port")
    return ".".join(map(str, octets))


class Sender(CellType):
    """Converts a line of adudump's log to its sender's IP address, or to None if it is no ADU."""

    arrow_type = "string"
    plain = (
        rf"ADU: [\d.]+ {ENDPOINT} [<>]\d* {ENDPOINT} \d+ [A-Z]+(?: -?[\d.]+)?"
        rf"|(?:{OTHER_RECORDS}): [^:\n]*"
    )

    def cast(self, cells: Any, possible: Collection[str]) -> Any:
        from pydoop_jobs.formats.arrays import to_arrow, to_numpy, truths

        is_send = pc.and_kleene(pc.starts_with(cells, "ADU"), cells.is_valid())
        split = pc.split_pattern(cells.filter(is_send), " ", max_splits=5)
        fields, left = split.flatten(), to_numpy(split.offsets)[:-1] + 2
        is_leftwards = truths(pc.starts_with(fields.take(to_arrow(left + 1)), "<"))
        senders = fields.take(to_arrow(left + 2 * is_leftwards))
        addresses = pc.ascii_rtrim(pc.ascii_rtrim(senders, "0123456789"), ".")
        return pc.replace_with_mask(pa.nulls(len(cells), pa.string()), is_send, addresses)

    def readings(self, cell: str) -> Readings:
        return {"": None if is_blank(cell) else self._sender(cell)}

    def _sender(self, record: str) -> str | None:
        kind, *fields = record.upper().split()
        if any(re.search(rf"(ADU|{OTHER_RECORDS}):", field) for field in fields):
            raise ValueError("two records share a line")
        if re.fullmatch(f"({OTHER_RECORDS}):", kind):
            return None
        if kind != "ADU:":
            raise ValueError(f"{kind!r:.40} is not a type of adudump record")
        if len(fields) not in (6, 7):
            raise ValueError(f"an ADU record has 7 or 8 fields, and this has {len(fields) + 1}")
        _, left, direction, right, size, *_ = fields
        if not re.fullmatch(r"[<>]\d*", direction):
            raise ValueError(f"the direction is {direction!r:.40}, not < or >")
        if not size.isdecimal():
            raise ValueError(f"the size {size!r:.40} is not a number")
        left, right = _address(left), _address(right)
        return right if direction[0] == "<" else left

    def may_be_damaged(self, cell: str) -> bool:
        return bool(re.search(rf"(?i)^\s*(ADU|{OTHER_RECORDS}):\s+[\dX]|(\d+\.){{4}}\d", cell))


class AduDump(Csv):
    """Reads adudump's log as a table with one column, `sender`, and a row for each ADU record."""

    def __init__(self) -> None:
        types = {"sender": Sender()}
        super().__init__(names=["sender"], types=types, separator=NEVER_IN_A_LINE, quoting=False)

    def batches(self, source: Source) -> Iterator[Rows]:
        return (Rows(rows.table.drop_null()) for rows in super().batches(source))
