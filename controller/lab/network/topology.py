"""Parses the topologies that --topo names without a --custom file."""

import re
from typing import NamedTuple

from ...checkout import SetupError

DEFAULT = "single,3"
MIN_HOSTS, MAX_HOSTS, MAX_SWITCHES = 2, 64, 128

# Mininet's names for each topology's numbers, and its defaults.
_PARAMETERS = {
    "single": {"k": 2},
    "reversed": {"k": 2},
    "linear": {"k": 2, "n": 1},
    "tree": {"depth": 1, "fanout": 2},
}


class Topology(NamedTuple):
    """Names one of Mininet's built-in topologies, with its sizes."""

    kind: str
    parameters: dict[str, int]


def parse_topology(text: str) -> Topology:
    """Parse --topo as `mn` does. Raises SetupError if the lab cannot build the topology."""
    kind, *arguments = "".join(text.lower().split()).split(",")
    malformed = SetupError(
        f"--topo {text!r} is not single,N, reversed,N, linear,N[,HOSTS] or tree,DEPTH[,FANOUT]."
    )
    parameters = dict(_PARAMETERS.get(kind, {}))
    if not parameters or len(arguments) > len(parameters):
        raise malformed
    for position, argument in zip(_PARAMETERS[kind], arguments, strict=False):
        written = re.fullmatch(r"(?:(\w+)=)?([0-9]{1,3})", argument)
        if not written or (written[1] or position) not in parameters:
            raise malformed
        parameters[written[1] or position] = int(written[2])

    if kind == "tree":
        hosts = parameters["fanout"] ** parameters["depth"]
    else:
        hosts = parameters["k"] * parameters.get("n", 1)
    if not MIN_HOSTS <= hosts <= MAX_HOSTS:
        amount = "few" if hosts < MIN_HOSTS else "many"
        raise SetupError(
            f"--topo {text} has too {amount} hosts: the lab takes {MIN_HOSTS} to {MAX_HOSTS}."
        )
    return Topology(kind, parameters)
