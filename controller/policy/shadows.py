"""Finds the rules that can never match, because earlier rules match all their packets.

Each match becomes a "cube": a pair of integers (mask, value), in which the bits of all header
fields are laid end to end. A packet is in the cube if `packet & mask == value`. Cubes are indexed
by mask, as in a switch's classifier, so that rules need not be compared in pairs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from .flows import maskable
from .model import Match, Policy, Rule, size
from .protocols import IPV4

_FIELD_BITS = (64, 16, 48, 48, 12, 16, 8, 128, 128, 16, 16, 8)  # in the order of Match's fields
_ALL_BITS = (1 << sum(_FIELD_BITS)) - 1
_MAX_PIECES = 5_000  # Covering is NP-hard. A cube that splits further counts as reachable.

Cube = tuple[int, int]  # mask, value
Index = dict[int, dict[int, int]]  # mask -> value -> position of the first rule with that cube


def shadowed_rules(policy: Policy) -> Iterator[tuple[Rule, list[Rule]]]:
    """Yield each rule that can never match, with the earlier rules that take its packets.

    Fragments and frames with two VLAN tags are not considered.
    """
    earlier: Index = defaultdict(dict)
    for position, rule in enumerate(policy.rules):
        cubes = _cubes(rule.matches)
        if covering := _covering(policy, cubes, earlier):
            yield rule, covering
        else:
            _add(earlier, cubes, position)


def denied_answers(policy: Policy) -> Iterator[tuple[Rule, list[Rule]]]:
    """Yield each stateful rule whose replies are all denied earlier, with the denying rules."""
    if not policy.is_stateful:
        return
    earlier: Index = defaultdict(dict)
    for position, rule in enumerate(policy.rules):
        if rule.stateful:
            replies = [m.swapped()._replace(in_port=None, icmp_type=None) for m in rule.matches]
            covering = _covering(policy, _cubes(replies), earlier)
            if covering and not any(other.allow for other in covering):
                yield rule, covering
        _add(earlier, _cubes(rule.matches), position)


def _cubes(matches: Iterable[Match]) -> list[Cube]:
    return [_cube(block) for match in matches for block in maskable(match)]


def _add(index: Index, cubes: list[Cube], position: int) -> None:
    for mask, value in cubes:
        index[mask].setdefault(value, position)


def _covering(policy: Policy, cubes: list[Cube], earlier: Index) -> list[Rule]:
    """Return the earlier rules that together match every packet in `cubes`, or else [].

    A cube is a match in the form of a (mask, value) pair of bits. `earlier` indexes the cubes of
    the earlier rules.
    """
    positions: set[int] = set()
    if all(_is_covered(cube, earlier, positions) for cube in cubes):
        return [policy.rules[position] for position in sorted(positions)]
    return []


def _cube(match: Match) -> Cube:
    mask = value = 0
    for bits, wanted in zip(_FIELD_BITS, match, strict=True):
        # The EtherType tells an address's version, so IPv4 takes the low bits of IPv6's place.
        used = 32 if bits == 128 and match.ethertype == IPV4 else bits
        mask <<= bits
        value <<= bits
        if wanted is not None:
            block = wanted if isinstance(wanted, range) else range(wanted, wanted + 1)
            mask |= (1 << used) - size(block)
            value |= block.start % (1 << used)
    return mask, value


def _is_covered(cube: Cube, earlier: Index, covering: set[int]) -> bool:
    """Return whether earlier rules match every packet in `cube`, a (mask, value) pair of bits.

    The positions of the rules that were used are added to `covering`. The search subtracts earlier
    cubes until nothing is left, or until it finds a packet that is in none of them.
    """
    pieces = [cube]
    for _ in range(_MAX_PIECES):
        if not pieces:
            return True
        mask, value = pieces.pop()
        corner = value | _ALL_BITS & ~mask
        holders = [other for other, values in earlier.items() if corner & other in values]
        if not holders:
            return False
        widest = min(holders, key=lambda other: (other & ~mask).bit_count())
        covering.add(earlier[widest][corner & widest])
        while unfixed := widest & ~mask:
            bit = 1 << unfixed.bit_length() - 1
            mask |= bit
            pieces.append((mask, value))
            value |= bit
    return False
