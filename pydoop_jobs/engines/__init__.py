"""Holds the engines, the places where a job can run: local, yarn, cluster and simulated."""
