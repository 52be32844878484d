"""Chooses the sandbox's ports: those that course handouts name if they are free, or else others."""

import errno
import re
import socket

HDFS, NAME_NODE_PAGES, RESOURCE_MANAGER_PAGES, HISTORY_PAGES = 9000, 9870, 8088, 19888
# The last is that of Michael Noll's tutorials, which many courses follow.
USUAL_HDFS = re.compile(
    r"hdfs://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(?:9000|8020|54310))?(?![\w.:-])",
    re.IGNORECASE,
)


def _is_taken(family: socket.AddressFamily, host: str, port: int) -> bool:
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as failure:
        return failure.errno == errno.EADDRINUSE
    return False


def usual_or_free(usual: int) -> str:
    """Return `localhost:PORT` with the usual port if that is free, or else with any free port.

    The port must be free under IPv6 too, where a client may look first.
    """
    if not _is_taken(socket.AF_INET, "127.0.0.1", usual) and not _is_taken(
        socket.AF_INET6, "::1", usual
    ):
        return f"localhost:{usual}"
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"localhost:{server.getsockname()[1]}"
