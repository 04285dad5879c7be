"""Reads module-level variables and their initial values."""

from __future__ import annotations

import numpy as np

from ndrange.frontends.llvm.scope import Scope
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, string_bytes
from ndrange.ir import Const, Instr, Location, Undef, Value, Variable, ops
from ndrange.ir.nodes import Linkage

# A constant becomes part of the code of each kernel that reads it.
MAX_CONSTANT_BYTES = 16 << 20
MAX_INITIAL_BYTES = 256 << 20  # of any variable, up to its last that is not zero

_TRANSPARENT = (ops.SPACE_CAST, ops.PTR_TO_INT, ops.INT_TO_PTR)


def linkage_of(prefix: str) -> Linkage:
    """That of a definition whose line starts so."""
    if prefix.startswith(("private", "internal", "available_externally")):
        return "internal"
    return "weak" if prefix.startswith(("linkonce", "weak", "common")) else "export"


def declare_variable(scope: Scope, name: str, tokens: Tokens, location: Location | None) -> tuple[Variable, Shape]:
    """Read a variable's line up to its initial value."""
    words = []
    while tokens[-1] not in ("global", "constant"):
        words.append(tokens.pop())
    space = scope.module.shapes.space(int(words[words.index("addrspace") + 2]) if "addrspace" in words else 0)
    mutable = tokens.pop() == "global" or "externally_initialized" in words
    shape = scope.shape(tokens)
    if shape.refusal:
        raise UnsupportedConstructError(shape.refusal)
    if space == "generic":  # the compiler's own data, such as strings and tables of virtual functions
        space = "global"
    is_external = "external" in words or "extern_weak" in words
    if is_external and space != "local":
        return Variable(name, space, shape.size, shape.align, mutable=True, location=location, linkage="import"), shape
    if not mutable:
        check_constant_size(name, shape)
    size = 0 if is_external else shape.storage
    align = tokens.number_after("align", shape.align)
    if space == "local":
        return Variable(name, space, size, align, location=location), shape
    linkage = linkage_of(" ".join(words))
    return Variable(name, space, size, align, mutable=mutable, location=location, linkage=linkage), shape


def check_constant_size(name: str, shape: Shape) -> None:
    if shape.size > MAX_CONSTANT_BYTES:
        raise UnsupportedConstructError(f"the constant `{name}`, of more than {MAX_CONSTANT_BYTES >> 20} MiB,")


def initialize_variable(scope: Scope, variable: Variable, shape: Shape, tokens: Tokens) -> None:
    if variable.space != "local" and variable.linkage != "import":
        data = bytearray()
        _write(scope, variable, data, 0, shape, tokens)
        variable.data = bytes(data)


def _write(scope: Scope, variable: Variable, data: bytearray, offset: int, shape: Shape, tokens: Tokens) -> None:
    """Append one constant, at `offset`. Zeros at the end are never written, however many they are."""
    word = tokens[-1]
    if word in ("zeroinitializer", "undef", "poison"):
        tokens.pop()
    elif word[:2] == 'c"':
        _append(data, offset, string_bytes(tokens.pop()))
    elif word in ("[", "{", "<") and not shape.is_vector:
        brackets = 1 + (word == "<")
        del tokens[-brackets:]
        if not _write_integers(data, offset, shape, tokens):
            for start, _ in shape.members():
                _write(scope, variable, data, offset + start, scope.shape(tokens), tokens)
        del tokens[-brackets:]
    else:
        for (start, leaf), value in zip(shape.leaves, scope.value(tokens, shape), strict=True):
            target, number = evaluate_constant(value)
            if target is not None:
                variable.pointers.append((offset + start, target, number))
            elif number:
                _append(data, offset + start, value.type.wrap(number).to_bytes(leaf.size, "little"))


def _write_integers(data: bytearray, offset: int, shape: Shape, tokens: Tokens) -> bool:
    """Write an array's members all at once, if they are plain integers. Tables may have millions."""
    element = shape.element
    if element is None or element.is_vector or element.type.kind != "int" or element.bits != 8 * element.size:
        return False
    try:
        numbers = np.array([int(word) for word in tokens[-2 : -2 * shape.count - 1 : -2]], f"<i{element.size}")
    except ValueError:  # an expression, or `undef`
        return False
    del tokens[len(tokens) - 2 * shape.count :]
    _append(data, offset, numbers.tobytes())
    return True


def _append(data: bytearray, offset: int, content: bytes) -> None:
    if offset > MAX_INITIAL_BYTES:
        raise UnsupportedConstructError(f"an initial value that is not zero after {MAX_INITIAL_BYTES >> 20} MiB")
    data += bytes(offset - len(data)) + content


def evaluate_constant(value: Value) -> tuple[Variable | None, int]:
    """A constant expression as an address, if it has one, plus a number."""
    if isinstance(value, Variable):
        return value, 0
    if isinstance(value, Const | Undef):
        return None, value.signed if isinstance(value, Const) else 0
    if isinstance(value, Instr) and value.op in _TRANSPARENT:
        return evaluate_constant(value.args[0])
    if isinstance(value, Instr) and value.op in (ops.PTR_ADD, ops.ADD) and isinstance(value.args[1], Const):
        target, number = evaluate_constant(value.args[0])
        return target, number + value.args[1].signed
    raise UnsupportedConstructError("an initial value that is computed from an address")
