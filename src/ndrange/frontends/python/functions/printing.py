"""`print`. Text known at compile time goes into the format, and numbers become its operands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ndrange.frontends.python import sequences
from ndrange.frontends.python.conversion import static
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.values import Array, Record, Scalar, Symbolic, Text, describe, is_static, known
from ndrange.ir import Value, ops

# Literal text, or a number's parts with their NumPy code and their format.
Piece = str | tuple[tuple[Value, ...], str, str]


def _print(emit: Emitter, *values: Any, sep: Any = None, end: Any = None, flush: Any = False) -> None:
    sep, end = (static(emit, text, "`sep` and `end`") for text in (sep, end))
    pieces: list[Piece] = []
    for position, value in enumerate(values):
        pieces += [" " if sep is None else str(sep)] * (position > 0)
        pieces += _pieces(emit, value, "")
    pieces.append("\n" if end is None else str(end))
    operands = [(part, piece[1]) for piece in pieces if not isinstance(piece, str) for part in piece[0]]
    format = "".join(map(_format_of, pieces))
    dtypes = tuple(code for _, code in operands)
    emit.op(ops.PRINT, *(value for value, _ in operands), format=format, dtypes=dtypes, style="python")


def _format_of(piece: Piece) -> str:
    if isinstance(piece, str):
        return piece.replace("{", "{{").replace("}", "}}")
    return f"{{:{piece[2]}}}" if piece[2] else "{}"


def _pieces(emit: Emitter, value: Any, spec: str) -> Iterator[Piece]:
    if isinstance(value, Text):
        for piece in value.pieces:
            yield from [piece] if isinstance(piece, str) else _pieces(emit, *piece)
    elif isinstance(value, tuple | Record) and not spec:
        items = sequences.unpack(emit, value)
        yield "("
        for position, item in enumerate(items):
            yield ", " * (position > 0)
            yield from _pieces(emit, repr(item) if isinstance(item, str) else item, "")
        yield ",)" if len(items) == 1 else ")"
    elif is_static(constant := known(value)) and not spec:
        yield str(constant)
    elif isinstance(value, Scalar):
        yield from _number(emit, value, spec)
    else:
        hint = "print its elements" if isinstance(value, Array) else ""
        raise emit.error(f"cannot {'print' if isinstance(value, Symbolic) else 'format'} {describe(value)}", hint)


def _number(emit: Emitter, value: Scalar, spec: str) -> Iterator[Piece]:
    dtype = value.type.real.held_dtype
    try:
        format(dtype.type(0), spec)
    except ValueError as error:
        raise emit.error(f"cannot format {value.type} as `{spec}`: {error}") from None
    if "{" in spec or "}" in spec or (spec and value.imag is not None):
        raise emit.error(f"a kernel cannot format {value.type} as `{spec}`")
    if value.imag is None:
        yield value.parts, dtype.str[1:], spec
    else:
        yield value.parts, dtype.str[1:], "{}j"


HANDLERS: dict[object, Handler] = {print: _print}
