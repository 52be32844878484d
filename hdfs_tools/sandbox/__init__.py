"""A private HDFS and YARN that start on demand and serve one account."""
