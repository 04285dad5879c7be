"""The operands of PTX. A register holds bits, which each instruction reads as the type that it wants."""

from __future__ import annotations

import re

from ndrange.frontends.builtins.invocation import library_name, type_of
from ndrange.ir import F32, F64, I1, I32, I64, INT, POINTER, TRUE, Builder, Const, Type, Value, const, ops

_NAME = re.compile(r"\$\d+|[%A-Za-z_][\w$]*")
_ADDRESS = re.compile(r"\[\s*([$%\w]+)\s*(?:\+\s*(\S+?)\s*)?\]")
_POSITIONS = {"%tid": ops.LOCAL_ID, "%ntid": ops.LOCAL_SIZE, "%ctaid": ops.GROUP_ID, "%nctaid": ops.NUM_GROUPS}
_SPECIAL = {
    "%laneid": "collectives.lane()",
    "%warpid": "collectives.sub_group_id()",
    "%clock": "cuda.clocks.cycles()",
    "%clock64": "cuda.clocks.cycles()",
    "%globaltimer": "cuda.clocks.nanoseconds()",
    **{f"%lanemask_{test}": library_name("cuda.warp.lane_mask", [], [test]) for test in ("eq", "lt", "le", "gt", "ge")},
}


class UnknownPtxError(Exception):
    """The PTX is not of a form that we translate."""


def reinterpret(builder: Builder, value: Value, type: Type, *, signed: bool = False) -> Value:
    """The same bits, cut or extended to another type."""
    if value.type is type:
        return value
    if value.type.kind == "pointer":
        value = builder.emit(ops.PTR_TO_INT, value)
    elif value.type.kind == "float":
        value = builder.emit(ops.BITCAST, value, type=INT[value.type.bits])
    value = builder.resize(value, INT[type.bits], signed=signed)
    if type.kind == "int":
        return value
    return builder.emit(ops.INT_TO_PTR if type.kind == "pointer" else ops.BITCAST, value, type=type)


def elements(operand: str) -> list[str]:
    """The registers of `{a, b}` or of `a|b`, or else the one."""
    return [name.strip() for name in re.split(r"[,|]", operand.strip("{}"))]


class Registers:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.values: dict[str, Value] = {}

    def read(self, operand: str, code: str) -> Value:
        type = type_of(code)
        if operand.startswith("!") and operand.count("!") == 1 and type is I1:
            return self.builder.emit(ops.XOR, self.read(operand[1:].strip(), code), TRUE)
        value = self.values.get(operand) or self._special(operand) or _literal(operand, type)
        return reinterpret(self.builder, value, type)

    def write(self, operand: str, value: Value, code: str = "") -> None:
        """A signed value of 8 or 16 bits fills a wider register with its sign."""
        if not _NAME.fullmatch(operand):
            raise UnknownPtxError
        is_signed = code.startswith("i") and value.type is not I1
        self.values[operand] = self.builder.resize(value, I64, signed=True) if is_signed else value

    def address(self, operand: str, space: str | None) -> Value:
        match = _ADDRESS.fullmatch(operand)
        if match is None or match[1] not in self.values:
            raise UnknownPtxError
        base = self.from_shared(match[1]) if space == "shared" else self.values[match[1]]
        base = base if base.type.kind == "pointer" else reinterpret(self.builder, base, POINTER["generic"])
        if match[2] is None:
            return base
        return self.builder.emit(ops.PTR_ADD, base, self.builder.resize(self.read(match[2], "i4"), I64, signed=True))

    def from_shared(self, operand: str) -> Value:
        """Off CUDA, an address in PTX's shared space is the low half of the pointer."""
        return self.builder.call("cuda.warp.shared_pointer(u4)", [self.read(operand, "u4")], [POINTER["local"]])[0]

    def _special(self, operand: str) -> Value | None:
        name, _, axis = operand.partition(".")
        if name in _POSITIONS and axis in ("x", "y", "z"):
            return self.builder.emit(_POSITIONS[name], dim="xyz".index(axis))
        if operand in _SPECIAL:
            return self.builder.call(_SPECIAL[operand], [], [I64])[0]
        return Const(I32, 32) if operand == "WARP_SZ" else None


def _literal(text: str, type: Type) -> Const:
    try:
        if text[:2].lower() in ("0f", "0d"):
            exact = Const(F32 if text[1] in "fF" else F64, int(text[2:], 16))
            return const(type, float(exact.number)) if type.kind == "float" and type is not exact.type else exact
        if type.kind == "float":
            return const(type, float(text))
        return Const(type, int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", text.removesuffix("U")), 0))
    except ValueError:
        raise UnknownPtxError from None
