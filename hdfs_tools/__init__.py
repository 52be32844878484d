"""Gutenberg books, uploads, and the Hadoop that they go to."""
