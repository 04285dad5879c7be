"""How a kernel's items become a GPU's threads: the part of the pipeline that NVIDIA's and AMD's GPUs share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd, prod

from ndrange.analysis.groups import observes_groups
from ndrange.analysis.strides import STEADY, Strides
from ndrange.compiler.artifacts import Facts, Size
from ndrange.ir import Builder, Function, Instr, Value, Variable, abi, ops
from ndrange.ir.clone import clone_function
from ndrange.passes.coarsen import coarsened
from ndrange.passes.early_loads import load_early
from ndrange.passes.lower_launch import lower_positions, return_unless, within_range
from ndrange.passes.share_addresses import share_addresses
from ndrange.passes.simplify import simplify
from ndrange.passes.speculate_loads import speculate_loads
from ndrange.passes.unroll_partly import unroll_partly
from ndrange.passes.use_ranges import use_ranges

_ITEMS_PER_THREAD, _FEWEST_THREADS = 4, 64
_TILES: dict[int, Size] = {1: (256, 1, 1), 2: (32, 8, 1), 3: (32, 4, 2)}


@dataclass(frozen=True)
class Spread:
    """The `kernel` for one thread, and the `threads` that run a tile. Their first axis lies `across` the tile."""

    kernel: Function
    tile: Size
    threads: Size
    across: int

    def lower_positions(self, others: Iterable[Function], facts: Facts) -> None:
        """Afterwards the only positions are the hardware's: a thread's `local_id`, and `group_id`."""
        for function in (self.kernel, *others):
            lower_positions(function, self.tile, facts.has_offset, _local_id)
        _swap_local_ids(self.kernel, self.across)
        simplify(self.kernel)


def spread(kernel: Function, facts: Facts) -> Spread:
    across = _contiguous_axis(kernel, facts)
    kernel, tile, threads = _spread_over_threads(kernel, facts, across)
    return Spread(kernel, tile, _swapped(threads, across), across)


def overlap_loads(function: Function, facts: Facts) -> None:
    unroll_partly(function, lambda instrs: _trips_per_block(instrs, facts.many_items))
    simplify(function)
    share_addresses(function)
    speculate_loads(function)
    load_early(function)


def _local_id(builder: Builder, dim: int) -> Value:
    return builder.emit(ops.LOCAL_ID, dim=dim)


def _contiguous_axis(kernel: Function, facts: Facts) -> int:
    """The axis that a warp should lie along. Code for row-major arrays often has its rows in dimension 0."""
    instrs = list(kernel.instrs())
    if facts.rank == 1 or not facts.many_items or any(i.op is ops.CALL for i in instrs) or observes_groups([kernel]):
        return 0
    pure = {instr for instr in instrs if instr.op.pure}
    pointers = [instr.args[0] for instr in instrs if instr.op in (ops.LOAD, ops.STORE)]

    def scattered(dim: int) -> int:
        strides = Strides(
            pure, {}, (instr for instr in pure if instr.op is ops.GLOBAL_ID and instr.attrs["dim"] == dim)
        )
        return sum(strides.of(pointer) == STEADY for pointer in pointers)

    axis = min(range(facts.rank), key=scattered)
    # Tiles shorter than the groups asked for could be more than the grid's height or depth allows.
    shrinks = any((facts.local_size or (1, 1, 1))[dim] > _swapped(_TILES[facts.rank], axis)[dim] for dim in (1, 2))
    return 0 if shrinks else axis


def _swapped(size: Size, axis: int) -> Size:
    return _scaled(_scaled(size, 0, size[axis]), axis, size[0])


def _swap_local_ids(function: Function, axis: int) -> None:
    for instr in function.instrs():
        if instr.op is ops.LOCAL_ID and instr.attrs["dim"] in (0, axis):
            instr.attrs = {"dim": axis - instr.attrs["dim"]}


def _spread_over_threads(kernel: Function, facts: Facts, across: int) -> tuple[Function, Size, Size]:
    """The kernel for one thread, the tile, and the threads that run a tile.

    With many items each thread takes several: a group then has fewer threads, or without groups the tile grows.
    """
    size, dim = facts.local_size or _TILES[facts.rank], facts.rank - 1
    if across:
        size = _swapped(_TILES[facts.rank], across)
    if facts.many_items and not observes_groups([kernel]):
        tile = _scaled(size, dim, size[dim] * _ITEMS_PER_THREAD)
        if coarse := coarsened(_within_range(clone_function(kernel), tile, facts), dim, size[dim], _ITEMS_PER_THREAD):
            return _tidied(coarse), tile, size
    elif facts.many_items:
        dim = max((axis for axis in range(3) if size[axis] > 1), default=0)
        items = gcd(size[dim], _ITEMS_PER_THREAD, prod(size) // _FEWEST_THREADS or 1)
        threads = _scaled(size, dim, size[dim] // items)
        if items > 1 and (coarse := coarsened(kernel, dim, threads[dim], items)):
            return _tidied(coarse), size, threads
    return kernel if size == facts.local_size else _within_range(kernel, size, facts), size, size


def _scaled(size: Size, dim: int, extent: int) -> Size:
    x, y, z = (extent if axis == dim else size[axis] for axis in range(3))
    return x, y, z


def _within_range(kernel: Function, tile: Size, facts: Facts) -> Function:
    return_unless(kernel, lambda builder: within_range(builder, tile, facts.small_ids, _local_id))
    return kernel


def _tidied(kernel: Function) -> Function:
    for apply in (simplify, use_ranges, simplify):
        apply(kernel)
    return kernel


def _trips_per_block(instrs: list[Instr], many_items: bool) -> int:
    """Many items hide the latency of loads for each other, if they leave each other registers."""
    if any(instr.op is ops.LOAD and instr.args[0].type.space == "global" for instr in instrs):
        return 4 if len(instrs) > 32 else 8 if many_items else 16
    return 4 if len(instrs) > 48 else 8 if len(instrs) > 12 else 16


def local_bytes(functions: list[Function]) -> int:
    used = {value for function in functions for instr in function.instrs() for value in instr.uses()}
    return sum(abi.align_up(v.size, max(v.align, 16)) for v in used if isinstance(v, Variable) and v.space == "local")
