"""Carries out one run of the lab, as the first process in the lab's namespaces.

Its argument is the descriptor of an open file that holds a Plan as JSON.
"""

import json
import os
import signal
import sys
from pathlib import Path

from mininet.cli import CLI
from mininet.log import setLogLevel

from ..checkout import SetupError
from ..policy.flows import compile_policy
from ..policy.model import ASSIGNMENT, PolicyError
from ..policy.names import NO_NAMES
from ..policy.reader import read_policy
from ..policy.values import show_mac
from .experiments.firewall import run_firewall_experiments
from .experiments.hub import run_hub_experiments
from .experiments.switch import run_switch_experiments
from .network import namespaces
from .network.blueprint import Blueprint
from .network.emulation import Network
from .plan import Outcome, Plan
from .report.text import printable
from .submissions.controllers import Controller
from .submissions.finder import HUB, SWITCH
from .submissions.pox import PoxError


def run_part(plan: Plan) -> Outcome:
    """Build the network that a plan describes, test its controller, and return the outcome."""
    namespaces.enter()
    blueprint = Blueprint.from_json(plan.blueprint)
    network = Network(blueprint, plan.static_arp)
    names = blueprint.names()
    for host in network.layout.hosts:
        names["hosts"][host.name] = [str(host.address.ip), show_mac(host.mac)]
    if plan.part in (HUB, SWITCH) and len(network.layout.hosts) < 3:
        need = f"Judging a {plan.part} needs three hosts: two that talk, and one that listens."
        if plan.student or plan.pcap:
            raise SetupError(f"{need} Give a larger network, such as --topo single,3.")
        print(f"{need} So the lab skips the hub's experiments.")
        return Outcome(meets=True)
    policy = ASSIGNMENT
    if plan.policy:
        policy = read_policy(Path(plan.policy), NO_NAMES.with_network(names))
        compile_policy(policy)
    try:
        controller = Controller(plan, network, names)
        if plan.part == HUB:
            return run_hub_experiments(network, plan, controller)
        if plan.part == SWITCH:
            return run_switch_experiments(network, controller)
        if plan.gives_prompt:
            return _give_prompt(network, controller)
        return run_firewall_experiments(network, policy, controller)
    except (SetupError, OSError) as error:
        # One student's failure must not stop the lab from judging the others.
        if not plan.student or isinstance(error, BrokenPipeError):
            raise
        print(printable(f"{plan.student.name}: {error}"), file=sys.stderr)
        return Outcome(
            meets=False, cause=error.summary if isinstance(error, PoxError) else str(error)
        )


def _give_prompt(network: Network, controller: Controller) -> Outcome:
    controller.start()
    controller.connect()
    controller.wait_until_settled()
    print(f"The firewall is running. For its log: sh cat {controller.process.log_path}")
    setLogLevel("output")
    CLI(network.mininet)
    return Outcome(meets=True)


def main() -> int:
    """Read a Plan from the file descriptor in argv, run it, and return an exit status.

    The run's Outcome replaces the plan in that file.
    """
    try:
        with open(int(sys.argv[1]), "r+") as file:
            outcome = run_part(Plan.from_json(file.read()))
            file.seek(0)
            file.truncate()
            json.dump(outcome, file)
        return 0
    except (SetupError, PolicyError) as error:
        print(error, file=sys.stderr)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        print(f"{error.filename or 'The lab'}: {error.strerror}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
