"""The instructions that compute: arithmetic, comparisons, conversions, and the parts of composites."""

from __future__ import annotations

import functools

from ndrange.frontends.builtins import Invocation
from ndrange.frontends.builtins.conversions import convert
from ndrange.frontends.builtins.invocation import code_of
from ndrange.frontends.llvm.arithmetic import compare_floats, extract_lane, insert_lane, member_span, reinterpret
from ndrange.frontends.llvm.scope import cast_space
from ndrange.frontends.llvm.shapes import scalar_shape
from ndrange.frontends.spirv.scope import Operation, Scope, handles, numbers
from ndrange.frontends.spirv.words import require
from ndrange.ir import I1, I32, I64, Const, Undef, Value, ops
from ndrange.ir.spirv_numbers import ROUNDING_MODES

_PLAIN = {
    "UDiv": ops.UDIV, "SDiv": ops.SDIV, "UMod": ops.UREM, "SRem": ops.SREM, "BitwiseAnd": ops.AND,
    "BitwiseOr": ops.OR, "BitwiseXor": ops.XOR, "LogicalAnd": ops.AND, "LogicalOr": ops.OR, "LogicalEqual": ops.EQ,
    "LogicalNotEqual": ops.NE, "IEqual": ops.EQ, "INotEqual": ops.NE, "PtrEqual": ops.EQ, "PtrNotEqual": ops.NE,
    "ULessThan": ops.ULT, "ULessThanEqual": ops.ULE, "SLessThan": ops.SLT, "SLessThanEqual": ops.SLE,
    "FNegate": ops.FNEG, "BitReverse": ops.REVERSE_BITS,
}  # fmt: skip
_SWAPPED = {name.replace("Less", "Greater"): op for name, op in _PLAIN.items() if "Less" in name}
_WRAPPING = {"IAdd": ops.ADD, "ISub": ops.SUB, "IMul": ops.MUL, "SNegate": ops.SUB}
_SHIFTS = {"ShiftLeftLogical": ops.SHL, "ShiftRightLogical": ops.LSHR, "ShiftRightArithmetic": ops.ASHR}
_FLOAT = {"FAdd": ops.FADD, "FSub": ops.FSUB, "FMul": ops.FMUL, "FDiv": ops.FDIV, "VectorTimesScalar": ops.FMUL}
_RELATIONS = {
    "Equal": "eq", "NotEqual": "ne", "LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt",
    "GreaterThanEqual": "ge",
}  # fmt: skip
_PREDICATES = {
    **{f"FOrd{name}": f"o{relation}" for name, relation in _RELATIONS.items()},
    **{f"FUnord{name}": f"u{relation}" for name, relation in _RELATIONS.items()},
    "LessOrGreater": "one", "Ordered": "ord", "Unordered": "uno",
}  # fmt: skip
_CLASSES = {"IsNan": "isnan", "IsInf": "isinf", "IsFinite": "isfinite", "IsNormal": "isnormal", "SignBitSet": "signbit"}
# The kinds of the operand and of the result, as NumPy's letters.
_CONVERSIONS = {
    "ConvertFToU": "fu", "ConvertFToS": "fi", "ConvertSToF": "if", "ConvertUToF": "uf", "UConvert": "uu",
    "SConvert": "ii", "FConvert": "ff", "SatConvertSToU": "iu", "SatConvertUToS": "ui",
}  # fmt: skip
_BIT_FIELDS = {
    "BitFieldInsert": "bitfield_insert",
    "BitFieldSExtract": "bitfield_extract_signed",
    "BitFieldUExtract": "bitfield_extract_unsigned",
}
_NO_LANE = 0xFFFFFFFF


@handles(*_PLAIN, *_SWAPPED)
def _plain(scope: Scope, operation: Operation) -> list[Value]:
    name, operands = operation.name, operation.operands
    op, ids = (_PLAIN[name], operands) if name in _PLAIN else (_SWAPPED[name], operands[::-1])
    return [scope.emit(op, *lane) for lane in scope.zipped(ids)]


@handles(*_WRAPPING)
def _wrapping(scope: Scope, operation: Operation) -> list[Value]:
    first = [Const(operation.result.type, 0)] if operation.name == "SNegate" else []
    attributes = {"nsw": True} if "NoSignedWrap" in operation.decorations else {}
    op = _WRAPPING[operation.name]
    return [scope.emit(op, *first, *lane, type=None, **attributes) for lane in scope.zipped(operation.operands)]


@handles(*_SHIFTS)
def _shift(scope: Scope, operation: Operation) -> list[Value]:
    op, lanes = _SHIFTS[operation.name], list[Value]()
    keeps_sign = op is ops.SHL and "NoSignedWrap" in operation.decorations
    for value, count in scope.zipped(operation.operands):
        if keeps_sign and isinstance(count, Const) and count.bits < value.type.bits - 1:
            lanes.append(scope.emit(ops.MUL, value, Const(value.type, 1 << count.bits), nsw=True))
        else:
            lanes.append(scope.emit(op, value, scope.builder.resize(count, value.type, signed=False)))
    return lanes


