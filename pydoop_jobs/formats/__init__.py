"""Defines how keys, pairs and results are stored as bytes."""
