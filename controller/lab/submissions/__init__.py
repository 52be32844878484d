"""Finds the controllers to judge, and runs them. A student's controller runs in a sandbox."""
