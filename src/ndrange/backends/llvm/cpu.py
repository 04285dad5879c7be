"""The CPU's dialect of LLVM: its instruction sets and its scratch memory."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ndrange.backends.llvm.deferred import TABLE_BYTES, DeferredUpdates
from ndrange.backends.llvm.scalar import INVARIANT, Dialect
from ndrange.backends.llvm.writer import (
    ModuleWriter,
    Operand,
    Writer,
    constant_like,
    integer,
    quoted,
    vector_of,
    zero,
)
from ndrange.ir import F32, Function, Instr, Variable, abi, ops

BLOCK, SCRATCH = Operand("ptr", "%block"), Operand("ptr", "%scratch")
GROUP_IDS = tuple(Operand("i64", f"%group{dim}") for dim in range(3))
_MARGIN = 1024
_HIDDEN = (BLOCK, SCRATCH, *GROUP_IDS)
_PLAIN_UPDATES = {"fmin": "minnum", "fmax": "maxnum", **{name: name for name in ("smin", "smax", "umin", "umax")}}


@dataclass(frozen=True)
class Machine:
    """What code generation needs to know about a processor."""

    features: frozenset[str]
    flush_subnormals: bool = False

    @cached_property
    def avx512(self) -> bool:
        return {"avx512f", "avx512vl", "avx512bw", "avx512dq"} <= self.features

    @property
    def width(self) -> int:
        """The 32-bit lanes of a vector register."""
        return 16 if self.avx512 else 8 if "avx2" in self.features else 4

    @property
    def registers(self) -> int:
        return 32 if self.avx512 or "neon" in self.features else 16

    @property
    def ir_features(self) -> set[str]:
        optional = ("fma", self.features & {"fma", "neon"}), ("scale", self.avx512)
        return {"serial_groups", *(name for name, has in optional if has)}

    @property
    def attributes(self) -> str:
        return f'nounwind "min-legal-vector-width"="{32 * self.width}" "prefer-vector-width"="{32 * self.width}"'


class Scratch:
    """Places the table of deferred updates, then private and local variables; dynamic local memory follows them.

    Vectors may overhang the variables by `_MARGIN`. Even a masked lane is slow if its page was never touched.
    """

    def __init__(self, functions: Iterable[Function]) -> None:
        instrs = [instr for function in functions for instr in function.instrs()]
        variables = dict.fromkeys(value for instr in instrs for value in instr.uses() if isinstance(value, Variable))
        self.deferred = next((instr for instr in instrs if "deferred" in instr.attrs), None)
        self.offsets: dict[Variable, int] = {}
        self.private_bytes = self._place(
            (v for v in variables if v.space == "private"), _MARGIN + TABLE_BYTES * bool(self.deferred)
        )
        self.size = self._place((v for v in variables if v.space == "local" and v.size), self.private_bytes) + _MARGIN
        self.local_bytes = sum(variable.size for variable in variables if variable.space == "local")

    def _place(self, variables: Iterable[Variable], end: int) -> int:
        for variable in variables:
            self.offsets[variable] = abi.align_up(end, max(variable.align, 64 if variable.size >= 64 else 1))
            end = self.offsets[variable] + variable.size
        return abi.align_up(end, abi.DYNAMIC_LOCAL_ALIGNMENT)


class HostDialect(Dialect):
    """For plain functions of the host."""

    def __init__(self, module: ModuleWriter, machine: Machine) -> None:
        super().__init__(Writer(module))
        self.machine = machine

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        w = self.writer
        if instr.op is ops.HOST_SYMBOL:
            name = f"@{quoted(instr.attrs['name'])}"
            w.module.declarations.setdefault(instr.attrs["name"], f"{name} = external global i8")
            return Operand("i64", f"ptrtoint (ptr {name} to i64)")
        if instr.op is ops.HOST_CALL:
            type, callee = self.type_text(instr.type), w.cast("inttoptr", args[0], "ptr")
            return w.emit(type, f"call {type} {callee.name}({', '.join(map(str, args[1:]))})")
        if instr.op is ops.CLOCK:
            now = w.alloca("[2 x i64]", 8)
            w.call("i32", "clock_gettime", integer(time.CLOCK_MONOTONIC, 32), now)
            return w.binary("add", w.binary("mul", w.load("i64", now), 10**9), w.load("i64", w.offset(now, 8)))
        if instr.op is ops.PAUSE:
            w.module.declarations.setdefault("sched_yield", "declare i32 @sched_yield()")
            w.emit("i32", "call i32 @sched_yield()")
            return None
        return super().instruction(instr, args)

    def lower(self, instr: Instr, args: Sequence[Operand], promises: bool = False) -> Operand:
        if instr.op is ops.FSCALE:
            return self._in_512_bits("mask.scalef", args, integer(4, 32))
        if instr.op is ops.RSQRT and instr.type is F32 and args[0].lanes and self.machine.avx512:
            return self._refined_rsqrt(args[0])
        return super().lower(instr, args, promises)

    def _refined_rsqrt(self, x: Operand) -> Operand:
        """One Newton step. It gives NaN for zero and infinity, where the estimate is already right."""
        w, estimate = self.writer, self._in_512_bits("rsqrt14", [x])
        root = w.binary("fmul", x, estimate)
        error = w.intrinsic("fma", w.pure(x.type, f"fneg {root}"), estimate, constant_like(x, 1))
        refined = w.intrinsic("fma", w.binary("fmul", estimate, 0.5), error, estimate)
        return w.select(w.compare("fcmp ord", error, error), refined, estimate)

    def _in_512_bits(self, name: str, args: Sequence[Operand], *rounding: Operand) -> Operand:
        """Apply an AVX-512 instruction to any number of lanes."""
        w, lanes, element = self.writer, args[0].lanes, args[0].element
        width, kind = (16, "ps") if element == "float" else (8, "pd")
        args = [arg if lanes else w.splat(arg, 1) for arg in args]
        type, parts = vector_of(element, width), []
        for start in range(0, lanes or 1, width):
            picks = [(start + lane) % (lanes or 1) for lane in range(width)]
            operands = [*(w.shuffle(arg, picks) for arg in args), zero(type), integer(-1, width), *rounding]
            parts.append(w.call(type, f"llvm.x86.avx512.{name}.{kind}.512", *operands, pure=True))
        return w.shuffle(w.concatenate(parts), range(lanes)) if lanes else w.extract(parts[0], 0)


class CpuDialect(HostDialect):
    """For the functions of a kernel. A whole group runs on one thread."""

    hidden = _HIDDEN

    def __init__(self, module: ModuleWriter, machine: Machine, scratch: Scratch) -> None:
        super().__init__(module, machine)
        self.scratch = scratch
        self.deferred = None
        if like := scratch.deferred:
            self.deferred = DeferredUpdates(self.writer, SCRATCH, like.type, partial(Dialect.atomic, self, like))

    def variable(self, variable: Variable) -> Operand:
        if variable.space in ("local", "private"):
            return self.writer.offset(SCRATCH, self.scratch.offsets.get(variable, self.scratch.size))
        return super().variable(variable)

    def argument(self, type: str, offset: int) -> Operand:
        return self.writer.pure(type, f"load {type}, {self.writer.offset(BLOCK, offset)}{INVARIANT}")

    def stopped(self) -> Operand:
        control = self.argument("ptr", abi.field_offset(abi.HEADER, "control"))
        stop = self.writer.offset(control, abi.field_offset(abi.CONTROL, "stop"))
        return self.writer.compare("icmp ne", self.writer.emit("i32", f"load atomic i32, {stop} monotonic, align 4"), 0)

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        if instr.op is ops.ARGUMENT and "address" in instr.attrs:
            return self.writer.offset(BLOCK, instr.attrs["offset"])
        if instr.op is ops.ARGUMENT:
            return self.argument(self.type_text(instr.type), instr.attrs["offset"])
        return GROUP_IDS[instr.attrs["dim"]] if instr.op is ops.GROUP_ID else super().instruction(instr, args)

    def lower(self, instr: Instr, args: Sequence[Operand], promises: bool = False) -> Operand:
        if instr.op is not ops.IN_SPACE:
            return super().lower(instr, args, promises)
        w, space, start = self.writer, instr.attrs["space"], self.writer.cast("ptrtoint", SCRATCH, "i64")
        start = w.splat(start, args[0].lanes) if args[0].lanes else start
        offset = w.binary("sub", w.cast("ptrtoint", args[0], "i64"), start)
        private = w.compare("icmp ult", offset, self.scratch.private_bytes)
        outside = w.compare("icmp uge", offset, self.scratch.size + abi.MOST_CPU_LOCAL_BYTES)
        local = w.binary("xor", w.binary("or", private, outside), 1)
        return {"private": private, "local": local, "global": outside}[space]

    def atomic(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        """Only memory that other groups can see needs the hardware's help."""
        w = self.writer
        if self.deferred and "deferred" in instr.attrs:
            self.deferred.add(args[0], args[1], lambda total: self.updated(instr, total, args[1:]))
            return None
        if instr.op is ops.FENCE and instr.attrs["scope"] in ("sub_group", "group"):
            return None
        if instr.op not in (ops.ATOMIC_UPDATE, ops.ATOMIC_CAS) or instr.args[0].type.space not in ("local", "private"):
            return super().atomic(instr, args)
        old = w.load(args[1].type, args[0])
        w.store(self.updated(instr, old, args[1:]), args[0])
        return old

    def updated(self, instr: Instr, old: Operand, operands: Sequence[Operand]) -> Operand:
        """What an atomic update or compare-and-swap leaves in memory."""
        w, value, update = self.writer, operands[-1], instr.attrs.get("update")
        if update is None:
            return w.select(w.compare("icmp eq", old, operands[0]), value, old)
        if update == "wrap_inc":
            return w.select(w.compare("icmp uge", old, value), zero(old.type), w.binary("add", old, 1))
        if update == "wrap_dec":
            restarts = w.binary("or", w.compare("icmp eq", old, 0), w.compare("icmp ugt", old, value))
            return w.select(restarts, value, w.binary("sub", old, 1))
        if update in _PLAIN_UPDATES:
            return w.intrinsic(_PLAIN_UPDATES[update], old, value)
        return value if update == "exchange" else w.binary(update, old, value)
