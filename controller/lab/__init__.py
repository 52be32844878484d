"""Runs Mininet, Open vSwitch and a controller in private namespaces, and judges the controller.

`session` plans the runs from outside the namespaces, and `__main__` carries out each run inside.
The code inside has the system's Python, with Debian's Mininet and none of this project's
dependencies.

These terms are used throughout the lab:

    part         what a controller is judged as: a hub, a learning switch or a firewall
    submission   one student's file or folder
    forwarder    the POX component, such as l2_learning, that carries what a firewall allows
    trial        a test packet chosen to go from one host to another
    call         a trial made with real sockets, so that it gets a reply: ARP, ping, TCP or UDP
    probe        a trial sent as a raw frame that the lab builds, which no host answers
    check        a request or reply, with the policy's verdict and whether it arrived
    fault        a check that went wrong: denied but delivered (a leak), or allowed but lost
    round        one pass of sending the trials
    hardened     leaking nothing in IPv6, VLANs or fragments, or while a switch connects
"""
