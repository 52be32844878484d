"""Builds the network of the lab, and sends hand-made frames across it."""
