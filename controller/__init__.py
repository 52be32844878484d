"""Provides a hub and a firewall for POX, and a Mininet lab that puts them to the test.

The modules that run inside POX are copied into its checkout under another package name. So they
import each other relatively, and use only the standard library.
"""
