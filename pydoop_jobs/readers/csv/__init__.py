"""Reads CSV: it finds a file's layout, splits it among tasks, parses rows and types cells."""
