"""The lab's first process inside its namespaces. Its one argument is the plan."""

import json
import os
import signal
import sys

from mininet.cli import CLI
from mininet.log import setLogLevel

from ..checkout import SetupError
from ..policy.model import PolicyError
from . import seal
from .firewall_experiments import run_firewall_experiments, start_firewall, wait_until_ready
from .hub_experiments import run_hub_experiments
from .network import Network
from .plan import Plan


def run_lab(plan: Plan) -> bool:
    seal.enter()
    if not plan.cli:
        start_firewall(plan).stop()  # A component that cannot start should fail the lab at once.
    network = Network(plan.topo)
    if plan.cli:
        pox = start_firewall(plan)
        network.connect()
        wait_until_ready(network, plan, pox)
        print(f"The firewall is running. For POX's log: sh cat {pox.log_path}")
        setLogLevel("output")
        CLI(network.mininet)
        return True
    hub_worked = run_hub_experiments(network, plan)
    print()
    return run_firewall_experiments(network, plan, start_firewall(plan)) and hub_worked


def main() -> int:
    try:
        return 0 if run_lab(Plan(**json.loads(sys.argv[1]))) else 1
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
