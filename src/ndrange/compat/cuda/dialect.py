"""The dialect of the Python front end in which `cuda.jit` functions are translated."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from ndrange.compat.cuda import arithmetic, array_methods, atomic, intrinsics
from ndrange.compat.cuda import type_system as types
from ndrange.compat.cuda.dispatcher import Dispatcher
from ndrange.compat.cuda.signatures import choose_signature
from ndrange.frontends.python import calls, expressions, memory, views
from ndrange.frontends.python.arguments import natural_alignment
from ndrange.frontends.python.assignment import broadcast
from ndrange.frontends.python.conversion import convert, dtype_from, static
from ndrange.frontends.python.dialect import Dialect, Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.functions import HANDLERS as BASE
from ndrange.frontends.python.functions import kernel
from ndrange.frontends.python.promotion import FLOAT64, number_type
from ndrange.frontends.python.values import Array, Memory, Pointer, Record, Symbolic, Text, describe, like, type_of
from ndrange.ir import Space, abi, ops
from ndrange.language import primitives

_PLAIN = (Symbolic, float, str, tuple, type(None), ModuleType)


@dataclass(frozen=True, eq=False)
class NumbaDialect(Dialect):
    """`parameters` are the kernel's, and `shared_bytes` is the launch's dynamic shared memory."""

    parameters: tuple[types.Type, ...] = ()
    shared_bytes: int = 0

    def read(self, emit: Emitter, value: Any) -> Any:
        if isinstance(value, int):
            return arithmetic.typed_literal(value)
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, intrinsics.Register):
            return expressions.apply(emit, value.function, *value.arguments)
        if types.is_type(value):
            try:
                dtype = types.as_dtype(value)
            except TypeError as error:
                raise emit.error(f"a kernel cannot use this type: {error}") from None
            return dtype if dtype.names else dtype.type
        return _NUMBA_FUNCTIONS.get(_numba_name(value), value)

    def receive(self, emit: Emitter, values: dict[str, Any]) -> dict[str, Any]:
        pairs = zip(values.items(), self.parameters, strict=True)
        return {name: _as_declared(emit, value, type) for (name, value), type in pairs}


def make_dialect(
    parameters: tuple[types.Type, ...], frozen: dict[Any, Any], shared_bytes: int, *, debug: bool
) -> NumbaDialect:
    return NumbaDialect(
        arithmetic.PROMOTION,
        _HANDLERS,
        ("contract",),
        one_type=False,
        wraps_indices=True,
        operators=arithmetic.operator_handlers(debug),
        preludes=(*Dialect.preludes, f"{__package__}."),
        frozen=frozen,
        parameters=parameters,
        shared_bytes=shared_bytes,
    )


def _numba_name(value: Any) -> str:
    return getattr(value, "__name__", "") if str(getattr(value, "__module__", "")).startswith("numba.") else ""


def _as_declared(emit: Emitter, value: Any, type: types.Type) -> Any:
    if isinstance(type, types.Tuple) and isinstance(value, tuple) and len(value) == len(type.types):
        return like(value, [_as_declared(emit, *pair) for pair in zip(value, type.types, strict=True)])
    if isinstance(type, types.CPointer):
        return BASE[primitives.pointer](emit, value, type.dtype.dtype)
    if isinstance(type, types.Array) and isinstance(value, Array):
        return replace(value, dtype=type.dtype.dtype) if value.dtype.kind in "iu" else value
    if isinstance(type, types.Element) and type.dtype.names is None and type.dtype.kind != "V":
        return convert(emit, value, number_type(type.dtype), wrap=True)
    if isinstance(type, types.Element) and isinstance(value, Array):  # a record, which is passed by reference
        return Record(value.dtype, value.address, value.align, value.writable)
    return value


def _type_of(value: Any) -> types.Type:
    if (number := type_of(value)) is not None:
        return types.from_dtype(number.dtype)
    if isinstance(value, tuple):
        return types.Tuple(tuple(map(_type_of, value)))
    if isinstance(value, Array):
        return types.Array(types.from_dtype(value.dtype), len(value.shape), "A")
    if isinstance(value, Pointer):
        return types.CPointer(types.from_dtype(value.dtype))
    return types.from_dtype(value.dtype) if isinstance(value, Record) else types.Constant(None if value is None else "")


def _call_device_function(emit: Emitter, function: Dispatcher, *args: Any, **kwargs: Any) -> Any:
    if not function.declared:
        return calls.call(emit, function.py_func, args, kwargs)
    try:
        args = function.arrange(args, kwargs)
        signature = choose_signature(function.__name__, function.declared, tuple(map(_type_of, args)))
    except TypeError as error:
        raise emit.error(str(error)) from None
    converted = [_as_declared(emit, *pair) for pair in zip(args, signature.args, strict=True)]
    result = calls.call(emit, function.py_func, converted, {})
    if signature.return_type in (None, types.void) or not emit.has_returned:
        return result
    return _as_declared(emit, calls.require_one_type(emit, result), signature.return_type)


def _allocator(space: Space) -> Handler:
    def handler(emit: Emitter, shape: Any, dtype: Any, alignment: Any = None) -> Array:
        align = kernel.ARRAY_ALIGNMENT if alignment is None else static(emit, alignment, "`alignment`")
        if not isinstance(align, int | np.integer) or align <= 0 or align & (align - 1):
            raise emit.error(f"`alignment` must be a power of two, not {align!r}")
        extents = shape if isinstance(shape, tuple) else (shape,)
        if space == "local" and len(extents) == 1 and isinstance(extents[0], int) and extents[0] == 0:
            return _dynamic_array(emit, dtype_from(emit, dtype), int(align))
        return kernel.allocate(emit, space, shape, dtype, max(int(align), kernel.ARRAY_ALIGNMENT))

    return handler


def _dynamic_array(emit: Emitter, dtype: np.dtype[Any], align: int) -> Array:
    assert isinstance(emit.dialect, NumbaDialect)
    if align > abi.DYNAMIC_LOCAL_ALIGNMENT:
        raise emit.error(f"dynamic shared memory is aligned to {abi.DYNAMIC_LOCAL_ALIGNMENT} bytes, not {align}")
    address = emit.declare("local", emit.caller.assigning or "shared", None, abi.DYNAMIC_LOCAL_ALIGNMENT)
    start = Memory(dtype, address, max(natural_alignment(dtype), kernel.ARRAY_ALIGNMENT))
    return memory.dense_array(emit, start, (emit.dialect.shared_bytes // dtype.itemsize,))


def _wrapping_update(update: str) -> Handler:
    def handler(emit: Emitter, ary: Any, idx: Any, val: Any) -> Any:
        address, type = kernel.atomic_element(emit, ary, idx)
        if type.kind != "u":
            raise emit.error(f"`atomic.{update.removeprefix('wrap_')}` takes unsigned integers, not {type}")
        limit = convert(emit, val, type, wrap=True)
        old = emit.op(ops.ATOMIC_UPDATE, address, limit.value, update=update, order="relaxed", scope="device")
        return replace(limit, value=old)

    return handler


def _print(emit: Emitter, *values: Any) -> None:
    """Floats have six decimals, as with C's `%f`."""

    def shown(value: Any) -> Any:
        if isinstance(value, intrinsics.Dim3):
            return tuple(emit.dialect.read(emit, axis) for axis in (value.x, value.y, value.z))
        if isinstance(value, tuple):
            return tuple(map(shown, value))
        is_float = (type := type_of(value)) is not None and type.kind == "f"
        return Text([(convert(emit, value, FLOAT64), "f")]) if is_float else value

    BASE[print](emit, *map(shown, values))


