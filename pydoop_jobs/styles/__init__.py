"""Holds a module for each way to write a job, with its flags and its conversion to a `Job`."""
