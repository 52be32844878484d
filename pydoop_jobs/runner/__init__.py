"""Runs a job, whatever its style and its engine. Start reading at `execution.py`."""
