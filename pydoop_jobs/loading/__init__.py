"""Packs a job's code for its tasks, and loads it there, in one way for every engine."""
