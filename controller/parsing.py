"""Keeps POX's packet parser from raising, in memory and with no change to POX's files.

A forwarder such as l2_learning parses each frame that it gets, and loses the frame if that raises.
"""

import functools
import importlib
import logging
from collections.abc import Callable
from typing import Any

log = logging.getLogger("misc.firewall")

Parse = Callable[[Any, bytes], None]


def patch_pox_parser() -> None:
    """Patch POX's packet parser in memory, so that no frame makes it raise an exception.

    ICMP errors are then parsed correctly. Any other header that POX fails on stays raw bytes.
    """
    packets = importlib.import_module("pox.lib.packet")
    # POX's ICMP parser asks for `ipv4.ipv4`, but the name of the module has become the class's.
    packets.ipv4.ipv4 = packets.ipv4
    headers = [importlib.import_module("pox.lib.packet.packet_base").packet_base]
    while headers:
        header = headers.pop()
        headers += header.__subclasses__()
        if "parse" in vars(header):
            header.parse = _without_raising(header.parse)


def _without_raising(parse: Parse) -> Parse:
    @functools.wraps(parse)
    def parse_or_keep_bytes(header: Any, raw: bytes, *arguments: Any, **options: Any) -> Any:
        try:
            return parse(header, raw, *arguments, **options)
        except Exception as error:
            log.debug("POX could not parse a %s header: %r", type(header).__name__, error)
            # This is how POX marks a header that is cut short. It packs such a header unchanged.
            header.raw, header.parsed, header.next = raw, False, None
            return None

    return parse_or_keep_bytes
