"""A user's own Hadoop, through its own Java."""