@handles("Not", "LogicalNot")
def _not(scope: Scope, operation: Operation) -> list[Value]:
    return [scope.emit(ops.XOR, x, Const(x.type, -1)) for x in scope.lanes(operation.operands[0])]


@handles("SMod")
def _modulo(scope: Scope, operation: Operation) -> list[Value]:
    """The remainder that has the divisor's sign."""
    emit, zero, lanes = scope.emit, Const(operation.result.type, 0), list[Value]()
    for a, b in scope.zipped(operation.operands):
        rest = emit(ops.SREM, a, b)
        opposed = emit(ops.AND, emit(ops.NE, rest, zero), emit(ops.SLT, emit(ops.XOR, rest, b), zero))
        lanes.append(emit(ops.SELECT, opposed, emit(ops.ADD, rest, b), rest))
    return lanes


@handles("IAddCarry", "ISubBorrow", "UMulExtended", "SMulExtended")
def _extended(scope: Scope, operation: Operation) -> list[Value]:
    emit, name, pairs = scope.emit, operation.name, scope.zipped(operation.operands)
    low: list[Value] = [emit({"IAddCarry": ops.ADD, "ISubBorrow": ops.SUB}.get(name, ops.MUL), a, b) for a, b in pairs]
    if "Mul" in name:
        return low + [emit(ops.UMULHI if name[0] == "U" else ops.SMULHI, a, b) for a, b in pairs]
    compared = pairs if name == "ISubBorrow" else [(total, a) for total, (a, _) in zip(low, pairs, strict=True)]
    return low + [emit(ops.ZEXT, emit(ops.ULT, a, b), type=a.type) for a, b in compared]


@handles("BitCount")
def _count_bits(scope: Scope, operation: Operation) -> list[Value]:
    counts = [scope.emit(ops.POPCOUNT, x) for x in scope.lanes(operation.operands[0])]
    return [scope.builder.resize(count, operation.result.type, signed=False) for count in counts]


@handles(*_BIT_FIELDS)
def _bit_field(scope: Scope, operation: Operation) -> list[Value]:
    *words, offset, count = map(scope.lanes, operation.operands)
    fits = all([lane.type for lane in word] == operation.result.types for word in words)
    require(fits and len(words) == 1 + ("Insert" in operation.name), "its operands are of the wrong types")
    extents = [[scope.builder.resize(lane, I32, signed=False)] for (lane,) in (offset, count)]
    operands = [numbers(lanes, "int", signed=False) for lanes in (*words, *extents)]
    return scope.builtin(_BIT_FIELDS[operation.name], operands, operation.result.types)


@handles(*_FLOAT)
def _float(scope: Scope, operation: Operation) -> list[Value]:
    op, (left, right) = _FLOAT[operation.name], map(scope.lanes, operation.operands)
    if operation.name == "VectorTimesScalar":
        right = right * len(left)
    attributes = {"fast": True} if operation.is_fast else {}
    contracts = scope.contracts or operation.asks_contraction
    if contracts and op is not ops.FDIV and "NoContraction" not in operation.decorations:
        attributes["contract"] = True
    return [scope.emit(op, a, b, type=None, **attributes) for a, b in zip(left, right, strict=True)]


@handles("FRem", "FMod")
def _remainder(scope: Scope, operation: Operation) -> list[Value]:
    """`FRem` has the dividend's sign, and `FMod` the divisor's."""
    emit, (dividends, divisors) = scope.emit, _floats_like_first(scope, operation)
    lanes = scope.builtin("fmod", [numbers(dividends), numbers(divisors)], [dividends[0].type])
    if operation.name == "FMod":
        for index, (rest, divisor) in enumerate(zip(lanes, divisors, strict=True)):
            signed = emit(ops.COPYSIGN, rest, divisor)
            lanes[index] = emit(ops.SELECT, emit(ops.FEQ, rest, signed), signed, emit(ops.FADD, rest, divisor))
    return lanes


@handles("Dot")
def _dot(scope: Scope, operation: Operation) -> list[Value]:
    left, right = _floats_like_first(scope, operation)
    return scope.builtin("dot", [numbers(left), numbers(right)], [left[0].type])


def _floats_like_first(scope: Scope, operation: Operation) -> list[list[Value]]:
    operands = [numbers(scope.lanes(id), "float") for id in operation.operands]
    require(len({operand[1:] for operand in operands}) == 1, "its operands differ in type")
    return [operand.values for operand in operands]


@handles(*_PREDICATES)
def _compare_floats(scope: Scope, operation: Operation) -> list[Value]:
    predicate = _PREDICATES[operation.name]
    return [compare_floats(scope.builder, predicate, a, b) for a, b in scope.zipped(operation.operands)]


@handles(*_CLASSES)
def _classify(scope: Scope, operation: Operation) -> list[Value]:
    call = Invocation(scope.builder, operation.name, [numbers(scope.lanes(operation.operands[0]), "float")], [I1])
    return call.map_library(f"relational.{_CLASSES[operation.name]}")


