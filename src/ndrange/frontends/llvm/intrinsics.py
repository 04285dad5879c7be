"""LLVM's target-independent intrinsics, which clang's `__builtin_` functions and a few operators turn into."""

from __future__ import annotations

from typing import Any

from ndrange.frontends.builtins import Invocation, Operand, lower_builtin
from ndrange.frontends.builtins.invocation import code_of, library_name
from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm.dialect import Call
from ndrange.frontends.llvm.tokens import UnsupportedConstructError
from ndrange.ir import FALSE, I1, I64, Const, Value, ops

# Each is an OpenCL built-in, with so many operands, which are signed if the intrinsic's name starts with `s` or `a`.
_BUILTINS = {
    **{
        name: (name, 1)
        for name in (
            "fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round", "sin", "cos", "tan", "asin", "acos", "atan",
            "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log", "log2", "log10", "abs",
        )
    },
    **{name: (name, 2) for name in ("copysign", "pow", "atan2", "ldexp")},
    "fma": ("fma", 3), "fmuladd": ("mad", 3), "powi": ("pown", 2), "nearbyint": ("rint", 1), "roundeven": ("rint", 1),
    "minnum": ("fmin", 2), "maxnum": ("fmax", 2), "minimumnum": ("fmin", 2), "maximumnum": ("fmax", 2),
    "smin": ("min", 2), "umin": ("min", 2), "smax": ("max", 2), "umax": ("max", 2),
    "ctlz": ("clz", 1), "cttz": ("ctz", 1), "ctpop": ("popcount", 1), "bitreverse": ("bit_reverse", 1),
    "sadd.sat": ("add_sat", 2), "uadd.sat": ("add_sat", 2), "ssub.sat": ("sub_sat", 2), "usub.sat": ("sub_sat", 2),
}  # fmt: skip
_LIBRARY = {
    "bswap": "integer.swap_bytes",
    "fshl": "integer.funnel_left",
    "fshr": "integer.funnel_right",
    "minimum": "relational.minimum",
    "maximum": "relational.maximum",
}
_TWO_RESULTS = {
    **{f"{sign}{op}.with.overflow": f"integer.{op}_overflow" for sign in "su" for op in ("add", "sub", "mul")},
    "frexp": "math.frexp",
    "modf": "math.modf",
    "sincos": "math.sincos",
}
_UNSIGNED = ("u", "fsh", "bswap")
_HINTS = ("assume", "prefetch", "donothing", "sideeffect", "var.annotation", "invariant.start", "invariant.end")
_IDENTITIES = (
    "expect", "expect.with.probability", "annotation", "ptr.annotation", "arithmetic.fence", "canonicalize",
    "launder.invariant.group", "strip.invariant.group",
)  # fmt: skip


def lower_intrinsic(call: Call) -> list[Value] | None:
    """Emit the intrinsic, or return None if it is not one that we know."""
    name, builder = _without_types(call.name), call.builder
    if name in _HINTS:
        return [Const(type, 0) for type in call.result.types]
    if name in _IDENTITIES:
        return call.arguments[0].values
    if name in ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline"):
        target, source, size = call.arguments[:3]
        op, align = (ops.FILL, target.align) if "set" in name else (ops.COPY, min(target.align, source.align))
        nbytes = builder.resize(size.values[0], I64, signed=False)
        sides = alignment_at(target.align), alignment_at(source.align)
        extra: dict[str, Any] = {"sides": sides} if op is ops.COPY and sides[0] != sides[1] else {}
        builder.emit(op, *target.values, *source.values, nbytes, align=alignment_at(align), **extra)
        return []
    if name in ("trap", "debugtrap"):
        builder.emit(ops.CHECK, FALSE, kind="assert", message="the kernel trapped")
        return []
    if name == "is.constant":
        return [FALSE]
    if name == "objectsize":  # The answer for an unknown object: the least or the greatest size.
        return [Const(call.result.type, -(call.arguments[1].values == [FALSE]))]
    return _lower_numeric(call, name)


def _lower_numeric(call: Call, name: str) -> list[Value] | None:
    builder = call.builder
    if name in _BUILTINS:
        builtin, count = _BUILTINS[name]
        return lower_builtin(_invocation(call, name, builtin, count))
    if name in _LIBRARY:
        return _invocation(call, name, name, 3).map_library(_LIBRARY[name])
    if name in _TWO_RESULTS:
        invocation, types = _invocation(call, name, name, 2), call.result.types
        callee = library_name(_TWO_RESULTS[name], [operand.code for operand in invocation.operands])
        pairs = [builder.call(callee, lane, [types[0], types[-1]]) for lane in invocation.lanes()]
        return [pair[index] for index in (0, 1) for pair in pairs]
    if name == "is.fpclass":
        (classes,) = call.arguments[1].values
        assert isinstance(classes, Const)
        return _invocation(call, name, name, 1).map_library("relational.in_classes", classes.bits, result=I1)
    if name in ("fptosi.sat", "fptoui.sat"):
        return _invocation(call, name, name, 1).map_op(ops.OPS[name[:-4]], type=call.result.type)
    if name in ("lround", "llround", "lrint", "llrint"):
        rounding = _invocation(call, name, name.lstrip("l"), 1)
        rounded = lower_builtin(Invocation(builder, rounding.name, rounding.operands, call.arguments[0].shape.types))
        return [builder.emit(ops.FPTOSI, lane, type=call.result.type, fits=True) for lane in rounded or ()]
    return None


def _invocation(call: Call, intrinsic: str, name: str, count: int) -> Invocation:
    arguments, signed = call.arguments[:count], not intrinsic.startswith(_UNSIGNED)
    for argument in arguments:
        if argument.shape.bits != 8 * argument.shape.type.size:
            raise UnsupportedConstructError(f"`{intrinsic}` of an integer of {argument.shape.bits} bits")
    operands = [Operand(argument.values, code_of(argument.shape.type, signed=signed)) for argument in arguments]
    return Invocation(call.builder, name, operands, call.result.types, call.fast)


def _without_types(symbol: str) -> str:
    """`llvm.sadd.sat.v4i32` is `sadd.sat`."""
    _, *parts = symbol.split(".")
    while len(parts) > 1 and parts[-1][-1].isdigit():
        parts.pop()
    return ".".join(parts)
