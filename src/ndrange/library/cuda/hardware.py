"""One instruction of PTX, for code that has found `has_feature("ptx")` true."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import dtype_of, op

_CONSTRAINTS = {"i": {4: "r", 8: "l"}, "u": {4: "r", 8: "l"}, "f": {4: "f", 8: "d"}}
_PLACES = ("$0", "$0, $1", "$0, $1, $2", "$0, $1, $2, $3")


def instruction(name: str, dtype: Any, *operands: Any) -> Any:
    constraints = "=" + _CONSTRAINTS[dtype.kind][dtype.itemsize]
    for operand in operands:
        constraints = constraints + "," + _CONSTRAINTS[dtype_of(operand).kind][dtype_of(operand).itemsize]
    return op("ptx", *operands, dtype=dtype, text=name + " " + _PLACES[len(operands)] + ";", constraints=constraints)
