"""The one intermediate representation, where every language meets every device."""

from ndrange.ir import ops
from ndrange.ir.builder import Builder, make
from ndrange.ir.nodes import (
    FALSE,
    TRUE,
    Block,
    Const,
    Edge,
    Function,
    Instr,
    Location,
    Module,
    Param,
    Undef,
    Value,
    Variable,
    compile_error,
    const,
    resolve,
)
from ndrange.ir.ops import Op
from ndrange.ir.signature import Argument, Signature
from ndrange.ir.types import F16, F32, F64, FLOAT, I1, I8, I16, I32, I64, INT, POINTER, VOID, Space, Type

__all__ = [
    "F16", "F32", "F64", "FALSE", "FLOAT", "I1", "I8", "I16", "I32", "I64", "INT", "POINTER", "TRUE", "VOID",
    "Argument", "Block", "Builder", "Const", "Edge", "Function", "Instr", "Location", "Module", "Op", "Param",
    "Signature", "Space", "Type", "Undef", "Value", "Variable", "compile_error", "const", "make", "ops", "resolve",
]  # fmt: skip
