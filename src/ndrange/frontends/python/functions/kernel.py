"""The names of `ndrange.language`: positions, memory, barriers, atomics and collectives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange import language
from ndrange.frontends.python import indexing, memory
from ndrange.frontends.python.conversion import convert, dtype_from, integer, number, static, truth
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.expressions import text_of
from ndrange.frontends.python.operators import call_library
from ndrange.frontends.python.promotion import BOOL, INDEX, INT64, NUMPY_BOOL, UINT64, NumberType, number_type
from ndrange.frontends.python.values import Array, Memory, Pointer, Scalar, describe, known, like
from ndrange.ir import I64, INT, Const, Op, Space, Value, ops
from ndrange.language import atomic, group, sub_group

ARRAY_ALIGNMENT = 16
MAX_ARRAY_BYTES = 2**31 - 1

# The update for a signed integer, an unsigned integer and a float.
_UPDATES = {
    "add": ("add", "add", "fadd"), "sub": ("sub", "sub", "fadd"), "min": ("smin", "umin", "fmin"),
    "max": ("smax", "umax", "fmax"), "and_": ("and", "and", None), "or_": ("or", "or", None),
    "xor": ("xor", "xor", None), "exchange": ("exchange",) * 3,
}  # fmt: skip


def _one_of(emit: Emitter, value: Any, role: str, choices: Sequence[Any]) -> Any:
    choice = static(emit, value, role)
    if choice not in choices or isinstance(choice, float):
        raise emit.error(f"{role} must be one of {', '.join(map(repr, choices))}, not {choice!r}")
    return choice


def _position(op: Op) -> Handler:
    def handler(emit: Emitter, dimension: Any = 0) -> Scalar:
        if not isinstance(known(dimension), Scalar):
            return Scalar(INDEX, emit.op(op, dim=int(_one_of(emit, dimension, "the dimension", (0, 1, 2)))))
        every = tuple(Scalar(INDEX, emit.op(op, dim=dim)) for dim in range(3))
        result: Scalar = indexing.tuple_item(emit, every, dimension, op.name)
        return result

    return handler


def allocate(emit: Emitter, space: Space, shape: Any, dtype: Any, align: int = ARRAY_ALIGNMENT) -> Array:
    extents = [_extent(emit, extent) for extent in (shape if isinstance(shape, tuple) else (shape,))]
    element = dtype_from(emit, dtype)
    size = math.prod(extents) * element.itemsize
    if size > MAX_ARRAY_BYTES:
        raise emit.error(f"a {space} array cannot hold {size} bytes", "pass an array as an argument")
    address = emit.declare(space, emit.caller.assigning or f"{space}_array", size, align)
    return memory.dense_array(emit, Memory(element, address, align, birth=len(emit.declarations)), extents)


def _extent(emit: Emitter, value: Any) -> int:
    extent = emit.parameters.evaluate(integer(emit, value, "an array's extent"))
    if extent is None:
        hint = "compute it from constants, arguments, shapes and the local size, with no loop or `if` statement"
        raise emit.error("the shape of this array is not known before the kernel runs", hint)
    if extent.signed < 0:
        raise emit.error(f"an array's extent cannot be negative, and is {extent.signed}")
    return extent.signed


def _ordering(emit: Emitter, scope: Any, order: Any, orders: Sequence[str] = ops.ORDERS) -> dict[str, Any]:
    return {"order": _one_of(emit, order, "`order`", orders), "scope": _one_of(emit, scope, "`scope`", ops.SCOPES)}


def _fence(emit: Emitter, scope: Any = "device", order: Any = "seq_cst") -> None:
    emit.op(ops.FENCE, **_ordering(emit, scope, order, ops.ORDERS[1:]))


def atomic_element(emit: Emitter, array: Any, index: Any, *, writes: bool = True) -> tuple[Value, NumberType]:
    if not isinstance(array, Array | Pointer):
        hint = "pass the array and the index apart, as in `nd.atomic.add(a, i, 1)`"
        raise emit.error(f"an atomic operation takes an array, not {describe(array)}", hint)
    written, index_node = map(emit.caller.call_argument, (0, 1))
    name = text_of(written) if written else "the array"
    if writes:
        memory.require_writable(emit, array, name)
    place = indexing.locate(emit, array, indexing.mark_literals(index_node, index), name)
    if isinstance(place, Array):
        raise emit.error(f"an atomic operation needs one element, and this is {describe(place)}")
    if place.dtype.kind not in "iuf" or place.dtype.itemsize < 4:
        raise emit.error(f"atomic operations take 32- and 64-bit integers and floats, not {place.dtype}")
    if place.align < place.dtype.itemsize:
        raise emit.error(f"the elements of `{name}` are not aligned, so they cannot be atomic", "use an aligned array")
    return place.address, number_type(place.dtype)


def _atomic_update(name: str) -> Handler:
    def handler(
        emit: Emitter, array: Any, index: Any, value: Any, *, scope: Any = "device", order: Any = "relaxed"
    ) -> Any:
        address, type = atomic_element(emit, array, index)
        update, operand = _UPDATES[name]["iuf".index(type.kind)], convert(emit, value, type, wrap=True).value
        if update is None:
            raise emit.error(f"`atomic.{name}` takes integers, not {type}")
        if name == "sub" and type.kind == "f":
            operand = emit.op(ops.FNEG, operand)
        return Scalar(
            type, emit.op(ops.ATOMIC_UPDATE, address, operand, update=update, **_ordering(emit, scope, order))
        )

    return handler


def _atomic_load(emit: Emitter, array: Any, index: Any, *, scope: Any = "device", order: Any = "relaxed") -> Scalar:
    address, type = atomic_element(emit, array, index, writes=False)
    ordering = _ordering(emit, scope, order, ("relaxed", "acquire", "seq_cst"))
    return Scalar(type, emit.op(ops.ATOMIC_LOAD, address, type=type.held, **ordering))


def _atomic_store(
    emit: Emitter, array: Any, index: Any, value: Any, *, scope: Any = "device", order: Any = "relaxed"
) -> None:
    address, type = atomic_element(emit, array, index)
    ordering = _ordering(emit, scope, order, ("relaxed", "release", "seq_cst"))
    emit.op(ops.ATOMIC_STORE, address, convert(emit, value, type, wrap=True).value, **ordering)


def _compare_exchange(
    emit: Emitter, array: Any, index: Any, expected: Any, new: Any, *, scope: Any = "device", order: Any = "relaxed"
) -> Scalar:
    address, type = atomic_element(emit, array, index)
    operands = [convert(emit, value, type, wrap=True).value for value in (expected, new)]
    if type.kind == "f":
        operands = [emit.op(ops.BITCAST, operand, type=INT[type.held.bits]) for operand in operands]
    old = emit.op(ops.ATOMIC_CAS, address, *operands, **_ordering(emit, scope, order))
    return Scalar(type, emit.op(ops.BITCAST, old, type=type.held) if type.kind == "f" else old)


def _collective(emit: Emitter, name: str, value: Any, *others: Scalar) -> Any:
    """Apply a collective of the library to a number, or to each part of a complex number or a tuple."""
    if isinstance(value, tuple):
        return like(value, [_collective(emit, name, item, *others) for item in value])
    type = number(emit, value)
    if name.endswith("sum"):
        type = INT64 if type is NUMPY_BOOL else emit.dialect.promotion.arithmetic(type, type) or type
    elif type.kind == "c" and name.endswith(("min", "max")):
        raise emit.error("complex numbers have no order", "compare their `abs()` or `.real`")
    moved = number_type(np.dtype(np.int32)) if type.kind == "b" else type
    parts = [Scalar(moved.real, part) for part in convert(emit, value, moved).parts]
    results = [call_library(emit, f"collectives.{name}", (part, *others), [moved.real])[0].value for part in parts]
    return convert(emit, Scalar(moved, *results), type)


def _mask(emit: Emitter, mask: Any) -> Scalar:
    return Scalar(UINT64, Const(I64, mask) if isinstance(mask, int) else integer(emit, mask, "`mask`"))


def _shuffle(emit: Emitter, name: str, value: Any, lane: Any, width: Any, mask: Any) -> Any:
    segment = emit.op(ops.SUB_GROUP_SIZE) if width is None else integer(emit, width, "`width`")
    if isinstance(segment, Const) and segment.bits.bit_count() != 1:
        raise emit.error(f"`width` must be a power of two, not {segment.signed}")
    others = Scalar(INT64, integer(emit, lane, "a lane")), Scalar(INT64, segment), _mask(emit, mask)
    return _collective(emit, name, value, *others)


def _ballot(emit: Emitter, predicate: Any, *, mask: Any = -1) -> Scalar:
    return Scalar(UINT64, emit.op(ops.BALLOT, _mask(emit, mask).value, truth(emit, predicate)))


def _sub_group_any(emit: Emitter, predicate: Any, *, mask: Any = -1) -> Scalar:
    return convert(emit, _ballot(emit, predicate, mask=mask), BOOL)


def _sub_group_all(emit: Emitter, predicate: Any, *, mask: Any = -1) -> Scalar:
    against = Scalar(BOOL, emit.negate(truth(emit, predicate)))
    return Scalar(BOOL, emit.negate(_sub_group_any(emit, against, mask=mask).value))


def _sub_group_barrier(emit: Emitter, *, mask: Any = -1) -> None:
    emit.op(ops.SUB_GROUP_BARRIER, _mask(emit, mask).value)


def _over_sub_group(name: str) -> Handler:
    return lambda emit, value, *, mask=-1: _collective(emit, f"sub_group_{name}", value, _mask(emit, mask))


def _over_group(name: str) -> Handler:
    return lambda emit, value: _collective(emit, f"group_{name}", value)


def _vote(name: str) -> Handler:
    return lambda emit, predicate: _collective(emit, name, Scalar(BOOL, truth(emit, predicate)))


def _broadcast(emit: Emitter, value: Any, source: Any = 0) -> Any:
    sizes = [emit.op(ops.LOCAL_SIZE, dim=dim) for dim in range(3)]
    if not isinstance(source, tuple):
        source, sizes = (source,), [emit.op(ops.MUL, emit.op(ops.MUL, sizes[0], sizes[1]), sizes[2])]
    if not 1 <= len(source) <= 3:
        raise emit.error("`source` has one to three local ids")
    ids = [integer(emit, part, "`source`") for part in source]
    indexing.check_indices(emit, [(id, id, size) for id, size in zip(ids, sizes, strict=False)], "the group")
    linear: Value = Const(I64, 0)
    for id, size in reversed(list(zip(ids, sizes, strict=False))):
        linear = emit.op(ops.ADD, emit.op(ops.MUL, linear, size), id)
    return _collective(emit, "group_broadcast", value, Scalar(INT64, linear))


def _barrier(emit: Emitter) -> None:
    emit.op(ops.BARRIER)


def _grid_barrier(emit: Emitter) -> None:
    call_library(emit, "collectives.grid_barrier", (), ())


_REDUCTIONS = ("sum", "min", "max", "inclusive_sum", "exclusive_sum")

HANDLERS: dict[object, Handler] = {
    **{getattr(language, op.name): _position(op) for op in ops.POSITIONS if op is not ops.GLOBAL_OFFSET},
    language.local_array: lambda emit, shape, dtype: allocate(emit, "local", shape, dtype),
    language.private_array: lambda emit, shape, dtype: allocate(emit, "private", shape, dtype),
    language.barrier: _barrier,
    language.grid_barrier: _grid_barrier,
    language.fence: _fence,
    **{getattr(atomic, name): _atomic_update(name) for name in _UPDATES},
    atomic.load: _atomic_load,
    atomic.store: _atomic_store,
    atomic.compare_exchange: _compare_exchange,
    sub_group.id: lambda emit: call_library(emit, "collectives.sub_group_id", (), [INDEX])[0],
    sub_group.lane: lambda emit: call_library(emit, "collectives.lane", (), [INDEX])[0],
    sub_group.size: lambda emit: Scalar(INDEX, emit.op(ops.SUB_GROUP_SIZE)),
    sub_group.barrier: _sub_group_barrier,
    sub_group.shuffle: lambda emit, value, lane, width=None, *, mask=-1: _shuffle(
        emit, "shuffle", value, lane, width, mask
    ),
    sub_group.shuffle_xor: lambda emit, value, bits, width=None, *, mask=-1: _shuffle(
        emit, "shuffle_xor", value, bits, width, mask
    ),
    sub_group.shuffle_up: lambda emit, value, delta, width=None, *, mask=-1: _shuffle(
        emit, "shuffle_up", value, delta, width, mask
    ),
    sub_group.shuffle_down: lambda emit, value, delta, width=None, *, mask=-1: _shuffle(
        emit, "shuffle_down", value, delta, width, mask
    ),
    sub_group.ballot: _ballot,
    sub_group.any: _sub_group_any,
    sub_group.all: _sub_group_all,
    **{getattr(sub_group, name): _over_sub_group(name) for name in _REDUCTIONS},
    **{getattr(group, name): _over_group(name) for name in _REDUCTIONS},
    group.any: _vote("group_max"),
    group.all: _vote("group_min"),
    group.broadcast: _broadcast,
}
