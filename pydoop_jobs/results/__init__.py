"""Results in HDFS: publishing, reading, listing and searching them."""
