"""Holds the code that runs inside a task, on Hadoop and in the simulator alike."""
