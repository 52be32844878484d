"""The tasks lab, pox.* and firewall.*."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from invoke import Collection, Context, Exit, task

from .checkout import SetupError, find_pox
from .policy.model import PolicyError

_POX_HELP = "Your checkout of noxrepo/pox. Default: $POX_HOME."
_FILE_HELP = "A policy: TOML, Princeton's firewall-policies.csv or Georgia Tech's configure.pol."


@contextmanager
def _mistakes_as_messages() -> Iterator[None]:
    try:
        yield
    except (SetupError, PolicyError) as error:
        raise Exit(str(error), code=1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Exit(f"{error.filename}: {error.strerror}", code=1) from None


@task(help={"pox": _POX_HELP})
def install(_context: Context, pox: str | None = None) -> None:
    """Add misc.firewall and misc.hub to a POX checkout, or update them.

    They go into its ext/ folder. No file of yours is overwritten.
    """
    from .install import install as install_components

    with _mistakes_as_messages():
        checkout = find_pox(pox)
        install_components(checkout)
    print(f"Installed misc.firewall and misc.hub. In {checkout}, run for example:")
    print("  ./pox.py openflow.of_01 --address=127.0.0.1 forwarding.l2_learning misc.firewall")


@task(help={"pox": _POX_HELP})
def uninstall(_context: Context, pox: str | None = None) -> None:
    """Remove what pox.install added, but for files that you have edited since."""
    from .install import uninstall as uninstall_components

    with _mistakes_as_messages():
        checkout = find_pox(pox)
        edited = uninstall_components(checkout)
    if edited is None:
        print(f"Nothing of ours is installed in {checkout}.")
        return
    print(f"Removed misc.firewall and misc.hub from {checkout}.")
    for path in edited:
        print(f"Kept {path}, which you edited.")


@task(help={"file": _FILE_HELP})
def check(_context: Context, file: str) -> None:
    """Validate a firewall policy, and report the rules that can never match."""
    from .policy import reports
    from .policy.reader import read_policy

    with _mistakes_as_messages():
        print(*reports.check(read_policy(Path(file))), sep="\n")


@task(
    auto_shortflags=False,
    help={
        "file": _FILE_HELP,
        "src_mac": "The source MAC address.",
        "dst_mac": "The destination MAC address.",
        "ethertype": "ipv4, ipv6, arp or a number. A protocol implies ipv4.",
        "src_ip": "The source IP address, or a host's name, which also gives its MAC address.",
        "dst_ip": "The destination IP address, or a host's name.",
        "protocol": "tcp, udp, icmp, sctp or a number.",
        "src_port": "The source port.",
        "dst_port": "The destination port.",
        "switch": "The switch that the packet is at, as in 1, s1 or 00-00-00-00-00-01.",
        "in_port": "The switch port that it came in on.",
        "vlan": "Its VLAN ID. Default: none.",
        "icmp_type": "A name such as echo-request, or a number.",
        "state": "new (the default), reply for an answer in a connection that the destination "
        "opened, or related for an ICMP error in place of that answer.",
        "shape": "whole (the default), first-fragment, later-fragment, tiny-fragment, cut-ipv6 "
        "or stacked-vlans.",
    },
)
def explain(
    _context: Context,
    file: str,
    src_mac: str | None = None,
    dst_mac: str | None = None,
    ethertype: str | None = None,
    src_ip: str | None = None,
    dst_ip: str | None = None,
    protocol: str | None = None,
    src_port: str | None = None,
    dst_port: str | None = None,
    switch: str | None = None,
    in_port: str | None = None,
    vlan: str | None = None,
    icmp_type: str | None = None,
    state: str = "new",
    shape: str = "whole",
) -> None:
    """Say which rule of a firewall policy decides on a packet.

    A field that you leave out matches no rule that names it. If that could change the answer,
    a second line says so.
    """
    from .policy import reports
    from .policy.packets import in_state, parse_packet
    from .policy.reader import read_policy

    fields = {
        "src_mac": src_mac, "dst_mac": dst_mac, "ethertype": ethertype, "src_ip": src_ip,
        "dst_ip": dst_ip, "protocol": protocol, "src_port": src_port, "dst_port": dst_port,
        "switch": switch, "in_port": in_port, "vlan": vlan, "icmp_type": icmp_type,
    }  # fmt: skip
    given = {field: text for field, text in fields.items() if text is not None}
    with _mistakes_as_messages():
        policy = read_policy(Path(file))
    try:
        packet, opener = in_state(parse_packet(given, shape, policy.names), state)
    except ValueError as error:
        raise Exit(f"The packet: {error}", code=1) from None
    print(*reports.explain(policy, packet, opener), sep="\n")


@task(
    auto_shortflags=False,
    help={
        "pox": f"{_POX_HELP} The lab changes nothing in it.",
        "policy": "The policy to enforce and to judge by. Default: block h2 to h3.",
        "forwarder": "The POX component that forwards behind the firewall, with its options, "
        "or none. Default: forwarding.l2_learning.",
        "topo": "single,N, reversed,N, linear,N[,HOSTS] or tree,DEPTH[,FANOUT], "
        "with 3 to 16 hosts. Default: single,3.",
        "firewall": "Your own POX component, a .py file, to run and judge in place of ours.",
        "pcap": "A folder to keep the hub's captures in.",
        "cli": "Give Mininet's prompt behind the firewall, in place of the experiments.",
    },
)
def lab(
    _context: Context,
    pox: str | None = None,
    policy: str | None = None,
    forwarder: str = "forwarding.l2_learning",
    topo: str = "single,3",
    firewall: str | None = None,
    pcap: str | None = None,
    cli: bool = False,
) -> None:
    """Run the hub and firewall experiments on Mininet and Open vSwitch. Needs root.

    Everything runs in namespaces of its own and ends with the command. The exit status is 1 if
    the firewall leaks a frame, or blocks one that the policy allows.
    """
    from .lab import seal
    from .lab.account import stay_root_unless_caller_reads
    from .lab.plan import make_plan

    with _mistakes_as_messages():
        seal.require_tools()
        if os.geteuid() != 0:
            raise SetupError(seal.sudo_advice(pox))
        checkout = find_pox(pox)
        stay_root_unless_caller_reads(checkout / "pox.py")
        plan = make_plan(checkout, policy, forwarder, topo, firewall, pcap, cli)
        status = seal.run(["-m", "controller.lab", plan.to_json()])
    if status:
        raise Exit(code=status)


namespace = Collection(lab, pox=Collection(install, uninstall), firewall=Collection(check, explain))
