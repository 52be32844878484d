"""Reads, validates, explains and compiles firewall policies. Nothing here imports POX."""
