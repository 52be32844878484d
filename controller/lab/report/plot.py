"""Draws the network, and who can reach whom."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..plan import Picture

_COLOURS = {"ok": "#7fbf9b", "partly": "#f2d478", "BLOCKED": "#59606b", "not tried": "#ffffff"}
_LEGEND = {"ok": "all passes", "partly": "some passes", "BLOCKED": "nothing passes"}
_FAULT = "#e4172b"


def draw(picture: Picture, title: str, file_format: str) -> bytes:
    """Plot the network and which hosts reach which, and return a png, svg or pdf file's bytes."""
    side = 5 + len(picture.hosts) / 8
    figure = Figure(figsize=(2 * side, side + 0.6), layout="constrained")
    figure.suptitle(title, parse_math=False)
    network, matrix = figure.subplots(1, 2)
    font = 10 if len(picture.hosts) <= 16 else 7
    _draw_network(network, picture, font)
    _draw_matrix(matrix, picture, font)
    drawn = io.BytesIO()
    figure.savefig(drawn, format=file_format, dpi=110)
    return drawn.getvalue()


def _draw_network(axes: Any, picture: Picture, font: int) -> None:
    nodes = list(dict.fromkeys(node for link in picture.links for node in link))
    places = dict(zip(nodes, _spread(nodes, picture.links), strict=True))
    for link in picture.links:
        axes.plot(*np.transpose([places[node] for node in link]), color="#999999", linewidth=1)
    for node, place in places.items():
        shape, colour = ("round", "#dbe9f6") if node in picture.hosts else ("square", "#e3e3e3")
        box = {"boxstyle": shape, "facecolor": colour, "edgecolor": "#555555"}
        axes.text(*place, node, ha="center", va="center", fontsize=font, bbox=box)
    axes.set(title="The network", aspect="equal", adjustable="datalim")
    axes.margins(0.1)
    axes.axis("off")


def _spread(nodes: Sequence[str], links: Sequence[tuple[str, str]]) -> Any:
    """Lay a graph out in 2D, so that the distance between nodes follows their number of hops."""
    count = len(nodes)
    hops = np.where(np.eye(count), 0.0, np.inf)
    for first, second in ([nodes.index(node) for node in link] for link in links):
        hops[first, second] = hops[second, first] = float(first != second)
    for via in range(count):
        hops = np.minimum(hops, hops[:, [via]] + hops[[via]])
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1

    # Stress majorisation, from a start in many dimensions so that branches can pass each other.
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    places = np.random.default_rng(0).normal(size=(count, 6))
    for dimensions in np.repeat([6, 4, 3, 2], 100):
        places = places[:, :dimensions]
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        pull = weights * hops / np.maximum(distances, 1e-9)
        places = solve @ (np.diag(pull.sum(1)) - pull) @ places
        places = places @ np.linalg.svd(places, full_matrices=False).Vh.T
    return places


def _draw_matrix(axes: Any, picture: Picture, font: int) -> None:
    hosts = picture.hosts
    cells = np.ones((len(hosts), len(hosts), 3))
    faults = []
    for source, destination, passes, is_fault in picture.reach:
        row, column = hosts.index(source), hosts.index(destination)
        cells[row, column] = to_rgb(_COLOURS[passes])
        if is_fault:
            faults.append((column, row))
    axes.imshow(cells)
    crosses = axes.scatter(
        *np.reshape(faults, (-1, 2)).T, marker="x", color=_FAULT, label="against the policy"
    )
    rotation = 90 if len(hosts) > 6 else 0
    axes.set_xticks(range(len(hosts)), hosts, rotation=rotation, fontsize=font)
    axes.set_yticks(range(len(hosts)), hosts, fontsize=font)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.arange(len(hosts)) + 0.5, minor=True)
    axes.grid(which="minor", color="white")
    axes.tick_params(which="both", length=0)
    axes.set(title="Who can reach whom, from each row to each column")
    keys = [
        Patch(facecolor=colour, edgecolor="#999999", label=_LEGEND.get(passes, passes))
        for passes, colour in _COLOURS.items()
    ]
    axes.figure.legend(handles=[*keys, crosses], loc="outside lower right", ncols=5, frameon=False)
