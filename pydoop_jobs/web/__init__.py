"""Serves the workbench: web pages for editing and running jobs, built on our commands."""
