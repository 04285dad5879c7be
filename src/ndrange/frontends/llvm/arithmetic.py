"""The instructions that compute: arithmetic, comparisons, casts, and the parts of vectors and aggregates."""

from __future__ import annotations

from collections.abc import Iterable

from ndrange.frontends.llvm.scope import FLAGS, Scope, cast_space, handles
from ndrange.frontends.llvm.shapes import WIDE, Shape, starts_shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError
from ndrange.ir import FALSE, I1, I8, I64, INT, TRUE, Builder, Const, Type, Undef, Value, ops

_SIGNED = ("sdiv", "srem", "ashr")
_SHIFTS = ("shl", "lshr", "ashr")
_ORDERED = {"eq": ops.FEQ, "lt": ops.FLT, "le": ops.FLE}
_OPPOSITE = {"ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "uno": "ord"}


def sign_filled(builder: Builder, value: Value, bits: int) -> Value:
    """An integer of `bits` bits, with its sign copied through the rest of the type that holds it."""
    if bits == value.type.bits:
        return value
    spare = Const(value.type, value.type.bits - bits)
    return builder.emit(ops.ASHR, builder.emit(ops.SHL, value, spare), spare)


def masked(builder: Builder, value: Value, bits: int) -> Value:
    return value if bits == value.type.bits else builder.emit(ops.AND, value, Const(value.type, (1 << bits) - 1))


def float_attributes(flags: list[str]) -> dict[str, bool]:
    if "fast" in flags or ("reassoc" in flags and "arcp" in flags):
        return {"contract": True, "fast": True}
    return {"contract": True} if "contract" in flags else {}


def _pairs(scope: Scope, tokens: Tokens) -> tuple[Shape, list[tuple[Value, Value]]]:
    shape, left = scope.operand(tokens)
    if tokens[-1][0] == "i" and starts_shape(tokens[-1]):  # A constant expression repeats the type.
        tokens.pop()
    return shape, list(zip(left, scope.value(tokens, shape), strict=True))


@handles("add", "sub", "mul", "sdiv", "srem", "udiv", "urem", "and", "or", "xor", "shl", "lshr", "ashr")
def _integer(scope: Scope, opcode: str, tokens: Tokens) -> list[Value]:
    op, builder = ops.OPS[opcode], scope.builder
    attributes = {"nsw": True} if "nsw" in tokens.take(FLAGS) and op.attributes else {}
    shape, pairs = _pairs(scope, tokens)
    bits = shape.bits
    if bits == shape.type.bits and opcode in _SHIFTS and scope.module.dialect.clamps_shifts:
        return [_clamped_shift(builder, opcode, a, b) for a, b in pairs]
    if bits == shape.type.bits:
        return [builder.emit(op, a, b, type=shape.type, **attributes) for a, b in pairs]
    if bits == WIDE:
        is_bitwise = opcode in ("and", "or", "xor")
        return [builder.emit(op, a, b) for a, b in pairs] if is_bitwise else _wide(builder, opcode, pairs, shape.types)
    if opcode in _SIGNED:
        pairs = [(sign_filled(builder, a, bits), sign_filled(builder, b, bits)) for a, b in pairs]
    return [masked(builder, builder.emit(op, a, b), bits) for a, b in pairs]


def _clamped_shift(builder: Builder, opcode: str, value: Value, count: Value) -> Value:
    type, shifted = value.type, builder.emit(ops.OPS[opcode], value, count, type=value.type)
    if isinstance(count, Const) and count.bits < type.bits:
        return shifted
    emptied = builder.emit(ops.ASHR, value, Const(type, type.bits - 1)) if opcode == "ashr" else Const(type, 0)
    fits = builder.emit(ops.ULT, count, Const(type, type.bits), type=I1)
    return builder.emit(ops.SELECT, fits, shifted, emptied, type=type)


def _wide(builder: Builder, name: str, pairs: list[tuple[Value, Value]], result: list[Type]) -> list[Value]:
    return builder.call(f"wide.{name}(u8x2,u8x2)", [pair[side] for side in (0, 1) for pair in pairs], result)


@handles("fadd", "fsub", "fmul", "fdiv")
def _float(scope: Scope, opcode: str, tokens: Tokens) -> list[Value]:
    attributes = float_attributes(tokens.take(FLAGS))
    if opcode == "fdiv":
        attributes.pop("contract", None)
    shape, pairs = _pairs(scope, tokens)
    return [scope.emit(ops.OPS[opcode], a, b, type=shape.type, **attributes) for a, b in pairs]


@handles("frem")
def _remainder(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    shape, pairs = _pairs(scope, tokens)
    callee = f"math.fmod(f{shape.type.size},f{shape.type.size})"
    return [scope.builder.call(callee, pair, [shape.type])[0] for pair in pairs]


@handles("fneg")
def _negate(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    return [scope.emit(ops.FNEG, value) for value in scope.operand(tokens)[1]]


@handles("freeze")
def _freeze(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    return scope.operand(tokens)[1]


@handles("icmp")
def _compare_integers(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    predicate, builder = tokens.pop(), scope.builder
    shape, pairs = _pairs(scope, tokens)
    if predicate[1] == "g":
        predicate, pairs = predicate.replace("g", "l"), [(b, a) for a, b in pairs]
    if shape.bits == WIDE:
        return _wide(builder, predicate, pairs, [I1])
    if predicate[0] == "s" and shape.type.kind == "pointer":
        pairs = [(builder.emit(ops.PTR_TO_INT, a), builder.emit(ops.PTR_TO_INT, b)) for a, b in pairs]
    elif predicate[0] == "s":
        pairs = [(sign_filled(builder, a, shape.bits), sign_filled(builder, b, shape.bits)) for a, b in pairs]
    return [builder.emit(ops.OPS[predicate], a, b, type=I1) for a, b in pairs]


@handles("fcmp")
def _compare_floats(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    predicate = tokens.pop()
    return [compare_floats(scope.builder, predicate, a, b) for a, b in _pairs(scope, tokens)[1]]


def compare_floats(builder: Builder, predicate: str, a: Value, b: Value) -> Value:
    emit = builder.emit
    if predicate in ("true", "false"):
        return TRUE if predicate == "true" else FALSE
    if predicate == "une":
        return emit(ops.FNE, a, b)
    if predicate in _OPPOSITE:
        return emit(ops.XOR, compare_floats(builder, _OPPOSITE[predicate], a, b), TRUE)
    if predicate == "ord":
        return emit(ops.AND, emit(ops.FEQ, a, a), emit(ops.FEQ, b, b))
    if predicate == "one":
        return emit(ops.OR, emit(ops.FLT, a, b), emit(ops.FLT, b, a))
    if predicate[1] == "g":
        return emit(_ORDERED[f"l{predicate[2]}"], b, a)
    return emit(_ORDERED[predicate[1:]], a, b)


@handles("select")
def _select(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    conditions, first, second = (scope.operand(tokens)[1] for _ in range(3))
    if len(conditions) == 1:
        conditions = conditions * len(first)
    return [scope.emit(ops.SELECT, *lane) for lane in zip(conditions, first, second, strict=True)]


@handles(
    "trunc", "zext", "sext", "fptrunc", "fpext", "sitofp", "uitofp", "fptosi", "fptoui", "ptrtoint", "ptrtoaddr",
    "inttoptr", "addrspacecast", "bitcast",
)  # fmt: skip
def _cast(scope: Scope, opcode: str, tokens: Tokens) -> list[Value]:
    tokens.take(FLAGS)
    source, values = scope.operand(tokens)
    tokens.pop()
    target = scope.shape(tokens)
    type = target.types[0]
    if opcode == "bitcast":
        return reinterpret(scope.builder, values, source, target)
    if WIDE in (source.bits, target.bits):
        return _convert_wide(scope.builder, opcode, values, source, target)
    converted = [_convert(scope.builder, opcode, value, source.bits, type) for value in values]
    return converted if opcode == "zext" else [masked(scope.builder, value, target.bits) for value in converted]


def _convert(builder: Builder, opcode: str, value: Value, bits: int, type: Type) -> Value:
    if opcode in ("sext", "sitofp"):
        value = sign_filled(builder, value, bits)
    if opcode in ("trunc", "zext", "sext"):
        return builder.resize(value, type, signed=opcode == "sext")
    if opcode in ("fptrunc", "fpext"):
        return builder.emit(ops.FCONVERT, value, type=type)
    if opcode in ("sitofp", "uitofp"):
        value = builder.resize(value, I8, signed=opcode == "sitofp") if value.type is I1 else value
        return builder.emit(ops.OPS[opcode], value, type=type)
    if opcode in ("fptosi", "fptoui"):
        return builder.emit(ops.OPS[opcode], value, type=type, fits=True)
    if opcode == "inttoptr":
        return builder.emit(ops.INT_TO_PTR, builder.resize(value, I64, signed=False), type=type)
    if opcode == "addrspacecast":
        return cast_space(builder, value, type)
    return builder.resize(builder.emit(ops.PTR_TO_INT, value), type, signed=False)


def _convert_wide(builder: Builder, opcode: str, values: list[Value], source: Shape, target: Shape) -> list[Value]:
    if opcode in ("fptosi", "fptoui"):
        return builder.call(f"wide.{opcode}(f{source.size})", values, target.types)
    if opcode in ("sitofp", "uitofp"):
        return builder.call(f"wide.{opcode}(u8x2,='f{target.size}')", values, target.types)
    if source.bits == WIDE:
        return [masked(builder, _convert(builder, opcode, values[0], 64, target.type), target.bits)]
    low = _convert(builder, opcode, values[0], source.bits, I64)
    return [low, builder.emit(ops.ASHR, low, Const(I64, 63)) if opcode == "sext" else Const(I64, 0)]


def reinterpret(builder: Builder, values: list[Value], source: Shape, target: Shape) -> list[Value]:
    def retyped(value: Value, type: Type) -> Value:
        if isinstance(value, Undef):
            return Undef(type)
        return value if value.type is type else builder.emit(ops.BITCAST, value, type=type)

    (_, source), (_, target) = source.leaves[0], target.leaves[0]
    if source.bits != target.bits:
        if max(source.bits, target.bits) % min(source.bits, target.bits):
            raise UnsupportedConstructError(f"reinterpreting {source.bits}-bit lanes as {target.bits}-bit lanes")
        values = [retyped(value, INT[source.type.bits]) for value in values]
        type = INT[target.type.bits]
        if source.bits > target.bits:
            shifts = range(0, source.bits, target.bits)
            values = [bit_field(builder, value, shift, target.bits, type) for value in values for shift in shifts]
        else:
            step = target.bits // source.bits
            groups = (values[start : start + step] for start in range(0, len(values), step))
            values = [joined(builder, [(i * source.bits, part) for i, part in enumerate(g)], type) for g in groups]
    return [retyped(value, target.type) for value in values]


def bit_field(builder: Builder, value: Value, shift: int, bits: int, type: Type) -> Value:
    if shift:
        value = builder.emit(ops.LSHR, value, Const(value.type, shift))
    return masked(builder, builder.resize(value, type, signed=False), bits)


def joined(builder: Builder, parts: list[tuple[int, Value]], type: Type) -> Value:
    """One integer from parts, each with its shift. An undefined part, such as a vector's padding, adds no bits."""
    whole: Value = Undef(type)
    for shift, part in parts:
        if not isinstance(part, Undef):
            part = builder.resize(part, type, signed=False)
            part = builder.emit(ops.SHL, part, Const(type, shift)) if shift else part
            whole = part if isinstance(whole, Undef) else builder.emit(ops.OR, whole, part)
    return whole


@handles("extractelement")
def _extract_lane(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    return extract_lane(scope.builder, scope.operand(tokens)[1], scope.scalar(tokens))


def extract_lane(builder: Builder, lanes: list[Value], index: Value) -> list[Value]:
    if isinstance(index, Const):
        return lanes[index.bits : index.bits + 1] or [Undef(lanes[0].type)]
    chosen = lanes[0]
    for number, lane in enumerate(lanes[1:], 1):
        chosen = builder.emit(ops.SELECT, builder.emit(ops.EQ, index, Const(index.type, number)), lane, chosen)
    return [chosen]


@handles("insertelement")
def _insert_lane(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    return insert_lane(scope.builder, scope.operand(tokens)[1], scope.scalar(tokens), scope.scalar(tokens))


def insert_lane(builder: Builder, lanes: list[Value], value: Value, index: Value) -> list[Value]:
    if isinstance(index, Const):
        return [value if number == index.bits else lane for number, lane in enumerate(lanes)]
    return [
        builder.emit(ops.SELECT, builder.emit(ops.EQ, index, Const(index.type, number)), value, lane)
        for number, lane in enumerate(lanes)
    ]


@handles("shufflevector")
def _shuffle(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    lanes = scope.operand(tokens)[1] + scope.operand(tokens)[1]
    mask = scope.operand(tokens)[1]
    return [lanes[index.bits] if isinstance(index, Const) else Undef(lanes[0].type) for index in mask]


@handles("extractvalue", "insertvalue")
def _member(scope: Scope, opcode: str, tokens: Tokens) -> list[Value]:
    shape, values = scope.operand(tokens)
    inserted = scope.operand(tokens)[1] if opcode == "insertvalue" else None
    indices = []
    while not tokens.finished:
        indices.append(int(tokens.pop()))
    start, end = member_span(shape, indices)
    return values[start:end] if inserted is None else values[:start] + inserted + values[end:]


def member_span(shape: Shape, indices: Iterable[int]) -> tuple[int, int]:
    """Where the scalars of a nested member start and end among those of the whole."""
    start = 0
    for index in indices:
        if shape.element is None:
            start += sum(len(member.leaves) for _, member in shape.fields[:index])
            shape = shape.fields[index][1]
        elif index < shape.count:
            start, shape = start + index * len(shape.element.leaves), shape.element
        else:
            raise IndexError(index)
    return start, start + len(shape.leaves)
