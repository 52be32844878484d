"""Converts Python values to Arrow's types and back, and reads and writes results as tables."""
