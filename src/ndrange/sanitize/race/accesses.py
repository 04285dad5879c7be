"""Finds the accesses of a kernel that could race, and with which kinds of access. The others need no shadow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ndrange.analysis.pointers import base_of
from ndrange.ir import Block, Const, Function, Instr, Value, Variable, ops
from ndrange.ir.graph import Graph
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.race.idioms import first_guesses, observed_updates, overwritten_loads
from ndrange.sanitize.race.model import DEVICE, GROUP, ITEM, REACH, VARIABLES, Kind, Source, Variant
from ndrange.sanitize.subject import Subject, access_size

_ANY_TIME = -1


@dataclass(eq=False)
class Access:
    instr: Instr
    pointer: Value
    source: Source
    roots: set[int]  # the global and local ones that it may have
    may_be_private: bool  # or constant
    phases: int  # a bit for each barrier that may be the last one before it
    follows_atomics: bool  # it is made only once the item has seen what an atomic on the same address returned
    rivals: set[Kind] = field(default_factory=set)

    @property
    def kind(self) -> Kind:
        return self.source.kind

    @property
    def is_atomic(self) -> bool:
        return "order" in self.instr.attrs

    @property
    def size(self) -> int | None:
        return size.bits if isinstance(size := access_size(self.instr), Const) else None

    @property
    def align(self) -> int:
        return int(self.instr.attrs.get("align") or self.size or 1)

    @property
    def granule(self) -> int:
        """The largest aligned pieces that it is made of."""
        return min(self.align, 1 if self.size is None else self.size & -self.size or self.align)


@dataclass
class Family:
    """Roots that must have one layout, because they may be the same memory or an access may use any of them."""

    roots: set[int]
    accesses: list[Access]


def find_accesses(subject: Subject, trusted: Collection[str]) -> list[Access]:
    """Those to global and local memory. `trusted` names the library's own local variables."""
    return [access for function in subject.functions for access in _accesses(subject, function, trusted)]


def find_families(subject: Subject, variant: Variant, accesses: list[Access]) -> list[Family]:
    """Those that need a shadow, with the accesses that do."""
    used = {root for access in accesses for root in access.roots}
    leaders = {root: root for root in used}

    def leader(root: int) -> int:
        while leaders[root] != root:
            root = leaders[root]
        return root

    for related in (*(access.roots for access in accesses), *_aliases(subject, variant, used)):
        for root in related:
            leaders[leader(root)] = leader(min(related))
    families: dict[int, Family] = defaultdict(lambda: Family(set(), []))
    for access in accesses:
        family = families[leader(min(access.roots))]
        family.roots |= access.roots
        family.accesses.append(access)
    for family in families.values():
        is_global = any(subject.regions.roots[root].kind == "global" for root in family.roots)
        _find_rivals(family.accesses, is_global)
        if not (is_global and variant.footprints):
            family.accesses = [access for access in family.accesses if access.rivals]
    return [family for family in families.values() if family.accesses]


def _aliases(subject: Subject, variant: Variant, used: set[int]) -> Iterator[set[int]]:
    infos = {root: subject.regions.roots[root] for root in used}
    positions = {
        root: VARIABLES if info.parameter is None else info.parameter
        for root, info in infos.items()
        if info.kind == "global"
    }
    if TABLE in used:
        yield set(positions)
    for overlap in variant.overlaps:
        yield {root for root, position in positions.items() if position in overlap}
    yield {root for root, info in infos.items() if info.kind == "local" and info.size is info.parameter is None}


def _find_rivals(accesses: list[Access], is_global: bool) -> None:
    """Two accesses to local memory can race only if both may follow the same barrier."""
    phases: dict[Kind, int] = defaultdict(int)
    for access in accesses:
        phases[access.kind] |= _ANY_TIME if is_global else access.phases
    for access in accesses:
        access.rivals = {
            kind for kind, when in phases.items() if when & access.phases and kind.clashes_with(access.kind)
        }


def _accesses(subject: Subject, function: Function, trusted: Collection[str]) -> Iterator[Access]:
    regions, graph = subject.regions, Graph(function)
    barriers = [instr for instr in function.instrs() if instr.op is ops.BARRIER and instr in subject.original]
    bits = {barrier: 2 << number for number, barrier in enumerate(barriers)} if function is subject.kernel else {}
    starts = _phases(graph, bits, 1 if function is subject.kernel else _ANY_TIME)
    observed, overwritten = observed_updates(graph), overwritten_loads(graph, subject.original)
    guesses = first_guesses(graph)
    for block in graph.order:
        phases = starts[block]
        for instr in block.instrs:
            phases = bits.get(instr, phases)
            for pointer, writes in subject.accesses(instr) if instr in subject.original else ():
                candidates = regions.candidates(function, pointer)
                roots = {root for root in candidates if regions.roots[root].kind in ("global", "local")}
                is_trusted = isinstance(base := base_of(pointer), Variable) and base.name in trusted
                if roots and not is_trusted and instr not in overwritten:
                    source = _source(instr, pointer, writes, instr in guesses)
                    yield Access(instr, pointer, source, roots, roots != candidates, phases, pointer in observed[block])


def _phases(graph: Graph, bits: dict[Instr, int], first: int) -> dict[Block, int]:
    """For each block, the `bits` of the barriers that may be the last one before it."""
    starts = {**dict.fromkeys(graph.order, 0), graph.order[0]: first}
    last = {block: bits[instr] for block in graph.order for instr in block.instrs if instr in bits}
    waiting = [graph.order[0]]
    while waiting:
        phases = last.get(block := waiting.pop(), starts[block])
        for successor in block.successors:
            if phases & ~starts[successor]:
                starts[successor] |= phases
                waiting.append(successor)
    return starts


def _source(instr: Instr, pointer: Value, writes: bool, is_guess: bool) -> Source:
    reach = REACH[instr.attrs["scope"]] if "scope" in instr.attrs else DEVICE if is_guess else ITEM
    reach = DEVICE if reach == GROUP and pointer.type.space == "local" else reach
    return Source(instr.location, Kind(writes, reach), bool(instr.attrs.get("volatile")))
