"""What Hadoop did with a job, in words and as a page."""
