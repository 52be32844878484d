"""Holds what all styles of job share: their interface, their settings and their stages."""
