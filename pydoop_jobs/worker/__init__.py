"""What runs inside a task. Hadoop and the simulation both use it."""
