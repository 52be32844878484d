"""The two slow builds, side by side: one waits on the network and the other on the compiler."""

import threading

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import hadoop, prerequisites, pydoop


def build_missing(*, with_hadoop: bool) -> None:
    if not with_hadoop or hadoop.build().path.exists() or pydoop.build().path.exists():
        return  # One alone is built when it is first needed.
    prerequisites.require_all()
    failures: list[UserError] = []

    def build_pydoop() -> None:
        try:
            pydoop.build().ensure()
        except UserError as failure:
            failures.append(failure)

    beside = threading.Thread(target=build_pydoop, daemon=True)
    beside.start()
    hadoop.build().ensure()
    beside.join()
    if failures:
        raise failures[0]