@handles("Any", "All")
def _any_or_all(scope: Scope, operation: Operation) -> list[Value]:
    op, (first, *rest) = ops.OR if operation.name == "Any" else ops.AND, scope.lanes(operation.operands[0])
    return [functools.reduce(lambda a, b: scope.emit(op, a, b), rest, first)]


@handles("Select")
def _select(scope: Scope, operation: Operation) -> list[Value]:
    conditions, first, second = map(scope.lanes, operation.operands)
    if len(conditions) == 1:
        conditions = conditions * len(first)
    return [scope.emit(ops.SELECT, *lane) for lane in zip(conditions, first, second, strict=True)]


@handles(*_CONVERSIONS)
def _convert(scope: Scope, operation: Operation) -> list[Value]:
    (have, want), type = tuple(_CONVERSIONS[operation.name]), operation.result.type
    source = numbers(scope.lanes(operation.operands[0]), "float" if have == "f" else "int", signed=have == "i")
    target = code_of(type, signed=want == "i")
    require(target[0] == want and type.kind in ("int", "float"), "its result is of the wrong type")
    modes = operation.decorations.get("FPRoundingMode", ())
    require(all(mode in ROUNDING_MODES for mode in modes), "its rounding mode is unknown")
    rounding = ROUNDING_MODES[modes[0]].lower() if modes else ""
    saturate = operation.name.startswith("Sat") or "SaturatedConversion" in operation.decorations
    return [convert(scope.builder, lane, source.code, target, rounding, saturate) for lane in source.values]


@handles("ConvertPtrToU")
def _to_integer(scope: Scope, operation: Operation) -> list[Value]:
    address = scope.emit(ops.PTR_TO_INT, scope.scalar(operation.operands[0]))
    return [scope.builder.resize(address, operation.result.type, signed=False)]


@handles("ConvertUToPtr")
def _to_pointer(scope: Scope, operation: Operation) -> list[Value]:
    address = scope.builder.resize(scope.scalar(operation.operands[0]), I64, signed=False)
    return [scope.emit(ops.INT_TO_PTR, address, type=operation.result.type)]


@handles("Bitcast")
def _bitcast(scope: Scope, operation: Operation) -> list[Value]:
    (source, lanes), target = scope.operand(operation.operands[0]), operation.result
    sizes = [shape.bits * shape.count for shape in (source, target)]
    require(sizes[0] == sizes[1] and min(source.bits, target.bits) > 1, "its operand and its result differ in size")
    if source.type.kind == target.type.kind == "pointer":
        return [cast_space(scope.builder, lanes[0], target.type)]
    if source.type.kind == "pointer":
        source, lanes = scalar_shape(I64), [scope.emit(ops.PTR_TO_INT, *lanes)]
    if target.type.kind == "pointer":
        address = reinterpret(scope.builder, lanes, source, scalar_shape(I64))
        return [scope.emit(ops.INT_TO_PTR, *address, type=target.type)]
    return reinterpret(scope.builder, lanes, source, target)


@handles("CopyObject", "CopyLogical", "ExpectKHR")
def _identity(scope: Scope, operation: Operation) -> list[Value]:
    return scope.lanes(operation.operands[0])


@handles("Undef")
def _undefined(scope: Scope, operation: Operation) -> list[Value]:
    return [Undef(type) for type in operation.result.types]


@handles("CompositeConstruct")
def _construct(scope: Scope, operation: Operation) -> list[Value]:
    return [lane for id in operation.operands for lane in scope.lanes(id)]


@handles("CompositeExtract")
def _extract(scope: Scope, operation: Operation) -> list[Value]:
    shape, lanes = scope.operand(operation.operands[0])
    return lanes[slice(*member_span(shape, operation.operands[1:]))]


@handles("CompositeInsert")
def _insert(scope: Scope, operation: Operation) -> list[Value]:
    shape, lanes = scope.operand(operation.operands[1])
    start, end = member_span(shape, operation.operands[2:])
    return lanes[:start] + scope.lanes(operation.operands[0]) + lanes[end:]


@handles("VectorExtractDynamic")
def _extract_lane(scope: Scope, operation: Operation) -> list[Value]:
    vector, index = operation.operands
    return extract_lane(scope.builder, scope.lanes(vector), scope.scalar(index))


@handles("VectorInsertDynamic")
def _insert_lane(scope: Scope, operation: Operation) -> list[Value]:
    vector, value, index = operation.operands
    return insert_lane(scope.builder, scope.lanes(vector), scope.scalar(value), scope.scalar(index))


@handles("VectorShuffle")
def _shuffle(scope: Scope, operation: Operation) -> list[Value]:
    first, second, *picks = operation.operands
    lanes = scope.lanes(first) + scope.lanes(second)
    return [Undef(lanes[0].type) if pick == _NO_LANE else lanes[pick] for pick in picks]
