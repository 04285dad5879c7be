"""What the sanitizers report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ndrange.ir import Location

KINDS = (
    "out-of-bounds", "use-after-free", "invalid-free", "misaligned", "null-pointer", "leak", "uninitialized", "race",
    "divergence",
)  # fmt: skip


class Mention(NamedTuple):
    """A place in the source, and its part in a finding, such as `allocated here`. The first one needs no `role`."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0
    role: str = ""


@dataclass
class Finding:
    """One fault, however often it happened. `kernel`, `work_item` and `group` are None for one of the host's."""

    kind: str
    message: str
    locations: tuple[Mention, ...]  # the access, then the other access, the origin, the allocation, the free
    count: int = 1
    kernel: str | None = None
    work_item: tuple[int, ...] | None = None
    group: tuple[int, ...] | None = None


def finding(kind: str, message: str, location: Location | None, *others: tuple[Location | None, str]) -> Finding:
    """`others` are further locations, each with its role. Unknown ones are left out."""
    return Finding(kind, message, _mentions([(location, ""), *others]))


def _mentions(places: Iterable[tuple[Location | None, str]]) -> tuple[Mention, ...]:
    return tuple(Mention(*location, role) for location, role in places if location is not None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
