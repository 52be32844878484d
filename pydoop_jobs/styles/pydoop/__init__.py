"""Runs programs that were written for `pydoop script` and `pydoop submit`."""
