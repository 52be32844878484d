"""Hadoop's jars and a built Pydoop, in the user's cache."""
