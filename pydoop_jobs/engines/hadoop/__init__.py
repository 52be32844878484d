"""Holds what the engines on real Hadoop share: the Java driver, uploads and settings."""
