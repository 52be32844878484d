"""Runs Hadoop Streaming jobs: scripts that read lines on standard input, and print lines."""
