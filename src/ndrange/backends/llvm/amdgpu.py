"""The AMDGPU dialect of LLVM, for kernels that call nothing and are right when a wave's lanes run in step.

Local and private addresses have 32 bits here, and the IR's have 64. So both are generic pointers, as in clang's HIP,
and LLVM narrows them again. A sub-group is a whole wave or an aligned part of one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from ndrange.backends.llvm.gpu import FLUSH_SUBNORMALS, GLOBAL_POINTER, GpuDialect, GpuModule, KernelOptions
from ndrange.backends.llvm.scalar import emit_body
from ndrange.backends.llvm.writer import Operand, constant_like, integer, type_text
from ndrange.ir import F32, Function, Instr, Type, Variable, ops

FEATURES = frozenset({"fma", "approx"})
_SCOPES = {
    "sub_group": 'syncscope("wavefront") ',
    "group": 'syncscope("workgroup") ',
    "device": 'syncscope("agent") ',
    "system": "",
}
_APERTURES = {"local": "shared", "private": "private"}
_APPROXIMATIONS = {ops.APPROX_EXP2: "exp2", ops.APPROX_LOG2: "log2", ops.APPROX_SIN: "sin", ops.APPROX_COS: "cos"}
# Every release of ROCm 6 and 7 loads this version.
_CODE_OBJECT_VERSION = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}'


@dataclass
class Options(KernelOptions):
    wave_size: int
    sub_group_size: int
    flush_subnormals: bool


def emit_module(kernels: Sequence[tuple[Function, Options]]) -> str:
    module = GpuModule()
    for kernel, options in kernels:
        dialect, threads = _Amdgpu(module, options), prod(options.block)
        emit_body(kernel, dialect)
        block = f"ptr addrspace(4) byref([{options.block_bytes} x i8]) align 8 %block"
        attributes = f'convergent nounwind "amdgpu-flat-work-group-size"="{threads},{threads}"'
        attributes += ' "uniform-work-group-size"="true"' + FLUSH_SUBNORMALS * options.flush_subnormals
        shape = f"!reqd_work_group_size !{{{', '.join(f'i32 {size}' for size in options.block)}}}"
        dialect.writer.finish(f"define protected amdgpu_kernel void @{options.name}({block}) {attributes} {shape}")
    module.parts.append(_CODE_OBJECT_VERSION)
    return module.text()


class _Amdgpu(GpuDialect):
    hidden = (Operand("ptr addrspace(4)", "%block"),)
    registers = ("llvm.amdgcn.workitem.id", "llvm.amdgcn.workgroup.id")
    options: Options

    def type_text(self, type: Type) -> str:
        return GLOBAL_POINTER if type.space in ("global", "constant") else type_text(type)

    def variable(self, variable: Variable) -> Operand:
        address = super().variable(variable)
        return Operand("ptr", f"addrspacecast ({address} to ptr)") if variable.space == "local" else address

    def scope(self, instr: Instr) -> str:
        return _SCOPES[instr.attrs["scope"]]

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        w, op = self.writer, instr.op
        if op is ops.ALLOCA:
            place = w.alloca(f"[{instr.attrs['size']} x i8]", instr.attrs["align"], space=5)
            return w.cast("addrspacecast", place, "ptr")
        if op is ops.PAUSE:
            return w.call("void", "llvm.amdgcn.s.sleep", integer(1, 32))
        if op is ops.BARRIER:
            return self._barrier("group", "llvm.amdgcn.s.barrier")
        if op is ops.SUB_GROUP_BARRIER:
            return self._barrier("sub_group", "llvm.amdgcn.wave.barrier")
        if op is ops.BALLOT:
            return self._ballot(args[1])
        if op is ops.SHUFFLE:
            return self._shuffle(instr.type, args[1], args[2])
        return super().instruction(instr, args)

    def lower(self, instr: Instr, args: Sequence[Operand], promises: bool = False) -> Operand:
        w, op, x = self.writer, instr.op, args[0]
        if op in _APPROXIMATIONS:
            return w.intrinsic(_APPROXIMATIONS[op], x)
        if op is ops.RSQRT and instr.type is F32:
            # With this leave LLVM takes the hardware's instruction, and rescales subnormals for it.
            root = w.call("float", "llvm.sqrt.f32", x, flags="contract ")
            w.lines[-1] += ", !fpmath !{float 1.0}"
            return w.pure("float", f"fdiv contract {constant_like(x, 1)}, {root.name}, !fpmath !{{float 1.0}}")
        if op is ops.SQRT and instr.type is F32 and instr.attrs.get("fast"):
            return w.call("float", "llvm.sqrt.f32", x, pure=True, flags="afn ")
        if op is ops.IN_SPACE:
            tests = {space: w.call("i1", f"llvm.amdgcn.is.{name}", x, pure=True) for space, name in _APERTURES.items()}
            return tests.get(instr.attrs["space"]) or w.binary("xor", w.binary("or", *tests.values()), 1)
        return super().lower(instr, args, promises)

    def _barrier(self, scope: str, intrinsic: str) -> Operand:
        """The instruction only holds lanes back: it orders no memory."""
        self.writer.emit("void", f"fence {_SCOPES[scope]}release")
        self.writer.call("void", intrinsic)
        return self.writer.emit("void", f"fence {_SCOPES[scope]}acquire")

    def _first_lane(self) -> Operand:
        """Where in the wave this lane's sub-group starts."""
        w, everyone, lane = self.writer, integer(-1, 32), integer(0, 32)
        if self.options.sub_group_size == self.options.wave_size:
            return lane
        for half in ("lo", "hi")[: self.options.wave_size // 32]:
            lane = w.call("i32", f"llvm.amdgcn.mbcnt.{half}", everyone, lane, pure=True)
        return w.binary("and", lane, -self.options.sub_group_size)

    def _ballot(self, vote: Operand) -> Operand:
        """Of all active lanes; see `lower_collectives`."""
        w, word = self.writer, f"i{self.options.wave_size}"
        votes = w.resize(w.call(word, f"llvm.amdgcn.ballot.{word}", vote), 64, "zext")
        ours = w.binary("lshr", votes, w.resize(self._first_lane(), 64, "zext"))
        return w.binary("and", ours, (1 << self.options.sub_group_size) - 1)

    def _shuffle(self, type: Type, value: Operand, lane: Operand) -> Operand:
        w = self.writer
        source = w.binary("or", self._first_lane(), w.binary("and", lane, self.options.sub_group_size - 1))
        address = w.binary("shl", source, 2)
        return self.shuffle_words(type, value, lambda word: w.call("i32", "llvm.amdgcn.ds.bpermute", address, word))
