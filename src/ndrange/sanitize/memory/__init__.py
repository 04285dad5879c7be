"""The memory sanitizer: follows undefined bytes, and reports them where they decide something or reach the host.

Each byte has a byte of shadow: zero if it is defined, and else a tag that stands for its origin. Memory that is wholly
defined, and that a kernel cannot make undefined, has no shadow, and the kernel is compiled without code for it.
"""

from __future__ import annotations

from typing import NamedTuple

from ndrange.ir import Location

VARIABLES = -1  # in place of a parameter's position

# Memory that the host writes unseen starts full of this, a pair of signalling NaNs. What is still there is undefined.
POISON = 0xFFA7_D35B_FF9C_6E1D


class Origin(NamedTuple):
    """`kind` is that of a root."""

    kind: str
    name: str
    location: Location | None


class Undefined(NamedTuple):
    """Which global memory may be undefined when a launch starts."""

    parameters: tuple[int, ...] = ()  # by position
    aliases: tuple[tuple[int, int], ...] = ()  # parameters, each with an earlier one that points into the same block
    elsewhere: bool = False  # any block that a pointer from memory may lead to
    poisoned: tuple[int, ...] | None = None  # the parameters that may hold `POISON`; None if no memory in reach does


class Notes(NamedTuple):
    origins: tuple[Origin, ...]  # the launch's word `origin N` is the tag of number N
    tracked: frozenset[int]  # the global roots that need a shadow
    spoiled: frozenset[int]  # those of them in which the kernel may store something undefined
    scattered: frozenset[int]  # those that it may write otherwise than as arrays of numbers, and so leave padding in
