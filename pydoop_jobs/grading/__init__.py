"""Marks the jobs of a class against a solution."""
