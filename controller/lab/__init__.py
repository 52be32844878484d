"""Runs Mininet, Open vSwitch and a controller in private namespaces, and judges the controller.

`session` plans the runs from outside, and `__main__` carries out each run inside. The code inside
has the system's Python, with Debian's Mininet and none of this project's dependencies.
"""
