"""Times the firewall against ovs-ofctl at loading rules, and against no firewall at forwarding.

`run` starts this file again inside the lab's namespaces, where `measure` does the work.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from controller.checkout import SetupError
from controller.lab.network import namespaces
from controller.lab.network.commands import run as execute

RULES = 10_000
IPERF_SECONDS = 3


def run(pox: Path, runs: int = 3) -> str:
    """Run the benchmark, and return a Markdown table of the medians of alternating runs.

    Raises SetupError if a tool is missing, or if a run fails.
    """
    namespaces.require_tools(confines=False)
    if not namespaces.find_tool("iperf"):
        raise SetupError("The firewall benchmark needs iperf: sudo apt-get install iperf")
    namespaces.require_namespaces()
    inside = subprocess.run(
        namespaces.command([__file__, str(pox.resolve()), str(runs)]),
        env=namespaces.environment(),
        stdout=subprocess.PIPE,
        timeout=120 * runs,
    )
    if inside.returncode:
        raise SetupError("The firewall benchmark failed, as shown above.")
    figures = {name: median(values) for name, values in json.loads(inside.stdout).items()}

    def row(title: str, ours: str, peer: str, peer_name: str, unit: str, target: str) -> str:
        value, other = figures[ours], figures[peer]
        ratio = value / other
        cells = (title, unit.format(value), f"{unit.format(other)} ({peer_name})", f"{ratio:.2f}")
        return f"| {' | '.join(cells)} | {target} |"

    loading = ("ofctl", "`ovs-ofctl add-flows`", "{:.2f} s")
    forwarding = ("bare", "no firewall", "{:,.0f} Mbit/s")
    return "\n".join(
        [
            "| Measure | Firewall | Peer | Ratio | Target |",
            "|---|---|---|---|---|",
            row(f"{RULES:,} rules in force on a new switch", "connect", *loading, "at most 1.5"),
            row("The same, plus starting POX and reading the policy", "launch", *loading, "none"),
            row(
                f"TCP behind {RULES:,} rules and `l2_learning`",
                "guarded",
                *forwarding,
                "at least 0.9",
            ),
            row("The same, allowed by a stateful rule", "stateful", *forwarding, "at least 0.8"),
        ]
    )


def measure(checkout: Path, runs: int) -> dict[str, list[float]]:
    """Return each figure's value in every run. This works only inside the lab's namespaces."""
    namespaces.enter()
    # Only the system's Python, inside the namespaces, has Mininet.
    from controller.lab.network.emulation import Network
    from controller.lab.submissions.pox import Pox

    network = Network(namespaces.load_blueprint(None, "single,3"))
    server, client = network.mininet.hosts[:2]
    server.popen(["iperf", "--server"], stdout=subprocess.DEVNULL)
    policy, stateful_policy, flows = _write_rules()

    def throughput() -> float:
        command = ["iperf", "--client", server.IP(), "--time", str(IPERF_SECONDS), "-y", "C"]
        report = client.popen(command).communicate(timeout=30)[0]
        return int(report.splitlines()[0].split(b",")[8]) / 1e6

    def loaded_flows() -> None:
        count = int(execute("ovs-ofctl", "dump-aggregate", "s1").rpartition("=")[2])
        if count < RULES:
            raise SetupError(f"The switch holds {count:,} flows of {RULES:,}.")

    def with_firewall() -> dict[str, float]:
        started = time.perf_counter()
        pox = Pox(checkout, ["forwarding.l2_learning", "misc.firewall", f"--policy={policy}"])
        listening = time.perf_counter()
        network.connect()
        pox.wait_for(" enforces ", "put the policy in force")
        in_force = time.perf_counter()
        loaded_flows()
        guarded = throughput()
        pox.stop()
        return {"launch": in_force - started, "connect": in_force - listening, "guarded": guarded}

    def with_state() -> dict[str, float]:
        firewall = ["misc.firewall", f"--policy={stateful_policy}"]
        pox = Pox(checkout, ["forwarding.l2_learning", *firewall])
        network.connect()
        pox.wait_for(" enforces ", "put the policy in force")
        loaded_flows()
        stateful = throughput()
        pox.stop()
        return {"stateful": stateful}

    def with_peers() -> dict[str, float]:
        started = time.perf_counter()
        execute("ovs-ofctl", "add-flows", "s1", str(flows))
        ofctl = time.perf_counter() - started
        loaded_flows()
        network.reset()
        pox = Pox(checkout, ["forwarding.l2_learning"])
        network.connect()
        pox.wait_for(r"\] connected", "accept the switch")
        bare = throughput()
        pox.stop()
        return {"ofctl": ofctl, "bare": bare}

    figures: dict[str, list[float]] = {}
    contenders: list[Callable[[], dict[str, float]]] = [with_firewall, with_state, with_peers]
    for contender in contenders * runs:
        for name, value in contender().items():
            figures.setdefault(name, []).append(value)
        network.reset()
    return figures


def _write_rules() -> tuple[Path, Path, Path]:
    """Write the same one-way MAC rules as two policies and as ovs-ofctl's flows. Return the paths.

    No rule stops the hosts. The second policy denies by default, so the server's replies pass only
    by their connection.
    """
    rules, flows = [], []
    for number in range(RULES):
        source, destination = (f"02:00:00:0{end}:{number.to_bytes(2).hex(':')}" for end in (1, 2))
        rules.append(
            f'[[rule]]\naction = "deny"\nsrc_mac = "{source}"\ndst_mac = "{destination}"\n'
        )
        flows.append(f"priority={RULES - number},dl_src={source},dl_dst={destination},actions=drop")
    stateless = ['default = "allow"', *rules]
    stateful = ['default = "deny"', *rules, '[[rule]]\naction = "allow"\nethertype = "arp"']
    stateful.append('[[rule]]\naction = "allow"\ndst_ip = "10.0.0.1"\nstateful = true')
    paths = (
        namespaces.SCRATCH / "policy.toml",
        namespaces.SCRATCH / "state.toml",
        namespaces.SCRATCH / "flows.txt",
    )
    for path, lines in zip(paths, (stateless, stateful, flows), strict=True):
        path.write_text("\n".join(lines) + "\n")
    return paths


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), int(sys.argv[2]))))
