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
    natural_alignment,
)
from ndrange.frontends.python.emitter import Emitter, add_variable
from ndrange.frontends.python.values import Array, Memory, Record, like
from ndrange.ir import Variable

_FIXED_PACKAGES = ("builtins", "cmath", "math", "ndrange", "numpy", "operator", "_operator")
_IMMUTABLE = (str, int, float, complex, tuple, range, np.dtype, np.number, np.finfo, np.iinfo, enum.Enum)


class Captures:
    """Each method returns `ABSENT` for what does not exist."""

    def __init__(self, emit: Emitter, foreign: ForeignArrays | None = None) -> None:
        self.emit = emit
        self.foreign = foreign
        self.recorded: dict[tuple[int, Any], Capture] = {}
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

    def adopt(self, value: Any) -> Any:
        """A Python object as the translator sees it: lists become tuples, and arrays hidden arguments or tables."""
        if isinstance(value, int | float | str | FunctionType | ModuleType | type):
            return value
        if id(value) not in self._adopted:
            self._adopted[id(value)] = (value, self._adopt(value))
        return self._adopted[id(value)][1]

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
        if not self.emit.dialect.trusted:
            self.recorded.setdefault((id(capture.holder), capture.key), capture)
        return self.adopt(capture.value)

    def _adopt(self, value: Any) -> Any:
        if isinstance(value, list):
            return self._record(Capture("items", value, None, tuple(value)))
        if isinstance(value, tuple):
            return like(value, [self.adopt(item) for item in value])
        if isinstance(value, np.void) and value.dtype.names is not None:
            # A record may be a view of an array that changes.
            whole = self._adopt(np.ndarray((), value.dtype, buffer=value.data))
            return Record(whole.dtype, whole.address, whole.align, writable=False)
        if isinstance(value, np.ndarray) and self.emit.dialect.trusted:
            return self.table(value, value.dtype)
        try:
            type = classify(value) if isinstance(value, np.ndarray) else self.foreign and self.foreign(value)
        except (TypeError, ValueError) as error:
            raise self.emit.error(str(error)) from None
        return self.emit.parameters.add_captured(value, type) if isinstance(type, ArrayType) else value


def _is_table(variable: Variable, data: bytes, align: int) -> bool:
    fixed = variable.space == "constant" and not variable.mutable and not variable.pointers
    return fixed and variable.data == data and variable.align >= align
