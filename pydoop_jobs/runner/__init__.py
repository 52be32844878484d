"""Submits a job to Hadoop, follows it, and explains its failures."""
