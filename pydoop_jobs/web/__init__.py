"""The workbench: pages over the command line's own tasks."""
