"""What the NVPTX and AMDGPU dialects share. Both number global memory 1 and local memory 3."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ndrange.backends.llvm.scalar import Dialect
from ndrange.backends.llvm.writer import ModuleWriter, Operand, Writer, integer, quoted
from ndrange.ir import Instr, Type, Variable, abi, ops

GLOBAL_POINTER, LOCAL_POINTER = "ptr addrspace(1)", "ptr addrspace(3)"
FLUSH_SUBNORMALS = ' "denormal-fp-math-f32"="preserve-sign,preserve-sign"'


@dataclass
class KernelOptions:
    name: str
    block: tuple[int, int, int]
    block_bytes: int
    small_grid: bool
    aligned_arguments: bool


def entry_name(name: str) -> str:
    """An identifier that any assembler takes, and that a profiler's user will recognise."""
    return "nd_" + re.sub(r"[^A-Za-z0-9]+", "_", name)[:200]


class GpuModule(ModuleWriter):
    def __init__(self) -> None:
        super().__init__()
        self._names: dict[Variable, str] = {}

    def declare(self, variable: Variable) -> Operand:
        names = self._names
        name = names.setdefault(variable, f"@nd_variable_{len(names)}") if variable.size else "@nd_dynamic"
        if variable.space != "local":
            data = quoted(variable.data.ljust(variable.size, b"\0"))
            definition = f"private addrspace(1) constant [{variable.size} x i8] c{data}, align {variable.align}"
        elif variable.size:
            # Or LLVM would take memory that nothing writes for `undef`, and drop the code that branches on it.
            storage = f"externally_initialized global [{variable.size} x i8] undef"
            definition = f"internal addrspace(3) {storage}, align {max(variable.align, 16)}"
        else:
            definition = f"external addrspace(3) global [0 x i8], align {abi.DYNAMIC_LOCAL_ALIGNMENT}"
        self.declarations.setdefault(name, f"{name} = {definition}")
        return Operand(LOCAL_POINTER if variable.space == "local" else GLOBAL_POINTER, name)


class GpuDialect(Dialect):
    """The first `hidden` parameter points to the launch's block."""

    division_traps = False
    registers: tuple[str, str]  # the intrinsics for a local id and a group's id, without the axis

    def __init__(self, module: GpuModule, options: KernelOptions) -> None:
        super().__init__(Writer(module))
        self.module, self.options = module, options

    def variable(self, variable: Variable) -> Operand:
        return self.module.declare(variable)

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        if instr.op is ops.ARGUMENT:
            return self._argument(instr)
        if instr.op in (ops.LOCAL_ID, ops.GROUP_ID):
            return self._position(instr)
        return super().instruction(instr, args)

    def shuffle_words(self, type: Type, value: Operand, move: Callable[[Operand], Operand]) -> Operand:
        """Lanes exchange 32 bits at a time."""
        w, bits = self.writer, f"i{type.bits}"
        whole = w.cast("ptrtoint" if type.kind == "pointer" else "bitcast", value, bits)
        moved = w.resize(move(w.resize(whole, 32, "zext")), type.bits, "zext")
        if type.bits == 64:
            high = w.resize(move(w.resize(w.binary("lshr", whole, 32), 32)), 64, "zext")
            moved = w.binary("or", moved, w.binary("shl", high, 32))
        return w.cast("inttoptr" if type.kind == "pointer" else "bitcast", moved, value.type)

    def _argument(self, instr: Instr) -> Operand:
        offset = instr.attrs["offset"]
        aligned = instr.type.kind == "pointer" and offset >= abi.HEADER.itemsize and self.options.aligned_arguments
        pointer = self.writer.offset(self.hidden[0], offset)
        if "address" in instr.attrs:
            return pointer
        return self.writer.load(
            self.type_text(instr.type), pointer, instr.type.size, extra=", !align !{i64 16}" * aligned
        )

    def _position(self, instr: Instr) -> Operand:
        w, dim = self.writer, instr.attrs["dim"]
        register = f"{self.registers[instr.op is ops.GROUP_ID]}.{'xyz'[dim]}"
        end = self.options.block[dim] if instr.op is ops.LOCAL_ID else 2**31 - 1
        if instr.op is ops.GROUP_ID and self.options.small_grid:
            end = 2**31 // self.options.block[dim]
        w.module.declarations.setdefault(register, f"declare i32 @{register}()")
        return w.resize(w.pure("i32", f"call range(i32 0, {integer(end, 32).name}) i32 @{register}()"), 64, "zext")
