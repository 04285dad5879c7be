"""From an optimised kernel to LLVM text for NVIDIA GPUs."""

from __future__ import annotations

from ndrange.analysis.loops import Loops
from ndrange.analysis.waiting import may_spin
from ndrange.backends.llvm import nvptx
from ndrange.backends.llvm.gpu import entry_name
from ndrange.compiler import for_gpu
from ndrange.compiler.artifacts import Compiled, Facts
from ndrange.compiler.gangs import barriers_agree
from ndrange.compiler.pipeline import Lowered
from ndrange.errors import UnsupportedError
from ndrange.ir import Function, compile_error
from ndrange.ir.graph import Graph
from ndrange.passes.leave_together import leave_together
from ndrange.passes.lower_reports import insert_polls, lower_checks
from ndrange.passes.place_private import private_bytes
from ndrange.passes.rejoin_lanes import rejoin_lanes
from ndrange.passes.simplify import simplify
from ndrange.passes.use_ranges import narrow_counters

_MOST_STATIC_LOCAL_BYTES = 48 << 10


def kernel_text(lowered: Lowered, facts: Facts) -> tuple[str, Compiled]:
    """The text, and all but the code of what it compiles to."""
    local_bytes = for_gpu.local_bytes([lowered.kernel, *lowered.callees])
    _refuse_what_cuda_lacks(lowered.kernel, facts, local_bytes)
    for function in (lowered.kernel, *lowered.callees):
        if lowered.recorder:
            insert_polls(function, may_spin)
        narrow_counters(function)
        simplify(function)
    spread = for_gpu.spread(lowered.kernel, facts)
    kernel, threads = spread.kernel, spread.threads
    functions = [kernel, *lowered.callees]
    # A loop wants registers for its loads more than it wants many groups at once.
    resident = facts.groups_per_unit or int(bool(Loops(Graph(kernel)).all))
    agree = not lowered.callees and barriers_agree(kernel)
    rejoin_lanes(kernel)
    for function in functions:
        for_gpu.overlap_loads(function, facts)
        has_room = local_bytes + 16 <= _MOST_STATIC_LOCAL_BYTES
        lower_checks(function, lowered.fault_words, leave_together(function, has_room) if function is kernel else None)
    spread.lower_positions([*lowered.callees, *lowered.helpers], facts)
    name = entry_name(kernel.name)
    options = nvptx.Options(name, threads, lowered.block_bytes, facts.small_ids, facts.aligned, agree, resident)
    text = nvptx.emit_module(kernel, lowered.callees, lowered.recorder, options)
    return text, Compiled(
        b"", name, spread.tile, for_gpu.local_bytes(functions), private_bytes(kernel), threads=threads
    )


def _refuse_what_cuda_lacks(kernel: Function, facts: Facts, local_bytes: int) -> None:
    if facts.sub_group_size != nvptx.WARP_SIZE:
        raise UnsupportedError(f"CUDA's sub-groups have {nvptx.WARP_SIZE} lanes, not {facts.sub_group_size}")
    if local_bytes > _MOST_STATIC_LOCAL_BYTES:
        message = f"`{kernel.name}` has {local_bytes:,} bytes of local arrays; CUDA allows {_MOST_STATIC_LOCAL_BYTES:,}"
        raise compile_error(kernel.location, message, "make them smaller, or use dynamic local memory")
