"""Builds the lab's emulated network, and sends raw test frames across it."""
