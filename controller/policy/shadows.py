"""Finds the rules that can never match, because earlier ones take all their packets.

A match becomes a cube: one integer of all its fields' bits, and a mask of the bits that it fixes.
Cubes are indexed by mask, as in a switch's classifier, so rules are not compared in pairs.
"""

from collections import defaultdict
from collections.abc import Iterator

from .flows import maskable
from .model import Match, Policy, Rule

_FIELD_BITS = (64, 16, 48, 48, 16, 8, 32, 32, 16, 16)  # in the order of Match's fields
_ALL_BITS = (1 << sum(_FIELD_BITS)) - 1
_MAX_PIECES = 5_000  # Covering is NP-hard. A cube that splits further counts as reachable.

Cube = tuple[int, int]  # mask, value
Index = dict[int, dict[int, int]]  # mask -> value -> position of the first rule with that cube


def shadowed_rules(policy: Policy) -> Iterator[tuple[Rule, list[Rule]]]:
    """Each rule that no whole packet reaches, with earlier rules that together cover it."""
    earlier: Index = defaultdict(dict)
    for position, rule in enumerate(policy.rules):
        cubes = [_cube(block) for match in rule.matches for block in maskable(match)]
        covering: set[int] = set()
        if all(_is_covered(cube, earlier, covering) for cube in cubes):
            yield rule, [policy.rules[other] for other in sorted(covering)]
        else:
            for mask, value in cubes:
                earlier[mask].setdefault(value, position)


def _cube(match: Match) -> Cube:
    mask = value = 0
    for bits, wanted in zip(_FIELD_BITS, match, strict=True):
        mask <<= bits
        value <<= bits
        if wanted is not None:
            block = wanted if isinstance(wanted, range) else range(wanted, wanted + 1)
            mask |= (1 << bits) - len(block)
            value |= block.start
    return mask, value


def _is_covered(cube: Cube, earlier: Index, covering: set[int]) -> bool:
    """Subtract earlier cubes until nothing is left, or until one packet is in none of them."""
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
