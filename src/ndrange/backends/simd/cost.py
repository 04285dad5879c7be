"""A rough model of a gang's cycles, to choose between layouts, and the notes that explain what is slow."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.analysis.pointers import accessed_type, base_of
from ndrange.analysis.shapes import VARYING
from ndrange.analysis.strides import Strides
from ndrange.analysis.structure import If, Loop, Node, Retire, descendants, has_barrier, operands, results
from ndrange.analysis.uniformity import Uniformity
from ndrange.backends.llvm.cpu import Machine
from ndrange.backends.simd import effects
from ndrange.backends.simd.addressing import shared_run, windows_of
from ndrange.backends.simd.bundles import BLOCK, Bundle, find_bundles
from ndrange.backends.simd.gang import COSTLY
from ndrange.backends.simd.phases import deferrable, strides_in
from ndrange.ir import Const, Instr, Location, Value, ops
from ndrange.ir.nodes import made_by

_DEPTH_PER_IF = 3
_ASSUMED_TRIPS = 16
_IDLE_LANES = 1.8  # how much longer a divergent loop runs for its slowest lane than for the average one
_SIMPLE, _SLOW, _MEMORY, _MISPREDICTED = 0.3, 4.0, 0.6, 2.0
_STRIDED = 4.0  # what a lone item loses by leaving most of each cache line to its neighbours
_GATHER_PER_LANE, _SERIAL_PER_LANE = 1.7, 2.5
_PLAIN = (ops.LOAD, ops.STORE)
_FREE = frozenset({ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BOUNDED, ops.PTR_ADD, ops.ARGUMENT, ops.BARRIER, ops.FORGET})


class Estimate:
    def __init__(self, nodes: list[Node], shapes: Uniformity, machine: Machine) -> None:
        self.shapes, self.machine = shapes, machine
        self.vectors = max(1, shapes.lanes // machine.width)
        self.deferred = deferrable(nodes)
        self.used = {value for node in descendants(nodes) for value in operands(node)}
        self.per_gang = 0.0  # cycles
        self.per_lone_item = 0.0  # cycles, were the items to run one at a time
        self.size = 0  # the instructions that are repeated for each vector
        self.divergent_ifs = 0  # a deeply nested one counts as several
        self._depth = 0
        self.registers = 0  # per vector, the most that an innermost loop keeps alive
        self.loops = self.inner_loops = self.divergent_loops = self.unbounded = False
        self.shares_across_rows = False  # an innermost loop streams vectors that are the same for every row of tiles
        instrs = [node for node in descendants(nodes) if isinstance(node, Instr)]
        self._by_row = {instr for instr in instrs if instr.op is ops.GROUP_ID and instr.attrs["dim"] == 1}
        self._has_rows = bool(self._by_row)
        for instr in instrs:
            if not self._by_row.isdisjoint(instr.args):
                self._by_row.add(instr)
        self.gathers: set[Instr] = set()
        self.row_walks: set[Location | None] = set()  # gathers whose lanes each move on to their next element
        self.notes: list[tuple[Location | None, str]] = []
        self._visit(nodes, 1.0, 1.0)

    @property
    def per_item(self) -> float:
        return self.per_gang / self.shapes.lanes

    def _visit(self, nodes: Sequence[Node], times: float, waste: float) -> None:
        """A lone item runs `nodes` so many `times`, and a gang `waste` times as often."""
        bundles = find_bundles(nodes, self.shapes, self.machine.width)
        for node in nodes:
            if isinstance(node, Instr):
                if (bundle := bundles.get(node)) and len(blocks := bundle.blocks()) > 1:
                    self.per_lone_item -= times * _MEMORY * (BLOCK - 1) * len(blocks)  # LLVM makes vectors of these
                self.per_lone_item += times * (_alone(node) + _STRIDED * (times > 1 and self._is_coalesced(node)))
                self.per_gang += (
                    times * waste * (self._access(bundles[node]) if node in bundles else self._cycles(node))
                )
            elif isinstance(node, If):
                self.per_lone_item += times * (_SIMPLE if self.shapes[node.test].uniform else _MISPREDICTED)
                self.per_gang += times * waste * self.vectors * _SIMPLE
                diverges = not self.shapes[node.test].uniform
                self.divergent_ifs += diverges * (1 + self._depth // _DEPTH_PER_IF)
                self._depth += diverges
                share = 0.5 if all(arm.nodes for arm in node.arms) else 1
                both = min(waste / share, self.shapes.lanes) if diverges else waste
                for arm in node.arms:
                    self._visit(arm.nodes, times * share, both)
                self._depth -= diverges
            elif isinstance(node, Loop):
                self._visit_loop(node, times, waste)
            elif isinstance(node, Retire):
                self._visit(node.nodes, times, waste)

    def _visit_loop(self, loop: Loop, times: float, waste: float) -> None:
        diverges, trips = self.shapes.diverges(loop), _constant_trips(loop)
        self.loops = True
        self.inner_loops |= not has_barrier(loop)
        self.divergent_loops |= diverges
        self.unbounded |= trips is None
        lone_before = self.per_lone_item
        self._visit(loop.nodes, times * (trips or _ASSUMED_TRIPS), waste * (_IDLE_LANES if diverges else 1))
        inner = list(descendants(loop.nodes))
        if has_barrier(loop) or any(isinstance(node, Loop) for node in inner):
            return
        own = {value for node in inner for value in results(node)}
        alive = {value for node in inner for value in operands(node)} - own | set(loop.params)
        self.registers = max(self.registers, sum(map(self._registers, alive)))
        strides = strides_in(loop)
        loads = (node for node in inner if isinstance(node, Instr) and node.op is ops.LOAD and self._is_coalesced(node))
        self.shares_across_rows |= self._has_rows and any(
            load not in self._by_row and strides.of(load.args[0]) for load in loads
        )
        gathers = self.gathers & own
        walks = {gather for gather in gathers if strides.of(gather.args[0]) == accessed_type(gather).size}
        if walks and walks == gathers and _is_map(loop, strides):
            self.per_lone_item -= (self.per_lone_item - lone_before) * (1 - 2 / self.machine.width)
        elif walks == gathers or not diverges:
            self.row_walks.update(walk.location for walk in walks)

    def _is_coalesced(self, instr: Instr) -> bool:
        if instr.op not in (ops.LOAD, ops.STORE) or instr.args[0].type.space in ("local", "private"):
            return False
        return not self.shapes[instr.args[0]].flat and windows_of(instr, self.shapes, self.machine.width) is not None

    def _registers(self, value: Value) -> int:
        varies = self.shapes[value].level == VARYING and value not in self.deferred
        return 0 if not varies or value.type.bits == 1 else 2 if value.type.bits == 64 else 1

    def _cycles(self, instr: Instr) -> float:
        shape, lanes = self.shapes[instr], self.shapes.lanes
        if instr.op.pure or instr.op.converges or instr.op in (ops.CHECK, ops.FORGET) or not instr.args:
            if shape.level != VARYING:
                return _alone(instr) * (lanes // shape.run)
            self.size += 1
            return _alone(instr) * self.vectors * max(1, self._registers(instr))
        self.size += 2
        one_address = self.shapes[instr.args[0]].uniform
        if effects.combines(instr, one_address, instr in self.used) or (one_address and instr.op is ops.ATOMIC_LOAD):
            return _SLOW * self.vectors
        self.notes.append((instr.location, f"this {instr.op.name.replace('_', ' ')} runs one lane at a time"))
        self.per_lone_item += _MEMORY
        return _SERIAL_PER_LANE * lanes

    def _access(self, bundle: Bundle | None) -> float:
        self.size += 2
        if bundle is None:
            return 0
        access, count = bundle.members[0], len(bundle.members)
        address, lanes = self.shapes[access.args[0]], self.shapes.lanes
        name, kind = ("load", "gather") if access.op is ops.LOAD else ("store", "scatter")
        if address.uniform:
            return _MEMORY
        if access.op is ops.STORE and (run := shared_run(address, self.machine.width)):
            return (_MEMORY + _SIMPLE) * lanes / run
        if windows := bundle.windows(self.shapes, self.machine.width):
            if address.level == VARYING:
                self.notes.append((access.location, f"this {name} is a {kind} only where its lanes are not neighbours"))
            registers = -(-windows.span * accessed_type(access).size // (4 * self.machine.width))
            return (
                lanes
                // windows.segment
                * (registers * (_MEMORY + _SIMPLE * (count - 1)) + 2 * (address.level == VARYING))
            )
        reason = "the address is computed per work-item"
        if address.level != VARYING:
            reason = f"neighbouring work-items are {address.pattern[1]} bytes apart"
        self.notes.append((access.location, f"this {name} is a {kind}: {reason}"))
        self.gathers.add(access)
        return _GATHER_PER_LANE * lanes * (count - (BLOCK - 1) * len(bundle.blocks())) * (1 if name == "load" else 2)


def _is_map(loop: Loop, strides: Strides) -> bool:
    """Whether LLVM can vectorize an item's trips: they carry only counters, move along rows, and read no neighbour
    of their writes.
    """
    instrs = [node for node in loop.nodes if isinstance(node, Instr)]
    if len(instrs) + 1 != len(loop.nodes) or not all(instr.op.pure or instr.op in _PLAIN for instr in instrs):
        return False
    pointers = {op: {instr.args[0] for instr in instrs if instr.op is op} for op in _PLAIN}
    accesses = (instr for instr in instrs if instr.op in _PLAIN)
    if any(strides.of(access.args[0]) not in (0, accessed_type(access).size) for access in accesses):
        return False
    written = set(map(base_of, pointers[ops.STORE]))
    carried = any(base_of(pointer) in written for pointer in pointers[ops.LOAD] - pointers[ops.STORE])
    return not carried and all(strides.of(param) is not None for param in loop.params)


def _alone(instr: Instr) -> float:
    if instr.op in _FREE:
        return 0
    return _SLOW if instr.op in COSTLY else _SIMPLE if instr.op.pure or instr.op is ops.CHECK else _MEMORY


def _constant_trips(loop: Loop) -> int | None:
    """For a loop that counts up between two constants."""
    for test in (leave.test for leave in loop.breaks):
        for param, first, following in zip(loop.params, loop.initial, loop.next, strict=True):
            if (
                made_by(test, ops.SLT, ops.SLE)
                and made_by(following, ops.ADD)
                and param is test.args[1] is following.args[0]
            ):
                bounds = [
                    value.signed for value in (first, test.args[0], following.args[1]) if isinstance(value, Const)
                ]
                if len(bounds) == 3 and bounds[2] > 0:
                    return max(1, len(range(*bounds)))
    return None
