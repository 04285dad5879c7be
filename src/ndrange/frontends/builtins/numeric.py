"""The math, integer, common, geometric and relational functions."""

from __future__ import annotations

import functools

from ndrange.frontends.builtins.invocation import Invocation, builtin, family, library_name, type_of
from ndrange.frontends.builtins.memory import store_lanes
from ndrange.ir import I1, INT, Const, Op, Value, ops

_OPS = {
    "fabs": ops.FABS, "copysign": ops.COPYSIGN, "floor": ops.FLOOR, "ceil": ops.CEIL, "trunc": ops.FTRUNC,
    "rint": ops.RINT, "fma": ops.FMA, "fmin": ops.FMIN, "fmax": ops.FMAX, "rsqrt": ops.RSQRT, "clz": ops.CLZ,
    "ctz": ops.CTZ, "popcount": ops.POPCOUNT, "bit_reverse": ops.REVERSE_BITS, "mul24": ops.MUL,
}  # fmt: skip
_OPS_BY_KIND = {
    "min": {"i": ops.SMIN, "u": ops.UMIN, "f": ops.FMIN},
    "max": {"i": ops.SMAX, "u": ops.UMAX, "f": ops.FMAX},
    "mul_hi": {"i": ops.SMULHI, "u": ops.UMULHI},
}
_MATH = (
    "acos", "acosh", "acospi", "asin", "asinh", "asinpi", "atan", "atan2", "atan2pi", "atanh", "atanpi", "cbrt", "cos",
    "cosh", "cospi", "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fdim", "fmod", "hypot", "ilogb", "ldexp",
    "lgamma", "log", "log10", "log1p", "log2", "logb", "maxmag", "minmag", "nan", "nextafter", "pow", "pown", "powr",
    "remainder", "rootn", "round", "sin", "sinh", "sinpi", "tan", "tanh", "tanpi", "tgamma",
)  # fmt: skip
_LIBRARY = {
    name: f"{module}.{name}"
    for module, names in {
        "math": _MATH,
        "integer": (
            "abs_diff", "add_sat", "sub_sat", "hadd", "rhadd", "mad_hi", "mad_sat", "rotate", "upsample",
            "bitfield_insert", "bitfield_extract_signed", "bitfield_extract_unsigned",
        ),
        "opencl.common": ("degrees", "radians", "mix", "step", "smoothstep", "sign", "bitselect"),
    }.items()
    for name in names
}  # fmt: skip
_APPROXIMATED = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10", "powr", "sin", "tan")

# Each has an operation, and whether it takes the operands in the other order.
_COMPARISONS = {
    "isequal": (ops.FEQ, False),
    "isnotequal": (ops.FNE, False),
    "isless": (ops.FLT, False),
    "islessequal": (ops.FLE, False),
    "isgreater": (ops.FLT, True),
    "isgreaterequal": (ops.FLE, True),
}


@builtin(*_OPS)
def _single_op(call: Invocation) -> list[Value]:
    return call.map_op(_OPS[call.name])


@builtin(*_OPS_BY_KIND)
def _single_op_by_kind(call: Invocation) -> list[Value]:
    return call.map_op(_OPS_BY_KIND[call.name][call.code[0]])


@builtin(*_LIBRARY)
def _library(call: Invocation) -> list[Value]:
    approximate = call.fast and call.name in _APPROXIMATED
    return call.map_library(f"math.native_{call.name}" if approximate else _LIBRARY[call.name])


@builtin("sqrt")
def _sqrt(call: Invocation) -> list[Value]:
    return call.map_op(ops.SQRT, fast=True) if call.fast else call.map_op(ops.SQRT)


@family(rf"(native|half)_({'|'.join(_APPROXIMATED)}|sqrt|rsqrt|divide|recip)")
def _approximate(call: Invocation) -> list[Value]:
    """The `half_` functions promise relative accuracy, which the hardware's approximations do not have everywhere."""
    prefix, _, name = call.name.partition("_")
    if name == "sqrt":
        return call.map_op(ops.SQRT, fast=True)
    if name == "rsqrt":
        return call.map_op(ops.RSQRT)
    return call.map_library(f"math.{name}" if prefix == "half" and name in _APPROXIMATED else f"math.native_{name}")


