"""For devices without float16: holds it as its bits, and computes in a wider float, which rounds the same."""

from __future__ import annotations

from ndrange.ir import F16, F32, F64, I16, Builder, Const, Function, Instr, Undef, Value, ops
from ndrange.ir.nodes import all_values, literal_as
from ndrange.passes.rewrite import rewrite

_ONLY_MOVE = (ops.SELECT, ops.BITCAST, ops.ARGUMENT)


def remove_halves(function: Function) -> None:
    """Requires that no atomic works on floats. Leaves calls to `library.halves`."""
    halves = {value for value in all_values(function) if value.type is F16}

    def widen(builder: Builder, value: Value) -> Value:
        return builder.call("halves.widen(u2)", [value], [F32])[0] if value in halves else value

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if not instr.op.pure or instr.op in _ONLY_MOVE or halves.isdisjoint((instr, *instr.args)):
            return None
        args = [widen(builder, value) for value in instr.args]
        if instr.op is ops.FMA:
            args = [builder.emit(ops.FCONVERT, value, type=F64) for value in args]
        type = instr.type if instr not in halves else F64 if instr.op is ops.FMA else F32
        is_converted = instr.op is ops.FCONVERT and (instr in halves or type is F32)
        result = args[0] if is_converted else builder.emit(instr.op, *args, type=type, **instr.attrs)
        if instr not in halves:
            return result
        return builder.call(f"halves.narrow(f{result.type.size})", [result], [I16])[0]

    if not halves:
        return
    rewrite(function, lower)
    literals = {value for value in halves if isinstance(value, Const | Undef)}
    function.substitute({value: literal_as(value, I16) for value in literals})
    for value in halves - literals:
        value.type = I16
