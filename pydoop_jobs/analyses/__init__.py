"""Holds what only the three built-in analyses need: record formats, made-up input and charts."""
