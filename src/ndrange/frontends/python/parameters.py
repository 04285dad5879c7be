"""Turns a kernel's arguments into IR parameters, and compiles in the ones that an array's shape depends on."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ndrange.frontends.python import memory
from ndrange.frontends.python.arguments import (
    SMALL,
    ArgumentType,
    ArrayType,
    ConstantType,
    ScalarType,
    Slot,
    TupleType,
    WeakType,
    is_bfloat16,
    natural_alignment,
    slots_of,
)
from ndrange.frontends.python.conversion import from_bfloat16
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.promotion import BOOL, COMPLEX, FLOATING, INDEX, number_type
from ndrange.frontends.python.values import Array, Record, Scalar
from ndrange.ir import I8, I64, Const, Instr, Param, Value, const, make, ops
from ndrange.ir.abi import aligned_after

DEFAULT_SUB_GROUP_SIZE = 32
_SHORT_ROW = 8  # a last axis this short holds coordinates or colours, and is compiled in
_SHORT_STRIDE = 4  # elements; so is a stride this short, as in a transposed, reversed or interleaved view
_WEAK_TYPES = {"bool": BOOL, "int": INDEX, "float": FLOATING, "complex": COMPLEX}


class Parameters:
    """`local_size` is None outside a kernel, where nothing can be compiled in."""

    def __init__(
        self,
        emit: Emitter,
        arguments: Sequence[Any] = (),
        local_size: tuple[int, int, int] | None = None,
        sub_group_size: int | None = None,
    ) -> None:
        self.emit = emit
        self.arguments = list(arguments)
        self.slots: dict[Value, Slot] = {}
        self.captured_types: list[ArrayType] = []
        self.baked: dict[Value, int | float] = {}
        self.local_size = local_size
        self.uses_local_size = False
        self.sub_group_size = sub_group_size

    def add_arguments(self, names: Sequence[str], types: Sequence[ArgumentType]) -> dict[str, Any]:
        pairs = enumerate(zip(names, types, strict=True))
        return {name: self.add(name, type, (position,)) for position, (name, type) in pairs}

    def add(self, name: str, type: ArgumentType, path: tuple[int, ...]) -> Any:
        """Append the parameters of one argument, and return its value."""
        if isinstance(type, ConstantType):
            value = type.value
            if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 2**63:
                return Scalar(INDEX, Const(I64, value))
            return self.emit.captures.adopt(value)
        if isinstance(type, TupleType):
            items = [self.add(f"{name}.{index}", item, (*path, index)) for index, item in enumerate(type.items)]
            return collections.namedtuple("Tuple", type.names, rename=True)(*items) if type.names else tuple(items)
        params: list[Value] = []
        for slot in slots_of(type, path):
            suffix = f".{slot.part}{slot.index}" if slot.part in ("extent", "stride") else ""
            self.emit.function.params.append(param := Param(slot.type, name + suffix))
            self.slots[param] = slot
            params.append(param)
        with self._at_entry():
            return self._array(type, params) if isinstance(type, ArrayType) else self._scalar(name, type, params)

    def add_captured(self, array: Any, type: ArrayType) -> Any:
        self.arguments.append(array)
        self.captured_types.append(type)
        return self.add(f"captured{len(self.captured_types)}", type, (len(self.arguments) - 1,))

    def evaluate(self, value: Value) -> Const | None:
        """What `value` is in this launch, if the arguments and the local size decide it. Those are then compiled in."""
        return self._evaluate(value, {})

    def replacements(self) -> dict[Value, Value]:
        """A constant for each parameter that was compiled in."""
        return {param: self._constant(param) for param in self.baked}

    def _evaluate(self, value: Value, seen: dict[Value, Const | None]) -> Const | None:
        if isinstance(value, Const):
            return value
        if value.type.kind == "pointer" or self.local_size is None:
            return None
        if value in self.slots:
            self.baked[value] = self.slots[value].read(self.arguments)
            return self._constant(value)
        if not isinstance(value, Instr):
            return None
        if value.op is ops.LOCAL_SIZE:
            self.uses_local_size = True
            return Const(I64, self.local_size[value.attrs["dim"]])
        if value.op is ops.SUB_GROUP_SIZE:
            self.sub_group_size = self.sub_group_size or DEFAULT_SUB_GROUP_SIZE
            return Const(I64, self.sub_group_size)
        if value not in seen and value.op.evaluate is not None:
            args = [arg for arg in (self._evaluate(arg, seen) for arg in value.args) if arg is not None]
            result = self.emit.op(value.op, *args, type=value.type) if len(args) == len(value.args) else None
            seen[value] = result if isinstance(result, Const) else None
        return seen.get(value)

    def _constant(self, param: Value) -> Const:
        number = self.baked[param]
        return Const(param.type, int(number)) if self.slots[param].part == "bytes" else const(param.type, number)

    @contextmanager
    def _at_entry(self) -> Iterator[None]:
        builder = self.emit.builder
        block, location = builder.block, builder.location
        builder.block, builder.location = self.emit.function.blocks[0], self.emit.function.location
        yield
        builder.block, builder.location = block, location

    def _array(self, type: ArrayType, params: list[Value]) -> Array:
        emit, itemsize = self.emit, type.dtype.itemsize
        if type.rank > 1 and self.local_size:
            # An array that is captured from another library need not have a `shape`.
            given = self.slots[last := params[type.rank]].source(self.arguments)
            if hasattr(given, "shape") and given.shape[-1] <= _SHORT_ROW:
                self.evaluate(last)
        for stride in params[1 + type.rank :] if self.local_size else ():
            if abs(self.slots[stride].read(self.arguments)) <= _SHORT_STRIDE * itemsize:
                self.evaluate(stride)
        if type.small:
            emit.small_arrays.add(params[0])
        # An empty array, or one with a zero stride, can have more elements than bytes.
        longest = SMALL if type.small else 2**63 - 1
        extents = [emit.op(ops.BOUNDED, extent, low=0, high=longest) for extent in params[1 : 1 + type.rank]]
        shape = tuple(emit.resize(extent, I64, signed=True) for extent in extents)
        strides = tuple(emit.resize(stride, I64, signed=True) for stride in params[1 + type.rank :])
        if type.layout == "contiguous":
            strides = memory.dense_strides(emit, itemsize, shape)
        elif type.layout == "rows":
            strides = (*strides, Const(I64, itemsize))
        align = aligned_after(type.alignment, itemsize if type.layout != "strided" else 0)
        return Array(type.dtype, params[0], align, type.writable, 0, shape, strides)

    def _scalar(self, name: str, type: ScalarType | WeakType, params: list[Value]) -> Any:
        if isinstance(type, ScalarType) and type.dtype.names is not None:
            return self._record(name, type.dtype, params)
        if isinstance(type, ScalarType) and is_bfloat16(type.dtype):
            return from_bfloat16(self.emit, params[0])
        number = _WEAK_TYPES[type.kind] if isinstance(type, WeakType) else number_type(type.dtype)
        if number.kind == "b":
            return Scalar(number, self.emit.op(ops.NE, params[0], Const(I8, 0)))
        return Scalar(number, self.emit.resize(params[0], I64, signed=True)) if number.wide else Scalar(number, *params)

    def _record(self, name: str, dtype: np.dtype[Any], params: list[Value]) -> Record:
        """A private copy. It is read-only, since a write would reach neither the caller nor the other items."""
        emit, align = self.emit, natural_alignment(dtype)
        emit.builder.block.instrs.append(copy := make(ops.ALLOCA, size=max(dtype.itemsize, 1), align=align, name=name))
        copy.location = emit.builder.location
        for param in params:
            offset = self.slots[param].index
            address = emit.op(ops.PTR_ADD, copy, Const(I64, offset))
            emit.op(ops.STORE, address, param, align=aligned_after(param.type.size, offset))
        return Record(dtype, copy, align, writable=False)
