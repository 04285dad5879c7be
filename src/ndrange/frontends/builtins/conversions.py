"""`convert_T`, with each rounding and with saturation."""

from __future__ import annotations

import re

from ndrange.frontends.builtins.invocation import Invocation, code_of, family, library_name, type_of
from ndrange.ir import Builder, Value, ops

_TO_INTEGRAL = {"rte": ops.RINT, "rtp": ops.CEIL, "rtn": ops.FLOOR}


def rounding_in(name: str) -> str:
    """The mode that a built-in's name ends with, if any."""
    return name[-3:] if re.search(r"_rt[ezpn]$", name) else ""


@family(r"convert_(u?(char|short|int|long)|half|float|double)\d*(_sat)?(_rt[ezpn])?")
def _convert(call: Invocation) -> list[Value]:
    target = code_of(call.result[0], signed=not call.name.startswith("convert_u"))
    rounding, saturate = rounding_in(call.name), "_sat" in call.name
    return [convert(call.builder, x, call.code, target, rounding, saturate) for x in call.operands[0].values]


def convert(builder: Builder, x: Value, source: str, target: str, rounding: str = "", saturate: bool = False) -> Value:
    """Between two NumPy codes. `rounding` is `rte`, `rtz`, `rtp`, `rtn`, or empty for C's."""
    type = type_of(target)
    if source == target:
        return x
    if target[0] == "f":
        exact = type.bits > x.type.bits
        if rounding not in ("", "rte") and not exact:
            function = "convert.round_float" if source[0] == "f" else "convert.round_integer"
            return builder.call(library_name(function, [source], [target, rounding]), [x], [type])[0]
        return builder.emit({"f": ops.FCONVERT, "i": ops.SITOFP, "u": ops.UITOFP}[source[0]], x, type=type)
    if source[0] == "f":
        x = builder.emit(_TO_INTEGRAL[rounding], x) if rounding in _TO_INTEGRAL else x
        op = ops.FPTOSI if target[0] == "i" else ops.FPTOUI
        return builder.emit(op, x, type=type) if saturate else builder.emit(op, x, type=type, fits=True)
    if saturate:
        return builder.call(library_name("convert.saturate", [source], [target]), [x], [type])[0]
    return builder.resize(x, type, signed=source[0] == "i")
