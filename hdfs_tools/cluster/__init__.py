"""Reaches a user's Hadoop cluster, through the Java client that the cluster provides."""
