"""Fetches and builds Hadoop's jars, Pydoop and other tools, into the user's cache."""
