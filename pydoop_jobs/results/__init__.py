"""Publishes, reads, lists and searches results in HDFS."""
