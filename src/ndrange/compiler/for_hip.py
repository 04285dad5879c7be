"""From optimised kernels to a code object for AMD's GPUs."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence

from ndrange.backends.llvm import amdgpu
from ndrange.backends.llvm.gpu import entry_name
from ndrange.compiler import for_gpu, llvm, lockstep
from ndrange.compiler.artifacts import Compiled, Facts, Target
from ndrange.compiler.gangs import lanes_run_in_step, uses_sub_groups
from ndrange.compiler.pipeline import Lowered
from ndrange.compiler.targets import amd_chip
from ndrange.errors import InternalError, UnsupportedError
from ndrange.ir import Function, compile_error, ops
from ndrange.passes.lower_launch import lower_context
from ndrange.passes.place_private import private_bytes
from ndrange.passes.simplify import simplify
from ndrange.passes.use_ranges import narrow_counters

Entry = tuple[Function, amdgpu.Options]

_MOST_PRIVATE_BYTES = 96 << 10  # a lane's scratch has under 128 KiB, and also takes spilled registers


def kernel_entry(lowered: Lowered, facts: Facts, target: Target) -> tuple[Entry, Compiled]:
    """The kernel as `emit` takes it, and all but the code of what it compiles to."""
    source, chip, flushes = lowered.kernel, amd_chip(target.processor), lowered.flush_subnormals
    name, location = source.name, source.location
    lockstep.refuse_code(lowered, "HIP")
    if facts.sub_group_size not in chip.sub_group_sizes:
        raise UnsupportedError(f"{target.processor} has no sub-groups of {facts.sub_group_size}")
    has_lanes = facts.local_size is not None and uses_sub_groups(source)
    in_step = not lockstep.may_wait(source) and (not has_lanes or lanes_run_in_step(source, facts))
    narrow_counters(source)
    simplify(source)
    spread = for_gpu.spread(source, facts)
    for_gpu.overlap_loads(spread.kernel, facts)
    spread.lower_positions(lowered.helpers, facts)
    lowered.kernel = spread.kernel
    kernel, notes = lockstep.synchronize(lowered, spread.threads, facts.sub_group_size, has_lanes, in_step)
    lower_context(kernel)
    simplify(kernel)
    # LLVM ends the process over a kernel that does not fit.
    local_bytes = for_gpu.local_bytes([kernel])
    needs = ("local", local_bytes, chip.local_bytes), ("private", _frame_bytes(kernel), _MOST_PRIVATE_BYTES)
    for space, nbytes, limit in needs:
        if nbytes > limit:
            message = f"`{name}` needs {nbytes:,} bytes of {space} memory; {target.processor} allows {limit:,}"
            raise compile_error(location, message, f"make its {space} arrays smaller")
    options = amdgpu.Options(
        entry_name(name),
        spread.threads,
        lowered.block_bytes,
        facts.small_ids,
        facts.aligned,
        chip.wave_size,
        facts.sub_group_size,
        flushes,
    )
    sizes = (spread.tile, local_bytes, private_bytes(kernel))
    return (kernel, options), Compiled(
        b"", options.name, *sizes, sites=lowered.sites, notes=notes, threads=spread.threads
    )


def _frame_bytes(kernel: Function) -> int:
    """At most, in whatever order the arrays are laid out."""
    arrays = (instr.attrs for instr in kernel.instrs() if instr.op is ops.ALLOCA)
    return sum(array["size"] + array["align"] - 1 for array in arrays)


def emit(entries: Sequence[Entry], target: Target) -> bytes:
    """One code object. A name that an earlier entry has taken gets the later one's number."""
    taken = set()
    for number, (_, options) in enumerate(entries):
        options.name += f"${number}" * (options.name in taken)
        taken.add(options.name)
    return _link(llvm.build(amdgpu.emit_module(entries), target))


def _link(relocatable: bytes) -> bytes:
    """The driver loads only shared objects."""
    from ndrange.frontends.clang.driver import ZIG

    with tempfile.TemporaryDirectory(prefix="ndrange-") as folder:
        with open(path := os.path.join(folder, "kernels.o"), "wb") as opened:
            opened.write(relocatable)
        command = [ZIG, "ld.lld", "-shared", "--no-undefined", "--threads=1", path, "-o", "-"]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if run.returncode:
        raise InternalError(f"the code object cannot be linked: {run.stderr.decode(errors='replace')}")
    return run.stdout
