"""Firewall policies: read, validate, explain and compile them. Nothing here imports POX."""
