"""The output of adudump. Each ADU record gives its sender's address."""

import re
from typing import Any

from pydoop_jobs.analyses.line_records import LineFormat
from pydoop_jobs.formats.lazy import arrays, np, pa, pc

OTHER_RECORDS = "SYN|RTT|SEQ|CNC|INC|END"
OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
ENDPOINT = rf"{OCTET}(?:\.{OCTET}){{3}}\.\d{{1,5}}"
ANY_ENDPOINT = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})[.:]\d{1,5}", re.ASCII)


def _address(endpoint: str) -> str:
    match = ANY_ENDPOINT.fullmatch(endpoint)
    if not match or max(octets := list(map(int, match.groups()))) > 255:
        raise ValueError(f"{endpoint!r:.60} is not an IPv4 address and a port")
    return ".".join(map(str, octets))


class AduDump(LineFormat):
    columns = {"sender": "string"}  # noqa: RUF012
    clean = (
        rf"ADU: [\d.]+ {ENDPOINT} [<>]\d* {ENDPOINT} \d+ [A-Z]+(?: -?[\d.]+)?"
        rf"|(?:{OTHER_RECORDS}): [^:\n]*"
    )

    @staticmethod
    def resembles_record(line: str) -> bool:
        return bool(re.search(rf"(?i)^\s*(ADU|{OTHER_RECORDS}):\s+[\dX]|(\d+\.){{4}}\d", line))

    @staticmethod
    def is_header(line: str) -> bool:
        headings = r"(?i)\b(type|time\w*|src|source|dst|dest\w*|dir\w*|size|bytes)\b"
        return len(re.findall(headings, line[:4096])) >= 3

    def parse_clean(self, lines: Any) -> Any:
        sends = lines.filter(pc.starts_with(lines, "ADU"))
        fields = pc.split_pattern(sends, " ", max_splits=5).flatten()
        left = np.arange(2, len(fields), 6)
        leftwards = pc.starts_with(fields.take(arrays.to_arrow(left + 1)), "<").cast(pa.int8())
        senders = fields.take(arrays.to_arrow(left + 2 * arrays.to_numpy(leftwards)))
        addresses = pc.ascii_rtrim(pc.ascii_rtrim(senders, "0123456789"), ".")
        return pa.Table.from_arrays([addresses], ["sender"])

    def parse_line(self, line: str) -> tuple[str] | None:
        kind, *fields = line.upper().split()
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
        return ((_address(left), _address(right))[direction[0] == "<"],)
