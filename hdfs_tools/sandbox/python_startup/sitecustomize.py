"""Lets a script under `pydoop-python` fork after pandas or fsspec has read HDFS."""

import contextlib
import importlib
import os
import sys


def _keep_clients() -> None:
    if "hdfs_native.fsspec" in sys.modules:
        importlib.import_module("hdfs_tools.native_client").keep_fsspecs_clients()


if __name__ == "sitecustomize":
    os.register_at_fork(before=_keep_clients)
    # The script's own children may be other Pythons, and this Python may have such a module too.
    here, _, rest = os.environ.pop("PYTHONPATH").partition(":")
    os.environ.update({"PYTHONPATH": rest} if rest else {})
    sys.path.remove(here)
    ours = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)
