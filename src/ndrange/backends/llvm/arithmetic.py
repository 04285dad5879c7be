"""The pure operations as LLVM instructions, on scalars and vectors alike, with no poison and no traps."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.backends.llvm.writer import (
    Operand,
    Writer,
    constant_like,
    float_constant,
    integer,
    suffix,
    type_text,
    zero,
)
from ndrange.errors import UnsupportedError
from ndrange.ir import F16, F64, I1, Const, Instr, Op, Type, Undef, ops

_BINARY = {op: op.name for op in (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR)}
_FLOAT_BINARY = (ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV)
_PREDICATES = {op: f"icmp {op.name}" for op in (ops.EQ, ops.NE, ops.SLT, ops.SLE, ops.ULT, ops.ULE)}
_PREDICATES |= {ops.FEQ: "fcmp oeq", ops.FNE: "fcmp une", ops.FLT: "fcmp olt", ops.FLE: "fcmp ole"}
_CASTS = {op: op.name for op in (ops.TRUNC, ops.ZEXT, ops.SEXT, ops.SITOFP, ops.UITOFP, ops.BITCAST)}
_CASTS |= {ops.PTR_TO_INT: "ptrtoint", ops.INT_TO_PTR: "inttoptr", ops.SPACE_CAST: "addrspacecast"}
_INTRINSICS = {op: op.name for op in (ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX, ops.FMA, ops.FABS, ops.COPYSIGN)}
_INTRINSICS |= {op: op.name for op in (ops.SQRT, ops.FLOOR, ops.CEIL, ops.RINT)}
_INTRINSICS |= {ops.POPCOUNT: "ctpop", ops.REVERSE_BITS: "bitreverse", ops.FTRUNC: "trunc"}
_INTRINSICS |= {ops.FMIN: "minnum", ops.FMAX: "maxnum"}
DIVISIONS = (ops.SDIV, ops.SREM, ops.UDIV, ops.UREM)


class Arithmetic:
    """Targets override `lower` for what their hardware does better."""

    division_traps = True  # on the lowest number over -1

    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    def type_text(self, type: Type) -> str:
        return type_text(type)

    def constant(self, value: Const | Undef) -> Operand:
        """An undefined value is zero: LLVM's own would let it delete the code around it."""
        bits = value.bits if isinstance(value, Const) else 0
        if value.type.kind == "float":
            return float_constant(value.type, bits)
        if value.type.kind == "int":
            return integer(bits, value.type.bits)
        type = self.type_text(value.type)
        return Operand(type, f"inttoptr ({integer(bits)} to {type})" if bits else "null")

    def lower(self, instr: Instr, args: Sequence[Operand], promises: bool = False) -> Operand:
        """Pass on `nsw` only if `promises`: it does not hold for the values of idle lanes."""
        w, op, a = self.writer, instr.op, args[0]
        if op in (ops.AND, ops.OR) and instr.type is I1 and not a.lanes:
            # The second operand may have been computed speculatively, so the first must be able to mask its poison.
            return w.select(a, args[1], zero("i1")) if op is ops.AND else w.select(a, integer(1, 1), args[1])
        if op in _BINARY:
            return w.binary(_BINARY[op] + " nsw" * (promises and "nsw" in instr.attrs), a, args[1])
        if op in _FLOAT_BINARY:
            loose = " reassoc arcp afn nsz contract" if instr.attrs.get("fast") else ""
            return w.binary(op.name + (loose or " contract" * bool(instr.attrs.get("contract"))), a, args[1])
        if op in _PREDICATES:
            return w.compare(_PREDICATES[op], a, args[1])
        if op in _CASTS:
            opcode = _CASTS[op] + " nsw" * (promises and "nsw" in instr.attrs)
            return w.cast(opcode, a, self.type_text(instr.type))
        if op is ops.SELECT:
            return w.select(*args)
        if op is ops.PTR_ADD:
            return w.offset(a, args[1])
        if op is ops.FMA and instr.type is F16:
            return self._half_of_double(w.intrinsic("fma", *(w.cast("fpext", arg, "double") for arg in args)))
        if op in _INTRINSICS:
            return w.intrinsic(_INTRINSICS[op], *args)
        return self._lower_composite(instr, args)

    def _lower_composite(self, instr: Instr, args: Sequence[Operand]) -> Operand:
        w, op, a, bits = self.writer, instr.op, args[0], instr.type.bits
        if op is ops.BOUNDED:
            return a
        if op in (ops.SHL, ops.LSHR, ops.ASHR):
            return w.binary(op.name, a, w.binary("and", args[1], bits - 1))
        if op in DIVISIONS:
            divisor = instr.args[1]
            is_safe = isinstance(divisor, Const) and divisor.signed not in (0, -1)
            return w.binary(op.name, a, args[1]) if is_safe else self.divide(op, a, self._safe_divisor(op, *args))
        if op in (ops.SMULHI, ops.UMULHI):
            x, y = (w.resize(arg, 2 * bits, "sext" if op is ops.SMULHI else "zext") for arg in args)
            return w.resize(w.binary("lshr", w.binary("mul", x, y), bits), bits)
        if op in (ops.CLZ, ops.CTZ):
            return w.intrinsic("ctlz" if op is ops.CLZ else "cttz", a, integer(0, 1))
        if op is ops.FNEG:
            return w.pure(a.type, f"fneg {a}")
        if op is ops.RSQRT:
            wide = w.cast("fpext", a, "float") if instr.type is F16 else a
            return w.cast("fptrunc", w.binary("fdiv", constant_like(wide, 1), w.intrinsic("sqrt", wide)), a.element)
        if op is ops.FCONVERT:
            if instr.type is F16 and instr.args[0].type is F64:
                return self._half_of_double(a)
            return w.cast("fpext" if bits > instr.args[0].type.bits else "fptrunc", a, type_text(instr.type))
        if op in (ops.FPTOSI, ops.FPTOUI):
            return self._float_to_integer(instr, w.cast("fpext", a, "float") if a.element == "half" else a)
        # What is left needs a feature, which a saved binary may use without asking for it.
        raise UnsupportedError(f"this target has no code for `{op}`")

    def divide(self, op: Op, a: Operand, b: Operand) -> Operand:
        """No vector unit divides integers, but a double holds any 32-bit quotient closely enough to truncate."""
        w = self.writer
        if a.lanes and a.element == "i64":
            return self._divide_wide(op, a, b)
        if not a.lanes:
            return w.pure(a.type, f"freeze {w.binary(op.name, a, b)}")
        sign, real = op.name[0], "double" if a.element == "i32" else "float"
        x, y = (w.cast(f"{sign}itofp", each, real) for each in (a, b))
        # A reciprocal is shared by all uses of a divisor. It is a shade too large, so exact quotients are not missed.
        ratio = w.binary(
            "fmul", x, w.binary("fdiv", constant_like(y, 1 + 2.0 ** (-40 if real == "double" else -20)), y)
        )
        quotient = w.cast(f"fpto{sign}i", ratio, a.element)
        if sign == "s":
            # The lowest number over -1 overflows, and must wrap to itself.
            wraps = w.compare("fcmp oge", ratio, 2 ** (int(a.element[1:]) - 1))
            quotient = w.select(wraps, a, quotient)
        return quotient if op in (ops.SDIV, ops.UDIV) else w.binary("sub", a, w.binary("mul", quotient, b))

    def _divide_wide(self, op: Op, a: Operand, b: Operand) -> Operand:
        """Most 64-bit operands are small, and spared a division for each lane."""
        w, result = self.writer, self.writer.alloca(a.type)
        is_large = w.compare("icmp ugt", w.binary("or", a, b), 2**31 - 1)
        narrow_op = ops.SDIV if op in (ops.SDIV, ops.UDIV) else ops.SREM
        narrow_divisor = w.intrinsic("smax", w.resize(b, 32), constant_like(w.resize(b, 32), 1))
        w.store(w.resize(self.divide(narrow_op, w.resize(a, 32), narrow_divisor), 64), result)
        with w.when(w.call("i1", f"llvm.vector.reduce.or.{suffix(is_large.type)}", is_large)):
            w.store(w.binary(op.name, a, b), result)
        return w.load(a.type, result)

    def _safe_divisor(self, op: Op, a: Operand, b: Operand) -> Operand:
        w = self.writer
        a, b = w.pure(a.type, f"freeze {a}"), w.pure(b.type, f"freeze {b}")
        if op in (ops.UDIV, ops.UREM):
            return w.intrinsic("umax", b, constant_like(b, 1))
        lowest = 1 << int(a.element[1:]) - 1
        nonzero = w.select(w.compare("icmp eq", b, 0), constant_like(b, 1), b)
        if not self.division_traps or (a.lanes and a.element != "i64"):
            return nonzero
        overflows = w.binary("and", w.compare("icmp eq", a, lowest), w.compare("icmp eq", b, -1))
        return w.select(overflows, constant_like(b, 1), nonzero)

    def _half_of_double(self, x: Operand) -> Operand:
        """Round to odd at 24 bits first, so that going through a float rounds only once. No library call is needed."""
        w, dropped = self.writer, (1 << 29) - 1
        bits = w.cast("bitcast", x, "i64")
        sticky = w.binary("add", w.binary("and", bits, dropped), dropped)
        odd = w.cast("bitcast", w.binary("and", w.binary("or", bits, sticky), ~dropped), "double")
        return w.cast("fptrunc", w.cast("fptrunc", odd, "float"), "half")

    def _float_to_integer(self, instr: Instr, x: Operand) -> Operand:
        w, bits = self.writer, instr.type.bits
        converted = w.cast(instr.op.name, x, instr.type.name)
        result = w.pure(converted.type, f"freeze {converted}")
        if instr.attrs.get("fits"):
            return result
        low, end = (-(1 << bits - 1), 1 << bits - 1) if instr.op is ops.FPTOSI else (0, 1 << bits)
        result = w.select(w.compare("fcmp oge", x, end), constant_like(result, end - 1), result)
        result = w.select(w.compare("fcmp olt", x, low), constant_like(result, low), result)
        return w.select(w.compare("fcmp uno", x, x), zero(result.type), result)
