"""Reads what a kernel uses from outside itself, and records each read so that a launch can tell when it has changed."""

from __future__ import annotations

import builtins
import enum
import inspect
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ndrange.frontends.python import memory
from ndrange.frontends.python.arguments import (
    ABSENT,
    ArrayType,
    Capture,
    ForeignArrays,
    cell_contents,
    classify,
    is_bfloat16,
    is_supported,
    natural_alignment,
)
from ndrange.frontends.python.emitter import Emitter, add_variable
from ndrange.frontends.python.values import Array, Memory, Record, like
from ndrange.ir import Variable

MAX_FROZEN_TABLE_BYTES = 64 << 10  # a larger one would slow the compiler, so it is passed like an argument

_FIXED_PACKAGES = ("builtins", "cmath", "math", "ndrange", "numpy", "operator", "_operator")
_IMMUTABLE = (str, int, float, complex, tuple, range, np.dtype, np.number, np.finfo, np.iinfo, enum.Enum)


class Captures:
    """Each method returns `ABSENT` for what does not exist."""

    def __init__(
        self,
        emit: Emitter,
        foreign: ForeignArrays | None = None,
        recorded: dict[tuple[int, Any], Capture] | None = None,
    ) -> None:
        self.emit = emit
        self.foreign = foreign
        self.recorded = {} if recorded is None else recorded
        self._adopted: dict[int, tuple[Any, Any]] = {}

    def name(self, function: FunctionType, name: str) -> Any:
        """A closure variable, global or built-in of `function`."""
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            return self._record(Capture("cell", cell, None, cell_contents(cell)))
        value = self.entry(function.__globals__, name)
        return getattr(builtins, name, ABSENT) if value is ABSENT else value

    def entry(self, mapping: dict[Any, Any], key: Any) -> Any:
        return self._record(Capture("entry", mapping, key, mapping.get(key, ABSENT)))

    def attribute(self, holder: Any, name: str) -> Any:
        value = getattr(holder, name, ABSENT)
        if isinstance(holder, ModuleType):
            if holder.__name__.partition(".")[0] not in _FIXED_PACKAGES:
                return self.entry(vars(holder), name) if name in vars(holder) else self.adopt(value)
        elif inspect.ismethod(value):
            # Each read makes a new bound method, so watch the function behind it.
            self._record(Capture("attribute", type(holder), name, getattr(type(holder), name, ABSENT)))
        elif not isinstance(holder, _IMMUTABLE) and not inspect.isbuiltin(value):
            return self._record(Capture("attribute", holder, name, value))
        return self.adopt(value)

    def watch(self, function: FunctionType) -> None:
        """A notebook's `%autoreload` gives a function new code and defaults, and leaves it the same object."""
        if self.emit.dialect.frozen is None and not str(function.__globals__.get("__name__")).startswith("ndrange."):
            for name in ("__code__", "__defaults__", "__kwdefaults__"):
                if value := getattr(function, name):
                    self.recorded.setdefault((id(function), name), Capture("attribute", function, name, value))

    def adopt(self, value: Any) -> Any:
        """A Python object as the translator sees it: lists become tuples, and arrays hidden arguments or tables."""
        if isinstance(value, int | float | str | FunctionType | ModuleType | type):
            return value
        if id(value) not in self._adopted:
            self._adopted[id(value)] = (value, self._adopt(value))
        return self._adopted[id(value)][1]

    def assume(self, array: Any, value: Memory) -> None:
        """Let `value` stand for a captured array."""
        self._adopted[id(array)] = (array, value)

    def table(self, contents: Sequence[Any] | np.ndarray[Any, Any], dtype: np.dtype[Any]) -> Array:
        """A read-only array in constant memory. Equal tables share one variable."""
        array, module = np.asarray(contents, dtype), self.emit.module
        data, align = array.tobytes(), natural_alignment(dtype)
        for variable in module.variables.values():
            if variable.name.startswith("table") and _is_table(variable, data, align):
                break
        else:
            add_variable(module, variable := Variable("table", "constant", len(data), align, data))
        return memory.dense_array(self.emit, Memory(dtype, variable, align, writable=False), array.shape)

    def _record(self, capture: Capture) -> Any:
        dialect, frames, key = self.emit.dialect, self.emit.frames, (id(capture.holder), capture.key)
        if dialect.frozen is not None:
            capture = dialect.frozen.setdefault(key, capture)
        elif not dialect.trusted and not (frames and frames[-1].is_built_in):
            self.recorded.setdefault(key, capture)
        return self.adopt(capture.value)

    def _adopt(self, value: Any) -> Any:
        if isinstance(value, list):
            return self._record(Capture("items", value, None, tuple(value)))
        if isinstance(value, tuple):
            return like(value, [self.adopt(item) for item in value])
        if isinstance(value, np.generic) and is_bfloat16(value.dtype):
            return np.float32(value)
        if isinstance(value, np.void) and value.dtype.names is not None:
            # A record may be a view of an array that changes.
            whole = self._adopt(np.ndarray((), value.dtype, buffer=value.data))
            return Record(whole.dtype, whole.address, whole.align, writable=False)
        if isinstance(value, np.ndarray) and self.emit.dialect.trusted:
            return self.table(value, value.dtype)
        if isinstance(value, np.ndarray) and self._freezes(value):
            value = self._frozen_copy(value)
            if value.nbytes <= MAX_FROZEN_TABLE_BYTES and is_supported(value.dtype):
                return self.table(value, value.dtype)
        try:
            type = classify(value) if isinstance(value, np.ndarray) else self.foreign and self.foreign(value)
        except (TypeError, ValueError) as error:
            raise self.emit.error(str(error)) from None
        return self.emit.parameters.add_captured(value, type) if isinstance(type, ArrayType) else value

    def _freezes(self, array: np.ndarray[Any, Any]) -> bool:
        """Memory that a device shares with the host stays current."""
        return self.emit.dialect.frozen is not None and not hasattr(array, "__cuda_array_interface__")

    def _frozen_copy(self, array: np.ndarray[Any, Any]) -> Any:
        frozen, key = self.emit.dialect.frozen, (id(array), "contents")
        assert frozen is not None
        if key not in frozen:
            copy = np.array(array, order="C")
            copy.flags.writeable = False
            frozen[key], frozen[id(copy), "contents"] = (array, copy), (copy, copy)
        return frozen[key][1]


def _is_table(variable: Variable, data: bytes, align: int) -> bool:
    fixed = variable.space == "constant" and not variable.mutable and not variable.pointers
    return fixed and variable.data == data and variable.align >= align
