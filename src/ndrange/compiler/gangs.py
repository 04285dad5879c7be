"""Chooses how a kernel's items become SIMD lanes: along which axis, how many at once, or one at a time."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from ndrange.analysis.loops import Loops
from ndrange.analysis.shapes import MOST_RUNS
from ndrange.analysis.structure import If, Node, descendants, has_barrier, structure
from ndrange.analysis.uniformity import Uniformity, across_items
from ndrange.analysis.waiting import may_spin
from ndrange.backends.llvm.cpu import Machine
from ndrange.backends.simd.bundles import BLOCK
from ndrange.backends.simd.cost import Estimate
from ndrange.compiler.artifacts import Facts, Note, Size
from ndrange.ir import Builder, Function, Instr, Location, Value, abi, ops
from ndrange.ir.clone import clone_function
from ndrange.ir.graph import Graph
from ndrange.passes.early_loads import load_early
from ndrange.passes.lower_collectives import lower_collectives
from ndrange.passes.lower_launch import ItemOrder, lower_positions, return_unless, within_range
from ndrange.passes.merge_narrow import merge_narrow
from ndrange.passes.place_private import place_private, private_bytes
from ndrange.passes.plain_local_stores import make_local_stores_plain
from ndrange.passes.share_addresses import share_addresses
from ndrange.passes.simplify import simplify
from ndrange.passes.split_interior import split_interior
from ndrange.passes.unroll_partly import unroll_partly
from ndrange.passes.use_ranges import use_ranges

_MOST_VECTORS = 4
_MOST_ROWS = 4
_MOST_UNROLLED_GANGS = 4
_CODE_BUDGET = 1600  # vector instructions; beyond it, interleaving costs more compile time than it is worth
_SHORT_CHAIN = 16  # so few vector instructions that their latency is all that counts
_MOST_DIVERGENT_IFS = 1000  # LLVM's time grows much faster than their number
_PRIVATE_BUDGET = 1 << 22  # bytes per gang


@dataclass
class Layout:
    function: Function
    nodes: list[Node]
    shapes: Uniformity
    items: ItemOrder
    estimate: Estimate

    @property
    def unrolls_gangs(self) -> bool:
        """Worth it for a short kernel whose phases are short too."""
        gangs, estimate = -(-self.items.items // self.shapes.lanes), self.estimate
        short_phases = any(map(has_barrier, self.nodes)) and not estimate.inner_loops
        return (
            short_phases and gangs <= _MOST_UNROLLED_GANGS and gangs * estimate.vectors * estimate.size <= _CODE_BUDGET
        )


def uses_sub_groups(kernel: Function) -> bool:
    """Volatile local memory marks code that counts on a warp running in step."""

    def counts_on_lanes(instr: Instr) -> bool:
        if instr.attrs.get("volatile"):
            return instr.args[0].type.space == "local"
        return instr.op.converges and instr.op is not ops.BARRIER

    return any(map(counts_on_lanes, kernel.instrs()))


def choose_layout(kernel: Function, facts: Facts, machine: Machine) -> Layout | Note:
    """The layout, or why the items cannot run in step."""
    loops = Loops(Graph(kernel))
    if not loops.reducible:
        return Note(kernel.location, "a `goto` enters a loop")
    for loop in filter(may_spin, loops.all):
        return Note(loop.header.terminator.location, "this loop may wait for another work-item")
    if merge_narrow(kernel):
        simplify(kernel)
    chooser = _Chooser(kernel, facts, machine)
    first = chooser.lay_out(0, chooser.widest)
    return why_not_in_step(first) or _with_interior(chooser.best(first))


def barriers_agree(kernel: Function) -> bool:
    """Whether all items that have not returned surely reach each barrier together."""
    if not any(instr.op is ops.BARRIER for instr in kernel.instrs()):
        return True
    if (nodes := structure(clone_function(kernel))) is None:
        return False
    return not across_items(nodes).divergent_barrier(nodes)


def lanes_run_in_step(kernel: Function, facts: Facts) -> bool:
    """Whether hardware that runs each sub-group as one masked vector runs this kernel right."""
    if not Loops(Graph(kernel)).reducible:
        return False
    return not why_not_in_step(_Chooser(kernel, facts, Machine(frozenset())).lay_out(0, facts.sub_group_size))


def why_not_in_step(layout: Layout) -> Note | None:
    if split := layout.shapes.divergent_barrier(layout.nodes):
        return Note(split.location, "the work-items of a group may disagree on this test, which leads to a barrier")
    for node in descendants(layout.nodes):
        if isinstance(node, If) and not layout.shapes[node.test].uniform:
            arms = [{part.op for part in descendants(arm.nodes) if isinstance(part, Instr)} for arm in node.arms]
            if any(op.converges for op in arms[0] & arms[1]):
                return Note(node.location, "lanes on both sides of this test may meet in a sub-group operation")
    return None


def _with_interior(layout: Layout) -> Layout:
    shapes = layout.shapes
    if shapes.lanes == 1 or any(instr.op.converges for instr in layout.function.instrs()):
        return layout
    if not split_interior(function := clone_function(layout.function)):
        return layout
    for apply in (simplify, share_addresses, simplify):
        apply(function)
    nodes = _structured(function)
    return replace(layout, nodes=nodes, shapes=Uniformity(nodes, shapes.lanes, shapes.items, shapes.sub_group_size))


def _structured(function: Function) -> list[Node]:
    nodes = structure(clone_function(function))
    assert nodes is not None
    return nodes


def _with_fast_loops(kernel: Function, walks: Container[Location | None]) -> Function:
    """Loops lose the checks of their counters, and those that walk along rows take a block of elements at a time."""
    kernel = clone_function(kernel)
    if unroll_partly(kernel, lambda instrs: BLOCK if any(instr.location in walks for instr in instrs) else 1):
        for apply in (simplify, use_ranges, simplify, share_addresses):
            apply(kernel)
    return kernel


class _Chooser:
    def __init__(self, kernel: Function, facts: Facts, machine: Machine) -> None:
        self.original, self.facts, self.machine = kernel, facts, machine
        self.kernel = _with_fast_loops(kernel, ())
        self.in_sub_groups = uses_sub_groups(kernel) and facts.local_size is not None
        self.widest = machine.width * _MOST_VECTORS
        if facts.local_size:
            items = ItemOrder.padded(facts.local_size, 0).items
            self.widest = min(self.widest, 1 << (items - 1).bit_length())
        while self.widest > 1 and self.widest * private_bytes(kernel) > _PRIVATE_BUDGET:
            self.widest //= 2
        if self.in_sub_groups:
            self.widest = max(facts.sub_group_size, min(self.widest, machine.width))

    def best(self, first: Layout) -> Layout:
        if self.in_sub_groups:
            return first
        best, axis, widest = first, 0, self.widest
        others = [(dim, widest) for dim in range(1, self.facts.rank) if (self.facts.local_size or (2, 2, 2))[dim] > 1]
        width = self.facts.local_size[0] if self.facts.local_size else self.facts.row_width
        if 1 < width < widest // MOST_RUNS:
            # Fewer rows, so that each can have its own address.
            others.append((0, max(self.machine.width, (1 << (width - 1).bit_length()) * MOST_RUNS)))
        for other in others:
            if (
                best.estimate.gathers
                and (layout := self.lay_out(*other)).estimate.per_item < 0.8 * best.estimate.per_item
            ):
                best, (axis, widest) = layout, other
        lanes = self._lanes(best.estimate, widest)
        if axis == 0 and (rows := self._rows(best, lanes)) > 1:
            return self.lay_out(0, lanes * rows, rows)
        if best.estimate.row_walks:
            # Rows are often a multiple of a page apart, and then all their lines compete for one set of the cache.
            lanes = min(widest, self.machine.width * (2 if len(best.estimate.row_walks) <= 2 else 1))
            self.kernel = _with_fast_loops(self.original, best.estimate.row_walks)
        elif lanes == widest:
            return first if why_not_in_step(best) else best
        layout = self.lay_out(axis, lanes)
        return first if why_not_in_step(layout) else layout

    def _rows(self, layout: Layout, lanes: int) -> int:
        """Rows that load the same vectors in a loop, as in a matrix product, share them if they run at once."""
        facts, estimate, width = self.facts, layout.estimate, self.machine.width
        if facts.local_size or facts.rank < 2 or facts.row_width or lanes < width or not estimate.shares_across_rows:
            return 1
        if estimate.gathers or estimate.divergent_loops:
            return 1
        rows, vectors = _MOST_ROWS, lanes // width
        while rows > 1 and not self._fit(estimate, rows * vectors):
            rows //= 2
        return rows

    def _fit(self, estimate: Estimate, vectors: int) -> bool:
        return vectors * estimate.size <= _CODE_BUDGET and vectors * estimate.registers <= 0.8 * self.machine.registers

    def _lanes(self, estimate: Estimate, widest: int) -> int:
        """Several vectors at once hide latency, as long as they fit in the registers."""
        if estimate.per_lone_item < estimate.per_item or estimate.divergent_ifs > _MOST_DIVERGENT_IFS:
            return 1
        vectors = _MOST_VECTORS if estimate.loops or self.facts.local_size else 2
        is_chain = estimate.inner_loops and not (estimate.divergent_loops or estimate.shares_across_rows)
        is_short_chain = is_chain and estimate.size <= _SHORT_CHAIN
        if is_short_chain and self.facts.local_size is None and widest == vectors * self.machine.width:
            vectors, widest = 2 * vectors, 2 * widest
        while vectors > 1 and not self._fit(estimate, vectors):
            vectors //= 2
        return min(widest, vectors * self.machine.width)

    def lay_out(self, axis: int, lanes: int, rows: int = 1) -> Layout:
        function, facts = clone_function(self.kernel), self.facts
        x, y, z = (lanes if dim == axis else 1 for dim in range(3))
        if axis == 0 and 0 < facts.row_width < lanes:
            x, y = facts.row_width, lanes // facts.row_width
        elif rows > 1:
            x, y = lanes // rows, rows
        tile: Size = facts.local_size or (x, y, z)
        items = ItemOrder(tile, (0, 1, 2), tile) if self.in_sub_groups else ItemOrder.padded(tile, axis)

        def local_id(builder: Builder, dim: int) -> Value:
            return items.local_id(builder, dim, builder.emit(ops.LOCAL_ID, dim=0))

        load_early(function, move_loads=False)
        lower_positions(function, tile, facts.has_offset, local_id)
        if facts.local_size:
            return_unless(function, lambda builder: items.exists(builder, builder.emit(ops.LOCAL_ID, dim=0), lanes))
        else:
            return_unless(function, lambda builder: within_range(builder, tile, facts.small_ids, local_id))
        keeps_arrays = any(instr.op is ops.BARRIER for instr in function.instrs())
        place_private(function, lanes, abi.align_up(items.items, lanes) if keeps_arrays else lanes)
        lower_collectives(function)
        make_local_stores_plain(function)
        simplify(function)
        nodes = _structured(function)
        shapes = Uniformity(nodes, lanes, items.items, facts.sub_group_size)
        return Layout(function, nodes, shapes, items, Estimate(nodes, shapes, self.machine))
