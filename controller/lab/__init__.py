"""Mininet, Open vSwitch and POX in sealed namespaces.

`plan`, `submissions`, `session`, `scores` and `plot` run outside them. The rest runs inside, under
the system's Python, which has Debian's Mininet and none of this project's dependencies.
"""
