"""A hub and a firewall for POX, and a Mininet lab that puts them to the test.

The modules that run inside POX are copied into its checkout under another package name. They
import each other relatively, and use the standard library only.
"""
