"""The entry point of a CPU kernel, which walks its share of the tiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ndrange.backends.llvm.cpu import BLOCK, GROUP_IDS, SCRATCH, CpuDialect, Machine
from ndrange.backends.llvm.writer import UNLIKELY, Operand, Writer, integer, quoted
from ndrange.ir import abi

_GROUP_PARAMS = f"ptr noalias readonly %block, ptr noalias align 128 %scratch, {', '.join(map(str, GROUP_IDS))}"
_FPCR_FLUSH, _MXCSR_FLUSH = 1 << 24, 1 << 15 | 1 << 6


def _flush_subnormals(w: Writer, machine: Machine) -> Callable[[], object]:
    """Set the thread's floating-point mode, and return what emits the code to put it back."""
    if "neon" in machine.features:
        mode = w.call("i64", "llvm.aarch64.get.fpcr")
        w.call("void", "llvm.aarch64.set.fpcr", w.binary("or", mode, _FPCR_FLUSH))
        return lambda: w.call("void", "llvm.aarch64.set.fpcr", mode)
    before, during = w.alloca("i32"), w.alloca("i32")
    w.call("void", "llvm.x86.sse.stmxcsr", before)
    w.store(w.binary("or", w.load("i32", before), _MXCSR_FLUSH), during)
    w.call("void", "llvm.x86.sse.ldmxcsr", during)
    return lambda: w.call("void", "llvm.x86.sse.ldmxcsr", before)


def emit_kernel(
    new_dialect: Callable[[], CpuDialect],
    name: str,
    tile: Sequence[int],
    order: Sequence[int],
    body: Callable[[CpuDialect], None],
) -> None:
    """Define the entry point that `compiler.artifacts.Compiled` describes, numbering tiles with `order[0]` fastest.

    `body` writes the code of one tile, and returns whether the launch was stopped.
    """
    dialect = new_dialect()
    body(dialect)
    dialect.writer.finish(f"define internal i1 @tile({_GROUP_PARAMS}) alwaysinline {dialect.machine.attributes}")
    dialect = new_dialect()
    w, end = dialect.writer, Operand("i64", "%end")
    sizes = [dialect.argument("i64", abi.field_offset(abi.HEADER, "global_size") + 8 * dim) for dim in order]
    counts = [w.binary("udiv", w.binary("add", n, tile[d] - 1), tile[d]) for n, d in zip(sizes, order, strict=True)]
    restore_mode = _flush_subnormals(w, dialect.machine) if dialect.machine.flush_subnormals else lambda: None
    for end_of_scratch in (0, dialect.scratch.size - 1):
        w.store(integer(0, 8), w.offset(SCRATCH, end_of_scratch))
    if dialect.deferred:
        dialect.deferred.clear()
    cursor = w.alloca("i64")
    w.store(Operand("i64", "%first"), cursor)
    w.fall_into("row")
    first = w.load("i64", cursor)
    w.leave_if(w.binary("or", w.compare("icmp sge", first, end), dialect.stopped()), "done", UNLIKELY)
    row, start = w.binary("udiv", first, counts[0]), w.binary("urem", first, counts[0])
    slower = [w.binary("urem", row, counts[1]), w.binary("udiv", row, counts[1])]
    length = w.intrinsic("smin", w.binary("sub", counts[0], start), w.binary("sub", end, first))
    with w.counting(start, w.binary("add", start, length)) as fastest:
        position = dict(zip(order, [fastest, *slower], strict=True))
        stopped = w.emit("i1", f"call i1 @tile({BLOCK}, {SCRATCH}, {position[0]}, {position[1]}, {position[2]})")
        w.leave_if(stopped, "done", UNLIKELY)
    w.store(w.binary("add", first, length), cursor)
    w.jump("row")
    w.label("done")
    if dialect.deferred:
        dialect.deferred.flush()
    restore_mode()
    w.lines.append("ret void")
    params = "ptr noalias readonly %block, i64 %first, i64 %end, ptr noalias align 128 %scratch"
    w.finish(f"define void @{quoted(name)}({params}) {dialect.machine.attributes}")