def _with_output(ufunc: np.ufunc) -> Handler:
    def handler(emit: Emitter, *args: Any, **kwargs: Any) -> Any:
        if len(args) != ufunc.nin + 1 or kwargs or not isinstance(out := args[-1], Array) or not out.shape:
            return BASE[ufunc](emit, *args, **kwargs)
        operands = [broadcast(emit, each, out.shape) if isinstance(each, Array) else each for each in args[:-1]]
        expressions.apply(emit, array_methods.each_element, ufunc, out, *operands)
        return out

    return handler


def _of_array(function: Any) -> Handler:
    def handler(emit: Emitter, array: Any, /) -> Any:
        if not isinstance(array, Array):
            raise emit.error(f"expected an array, not {describe(array)}")
        return expressions.apply(emit, function, array)

    return handler


def _array_at(order: int, emit: Emitter, pointer: Any, shape: Any, dtype: Any = None) -> Array:
    """`carray` or `farray`."""
    if not isinstance(pointer, Pointer):
        raise emit.error(f"expected a pointer, not {describe(pointer)}")
    element = pointer.dtype if dtype is None else dtype_from(emit, dtype)
    extents = views.extents_of(emit, shape)[::order]
    strides = memory.dense_strides(emit, element.itemsize, extents)
    align = min(pointer.align, natural_alignment(element))
    return Array(element, pointer.address, align, True, 0, extents[::order], strides[::order])


_NUMBA_FUNCTIONS: dict[str, Any] = {
    "prange": range,
    **{name: getattr(intrinsics, name) for name in ("literal_unroll", "carray", "farray")},
}

_HANDLERS: dict[object, Handler] = {
    **BASE,
    **{ufunc: _with_output(ufunc) for ufunc in BASE if isinstance(ufunc, np.ufunc) and ufunc.nout == 1},
    **{
        getattr(owner, name): _of_array(function)
        for name, function in array_methods.REDUCTIONS.items()
        for owner in (np, np.ndarray)
    },
    **arithmetic.HANDLERS,
    Dispatcher.__call__: _call_device_function,
    intrinsics.shared.array: _allocator("local"),
    intrinsics.local.array: _allocator("private"),
    intrinsics.carray: functools.partial(_array_at, 1),
    intrinsics.farray: functools.partial(_array_at, -1),
    atomic.inc: _wrapping_update("wrap_inc"),
    atomic.dec: _wrapping_update("wrap_dec"),
    print: _print,
}
