"""Defines the tasks lab, pox.install, pox.uninstall, firewall.check and firewall.explain."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from invoke import Collection, Context, Exit, task

from .checkout import SetupError, find_pox
from .policy.model import Policy, PolicyError

_POX_HELP = "Your checkout of noxrepo/pox. Default: $POX_HOME, or else a clone in the cache."
_POLICY_HELP = {
    "file": "A policy: TOML, Princeton's firewall-policies.csv or Georgia Tech's configure.pol.",
    "topo": "The lab's topology, if the policy uses its names for hosts and switches.",
    "custom": "A Mininet topology file whose names the policy uses. The file is executed.",
}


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
    """Remove the files that pox.install added, except those that you have edited."""
    from .install import uninstall as uninstall_components

    with _mistakes_as_messages():
        checkout = find_pox(pox, may_clone=False)
        edited = uninstall_components(checkout)
    if edited is None:
        print(f"Nothing of ours is installed in {checkout}.")
        return
    print(f"Removed misc.firewall and misc.hub from {checkout}.")
    for path in edited:
        print(f"Kept {path}, which you edited.")


def _read_policy(file: str, topo: str | None, custom: str | None) -> Policy:
    from .lab.network.namespaces import load_blueprint
    from .policy.names import NO_NAMES
    from .policy.reader import read_policy

    network = load_blueprint(custom, topo).names() if topo or custom else {}
    return read_policy(Path(file), NO_NAMES.with_network(network))


@task(auto_shortflags=False, help=_POLICY_HELP)
def check(_context: Context, file: str, topo: str | None = None, custom: str | None = None) -> None:
    """Validate a firewall policy, and report the rules that can never match."""
    from .policy import reports

    with _mistakes_as_messages():
        print(*reports.check(_read_policy(file, topo, custom)), sep="\n")


@task(
    auto_shortflags=False,
    help={
        **_POLICY_HELP,
        "src_mac": "The source MAC address.",
        "dst_mac": "The destination MAC address.",
        "ethertype": "ipv4, ipv6, arp or a number. A protocol implies ipv4.",
        "src_ip": "The source IP address, or a host's name, which also gives its MAC address.",
        "dst_ip": "The destination IP address, or a host's name.",
        "protocol": "tcp, udp, icmp, sctp or a number.",
        "src_port": "The source port.",
        "dst_port": "The destination port.",
        "switch": "The switch that the packet is at, as in 1, s1 or 00-00-00-00-00-01.",
        "in_port": "The switch port that the packet came in on.",
        "vlan": "The packet's VLAN ID. Default: none.",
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
    topo: str | None = None,
    custom: str | None = None,
) -> None:
    """Say whether a firewall policy allows a packet, and which rule decides.

    A field that you leave out matches no rule that names it. If that could change the answer, a
    second line says so.
    """
    from .policy import reports
    from .policy.packets import in_state, parse_packet

    fields = {
        "src_mac": src_mac, "dst_mac": dst_mac, "ethertype": ethertype, "src_ip": src_ip,
        "dst_ip": dst_ip, "protocol": protocol, "src_port": src_port, "dst_port": dst_port,
        "switch": switch, "in_port": in_port, "vlan": vlan, "icmp_type": icmp_type,
    }  # fmt: skip
    given = {field: text for field, text in fields.items() if text is not None}
    with _mistakes_as_messages():
        policy = _read_policy(file, topo, custom)
    try:
        packet, opener = in_state(parse_packet(given, shape, policy.names), state)
    except ValueError as error:
        raise Exit(f"The packet: {error}", code=1) from None
    print(*reports.explain(policy, packet, opener), sep="\n")


@task(
    auto_shortflags=False,
    iterable=["firewall", "hub", "switch"],
    help={
        "pox": f"{_POX_HELP} The lab changes nothing in it.",
        "policy": "The policy to enforce and to judge by. Default: block h2 to h3.",
        "forwarder": "The POX component that forwards behind the firewall, with its options, "
        "or none. It may be one in the student's folder. Default: forwarding.l2_learning.",
        "topo": "single,N, reversed,N, linear,N[,HOSTS] or tree,DEPTH[,FANOUT], with 2 to 64 "
        "hosts, or a topology of the --custom file. Default: single,3.",
        "custom": "A Mininet topology file, as for mn --custom, or a script that calls Mininet().",
        "static_arp": "Fill in every host's ARP table, as mn --arp does.",
        "firewall": "POX firewalls to judge in place of misc.firewall: .py files or folders.",
        "hub": "POX components to judge in place of misc.hub: .py files, or folders of them.",
        "switch": "POX components to judge as learning switches: .py files, or folders of them.",
        "args": "Arguments for your component, as in --args='--rules=rules.json'.",
        "controller": "A command that starts any OpenFlow controller, to judge in place of POX.",
        "strict": "Also fail a --firewall that leaks in IPv6, VLANs or fragments, or while "
        "a switch connects.",
        "time_limit": "The seconds that judging one submission may take. Default: 180.",
        "save": "A CSV file to write, with a row for each firewall, hub or switch.",
        "plot": "A .png, .svg or .pdf to draw: the network, and who can reach whom.",
        "pcap": "A folder to keep the hub's captures in.",
        "cli": "Open Mininet's prompt with the firewall running, and skip the experiments.",
    },
)
def lab(
    _context: Context,
    pox: str | None = None,
    policy: str | None = None,
    forwarder: str | None = None,
    topo: str | None = None,
    custom: str | None = None,
    static_arp: bool = False,
    firewall: list[str] | None = None,
    hub: list[str] | None = None,
    switch: list[str] | None = None,
    args: str | None = None,
    controller: str | None = None,
    strict: bool = False,
    time_limit: int = 180,
    save: str | None = None,
    plot: str | None = None,
    pcap: str | None = None,
    cli: bool = False,
) -> None:
    """Run the hub and firewall experiments on Mininet and Open vSwitch.

    Everything runs in private namespaces and ends with the command. The exit status is 1 if a
    firewall does not meet the policy, or if a hub or a switch does not behave as one.
    """
    from .account import stay_root_unless_caller_reads
    from .lab.network import namespaces
    from .lab.options import Options
    from .lab.session import LabStoppedError, run_lab

    options = Options(
        policy, forwarder, topo, custom, static_arp, firewall or (), hub or (), switch or (),
        args, controller, strict, time_limit, save, plot, pcap, cli,
    )  # fmt: skip
    with _mistakes_as_messages():
        namespaces.require_tools(confines=options.has_submission)
        namespaces.require_namespaces(pox)
        checkout = None if controller else find_pox(pox)
        stay_root_unless_caller_reads(checkout / "pox.py" if checkout else Path.cwd())
        try:
            if not run_lab(checkout, options):
                raise Exit(code=1)
        except LabStoppedError as stopped:
            raise Exit(code=stopped.args[0]) from None


namespace = Collection(lab, pox=Collection(install, uninstall), firewall=Collection(check, explain))
