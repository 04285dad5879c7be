"""The NVPTX dialect of LLVM. Private and generic pointers are both generic here; LLVM infers the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ndrange.backends.llvm.gpu import (
    FLUSH_SUBNORMALS,
    GLOBAL_POINTER,
    LOCAL_POINTER,
    GpuDialect,
    GpuModule,
    KernelOptions,
)
from ndrange.backends.llvm.scalar import emit_body, emit_function
from ndrange.backends.llvm.writer import Operand, integer, quoted, type_text
from ndrange.ir import F16, F32, Const, Function, Instr, Type, Undef, Value, ops
from ndrange.ir.ptx import check_ptx

FEATURES = frozenset({"fma", "approx", "ptx"})
WARP_SIZE = 32
_SPACES = {"global": GLOBAL_POINTER, "constant": GLOBAL_POINTER, "local": LOCAL_POINTER}
_SCOPES = {"sub_group": 'syncscope("block") ', "group": 'syncscope("block") ', "device": 'syncscope("device") '}
_SPACE_TESTS = {"global": "global", "local": "shared", "private": "local"}
_APPROXIMATIONS = {
    ops.APPROX_EXP2: "ex2.approx.f32",
    ops.APPROX_LOG2: "lg2.approx.f",
    ops.APPROX_SIN: "sin.approx.f",
    ops.APPROX_COS: "cos.approx.f",
    ops.RSQRT: "rsqrt.approx.f",
}
_ROUNDED = {ops.SQRT: "sqrt", ops.FDIV: "div"}
_ATTRIBUTES = "convergent nounwind"


@dataclass
class Options(KernelOptions):
    barriers_agree: bool  # all items that have not returned reach the same barrier
    least_resident: int  # groups per multiprocessor, which bounds its registers; 0 leaves that to the driver


def emit_module(kernel: Function, callees: Sequence[Function], recorder: Function | None, options: Options) -> str:
    module, attributes = GpuModule(), _ATTRIBUTES
    # LLVM would flush halves too, which the option does not allow; it does not oblige us to flush anything.
    if kernel.signature and kernel.signature.flush_subnormals and not any(i.type is F16 for i in kernel.instrs()):
        attributes += FLUSH_SUBNORMALS
    for function in filter(None, (*callees, recorder)):
        # A call anywhere, even one that is never made, costs the whole kernel its uniform registers.
        emit_function(function, _Nvptx(module, options), attributes + " alwaysinline" * (function is recorder))
    dialect = _Nvptx(module, options)
    emit_body(kernel, dialect)
    block = f'ptr byval([{options.block_bytes} x i8]) align 8 "nvvm.grid_constant" %block'
    size = f'"nvvm.reqntid"="{",".join(map(str, options.block))}"'
    size += f' "nvvm.minctasm"="{options.least_resident:d}"' * bool(options.least_resident)
    dialect.writer.finish(f"define ptx_kernel void @{options.name}({block}) {attributes} {size}")
    return module.text()


def _lowest(value: Value, depth: int) -> float:
    """A lower bound on a float that is not NaN. A softened distance is never subnormal, which saves a rescaling."""
    if isinstance(value, Const):
        return float(value.number)
    if not (depth and isinstance(value, Instr)):
        return -math.inf
    if value.op is ops.FABS or (value.op in (ops.FMUL, ops.FMA) and value.args[0] is value.args[1]):
        return _lowest(value.args[2], depth - 1) if value.op is ops.FMA else 0
    if value.op is not ops.FADD:
        return -math.inf
    bounds = [_lowest(arg, depth - 1) for arg in value.args]
    return max(bounds) if min(bounds) >= 0 else -math.inf


class _Nvptx(GpuDialect):
    hidden = (Operand("ptr", "%block"),)
    call_attributes = " convergent"
    exit = "llvm.nvvm.exit"
    registers = ("llvm.nvvm.read.ptx.sreg.tid", "llvm.nvvm.read.ptx.sreg.ctaid")
    options: Options

    def type_text(self, type: Type) -> str:
        return _SPACES.get(type.space or "") or type_text(type)

    def constant(self, value: Const | Undef) -> Operand:
        if value.type.space == "local" and value == Const(value.type, 0):
            # Offset 0 of shared memory is a real address.
            return Operand(_SPACES["local"], f"addrspacecast (ptr null to {_SPACES['local']})")
        return super().constant(value)

    def scope(self, instr: Instr) -> str:
        is_local = instr.args and instr.args[0].type.space == "local"
        return _SCOPES.get("group" if is_local else instr.attrs["scope"], "")

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        w, op = self.writer, instr.op
        if op is ops.CLOCK:
            return w.call("i64", "llvm.nvvm.read.ptx.sreg.globaltimer")
        if op is ops.PTX:
            check_ptx(instr)
            returned = self.returned(instr.attrs["returns"])
            assembly = f"asm sideeffect {quoted(instr.attrs['text'])}, {quoted(instr.attrs['constraints'])}"
            return w.emit(returned, f"call {returned} {assembly}({', '.join(map(str, args))}) convergent")
        if op is ops.BARRIER:
            return w.call(
                "void", f"llvm.nvvm.barrier.cta.sync{'.aligned' * self.options.barriers_agree}.all", integer(0, 32)
            )
        if op.converges:
            return self._collective(instr, args)
        return None if op is ops.PAUSE else super().instruction(instr, args)

    def lower(self, instr: Instr, args: Sequence[Operand], promises: bool = False) -> Operand:
        w, op = self.writer, instr.op
        if op is ops.RSQRT and instr.type is F32 and _lowest(instr.args[0], 8) >= np.finfo(np.float32).tiny:
            return w.call("float", "llvm.nvvm.rsqrt.approx.ftz.f", args[0], pure=True)
        if op in _APPROXIMATIONS and instr.type is F32:
            return w.call("float", f"llvm.nvvm.{_APPROXIMATIONS[op]}", args[0], pure=True)
        if op is ops.SQRT and instr.type is F32 and instr.attrs.get("fast"):
            return w.call("float", "llvm.nvvm.sqrt.approx.f", args[0], pure=True)
        is_rounded = op in _ROUNDED and instr.type is not F16 and not instr.attrs.get("fast")
        if is_rounded and not any(isinstance(arg, Const) for arg in instr.args):
            return self._where_it_stands(f"{_ROUNDED[op]}.rn.{instr.type}", args)
        if op is ops.IN_SPACE:
            return w.call("i1", f"llvm.nvvm.isspacep.{_SPACE_TESTS[instr.attrs['space']]}", args[0], pure=True)
        # As an integer, a pointer is its generic address.
        if op is ops.PTR_TO_INT and instr.args[0].type.space == "local":
            return w.cast("ptrtoint", w.cast("addrspacecast", args[0], "ptr"), "i64")
        if op is ops.INT_TO_PTR and instr.type.space == "local":
            return w.cast("addrspacecast", w.cast("inttoptr", args[0], "ptr"), _SPACES["local"])
        if op is ops.PTR_ADD:
            return w.pure(args[0].type, f"getelementptr nusw i8, {args[0]}, {args[1]}")
        return super().lower(instr, args, promises)

    def _where_it_stands(self, opcode: str, args: Sequence[Operand]) -> Operand:
        """LLVM would lift its own instruction over the test that keeps it from a zero or a negative number.

        For those, ptxas calls a slow routine.
        """
        type, places = args[0].type, ", ".join(f"${place}" for place in range(len(args) + 1))
        registers = ",".join({"float": "f", "double": "d"}[type] * (len(args) + 1))
        call = f'call {type} asm "{opcode} {places};", "={registers}"({", ".join(map(str, args))})'
        return self.writer.pure(type, f"{call} nounwind willreturn memory(none)")

    def _collective(self, instr: Instr, args: Sequence[Operand]) -> Operand:
        w = self.writer
        if instr.op is ops.ACTIVE_MASK:
            return w.resize(w.call("i32", "llvm.nvvm.activemask"), 64, "zext")
        mask = w.resize(args[0], 32)
        if instr.op is ops.SUB_GROUP_BARRIER:
            return w.call("void", "llvm.nvvm.bar.warp.sync", mask)
        if instr.op is ops.BALLOT:
            return w.resize(w.call("i32", "llvm.nvvm.vote.ballot.sync", mask, args[1]), 64, "zext")

        def move(word: Operand) -> Operand:
            return w.call("i32", "llvm.nvvm.shfl.sync.idx.i32", mask, word, args[2], integer(WARP_SIZE - 1, 32))

        return self.shuffle_words(instr.type, args[1], move)