@builtin("frexp", "modf", "fract", "sincos", "remquo", "lgamma_r")
def _two_results(call: Invocation) -> list[Value]:
    *inputs, pointer = call.operands
    callee = library_name(f"math.{call.name}", [operand.code for operand in inputs])
    types = [call.result[0], type_of(pointer.code)]
    pairs = [call.builder.call(callee, lane[:-1], types) for lane in call.lanes()]
    store_lanes(call.builder, pointer.value, [second for _, second in pairs], types[1].size)
    return [first for first, _ in pairs]


@builtin("mad", "mad24")
def _multiply_add(call: Invocation) -> list[Value]:
    emit = call.builder.emit
    if call.name == "mad24":
        return [emit(ops.ADD, emit(ops.MUL, a, b), c) for a, b, c in call.lanes()]
    return [emit(ops.FADD, emit(ops.FMUL, a, b, contract=True), c, contract=True) for a, b, c in call.lanes()]


@builtin("clamp")
def _clamp(call: Invocation) -> list[Value]:
    emit, smaller, larger = call.builder.emit, _OPS_BY_KIND["min"][call.code[0]], _OPS_BY_KIND["max"][call.code[0]]
    return [emit(smaller, emit(larger, x, low), high) for x, low, high in call.lanes()]


@builtin("abs")
def _absolute(call: Invocation) -> list[Value]:
    emit, lanes = call.builder.emit, call.operands[0].values
    return lanes if call.code[0] == "u" else [emit(ops.SMAX, x, emit(ops.SUB, Const(x.type, 0), x)) for x in lanes]


@builtin("dot", "cross", "length", "distance", "normalize", "fast_length", "fast_distance", "fast_normalize")
@builtin("dot_acc_sat")
def _geometric(call: Invocation) -> list[Value]:
    types = [f"{operand.code}x{len(operand.values)}" for operand in call.operands[:2]]
    types += [operand.code for operand in call.operands[2:]]
    return call.call_library(f"{'geometric' if call.code[0] == 'f' else 'integer'}.{call.name}", types)


@family(r"dot_(acc_sat_)?4x8packed_[us][us]_u?int")
def _packed_dot(call: Invocation) -> list[Value]:
    codes = [{"u": "u1", "s": "i1"}[sign] for sign in call.name.split("_")[-2]]
    return call.map_library("integer.dot_packed_sat" if "sat" in call.name else "integer.dot_packed", *codes)


@builtin(*_COMPARISONS)
def _compare(call: Invocation) -> list[Value]:
    op, swapped = _COMPARISONS[call.name]
    return call.truths([call.builder.emit(op, *(lane[::-1] if swapped else lane)) for lane in call.lanes()])


@builtin("isnan", "isinf", "isfinite", "isnormal", "signbit", "islessgreater", "isordered", "isunordered")
def _classify(call: Invocation) -> list[Value]:
    return call.truths(call.map_library(f"relational.{call.name}", result=I1))


def _top_bit(call: Invocation, value: Value) -> Value:
    return call.builder.emit(ops.SLT, value, Const(INT[value.type.bits], 0))


@builtin("any", "all")
def _any_or_all(call: Invocation) -> list[Value]:
    op: Op = ops.OR if call.name == "any" else ops.AND
    combined = functools.reduce(lambda a, b: call.builder.emit(op, a, b), call.operands[0].values)
    return call.truths([_top_bit(call, combined)])


@builtin("select")
def _select(call: Invocation) -> list[Value]:
    emit, is_vector = call.builder.emit, len(call.result) > 1
    return [
        emit(ops.SELECT, _top_bit(call, choice) if is_vector else emit(ops.NE, choice, Const(choice.type, 0)), b, a)
        for a, b, choice in call.lanes()
    ]


@builtin("shuffle", "shuffle2")
def _shuffle(call: Invocation) -> list[Value]:
    """Each bit of an index halves the candidates, so the bits beyond the last are ignored as they must be."""
    *sources, mask = call.operands
    emit, picked = call.builder.emit, []
    for index in mask.values:
        candidates, bit = [lane for source in sources for lane in source.values], 1
        if isinstance(index, Const):
            candidates = [candidates[index.bits % len(candidates)]]
        while len(candidates) > 1:
            odd = emit(ops.NE, emit(ops.AND, index, Const(index.type, bit)), Const(index.type, 0))
            candidates = [emit(ops.SELECT, odd, b, a) for a, b in zip(candidates[::2], candidates[1::2], strict=True)]
            bit *= 2
        picked += candidates
    return picked
