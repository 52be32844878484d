"""Runs the sandbox: a private HDFS and YARN that start on demand and serve one account."""
