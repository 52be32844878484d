"""`python -m pydoop_jobs` is the command line."""

import gc

# Importing makes many objects and no garbage, and Python's default would look for some each 700.
gc.set_threshold(50_000)

from pydoop_jobs.cli import main  # noqa: E402

main()
