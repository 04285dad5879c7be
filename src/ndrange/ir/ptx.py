"""What a `ptx` instruction may ask of LLVM, which ends the process at an operand that it cannot place."""

from __future__ import annotations

import re

from ndrange.ir.nodes import Const, Instr, compile_error

_OUTPUT = re.compile(r"=&?[chrlfd]")
_INPUT = re.compile(r"[chrlfdX]|imr")
_REFERENCE = re.compile(r"\$(?:\$|\{:uid\}|(\d{1,9})(?!\d)|\{(\d{1,9})\}|(?P<other>\S{0,8}))", re.ASCII)
_NOT_A_REGISTER = "has an operand that is not one register of up to 64 bits"


def check_ptx(instr: Instr) -> None:
    """Raise a `CompileError` unless it can be passed through. Run once constants are folded."""
    if problem := _problem(instr):
        raise compile_error(instr.location, f"the PTX `{instr.attrs['text']}` {problem}")


def _problem(instr: Instr) -> str:
    constraints = [word for word in instr.attrs["constraints"].split(",") if word and not word.startswith("~{")]
    count = len(instr.attrs["returns"])
    outputs, inputs, tied = constraints[:count], constraints[count:], [str(number) for number in range(count)]
    if len(constraints) != count + len(instr.args) or not all(map(_OUTPUT.fullmatch, outputs)):
        return _NOT_A_REGISTER
    for constraint, value in zip(inputs, instr.args, strict=True):
        if constraint in ("n", "i"):
            if not (isinstance(value, Const) and value.type.kind == "int"):
                return f"needs a constant integer for its constraint `{constraint}`"
        elif not (constraint in tied or _INPUT.fullmatch(constraint)):
            return _NOT_A_REGISTER
    for reference in _REFERENCE.finditer(instr.attrs["text"]):
        number = reference[1] or reference[2]
        if reference["other"] is not None or (number and int(number) >= len(constraints)):
            return f"has no operand `{reference[0]}`"
    return ""
