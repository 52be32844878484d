"""Lets `import pydoop` work in any script or notebook. The real one is in the user's cache."""

import importlib
import sys

import pydoop_jobs  # noqa: F401  It installs the finder that builds and finds Pydoop.

del sys.modules["pydoop"]
importlib.import_module("pydoop")
