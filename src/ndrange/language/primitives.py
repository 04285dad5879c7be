"""The unchecked layer under the kernel language, for ndrange's own library and native runtime code.

These names mean something only in code that the Python front end translates. There, a condition known at compile time
picks its branch before the other is looked at, and a `for` over a tuple is unrolled.
"""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike


def only_in_kernels() -> NoReturn:
    raise RuntimeError("this function can only be called inside a kernel")


class Pointer:
    """An address with an element type. `p[i]` is unchecked, and is a record view for a structured type."""

    dtype: np.dtype[Any]

    def __getitem__(self, index: Any) -> Any:
        only_in_kernels()

    def __setitem__(self, index: Any, value: Any) -> None:
        only_in_kernels()

    def __add__(self, elements: Any) -> Pointer:
        only_in_kernels()


def op(name: str, *operands: Any, dtype: DTypeLike | None = None, **attributes: Any) -> Any:
    """Emit one operation of `ir.ops`, with no widening and no checks.

    A weak operand takes the type that the op table asks for. The result is `dtype` if given, else `bool` for an `i1`,
    else it has the dtype of the operand that it matches; a fixed integer type gives a signed integer.
    """
    only_in_kernels()


def bitcast(value: Any, dtype: DTypeLike) -> Any:
    """The same bits as another type of the same size."""
    only_in_kernels()


def dtype_of(value: Any) -> np.dtype[Any]:
    """The dtype that a scalar is held in, at compile time. `dtype_of(x).type(1)` makes a constant like `x`."""
    only_in_kernels()


def has_feature(name: str) -> bool:
    """Whether the target has `fma`, `scale`, `approx` or `ptx`, or `serial_groups`: a group runs on one thread.

    The branch not taken is dropped before code is made.
    """
    only_in_kernels()


def pointer(source: Any, dtype: DTypeLike, *, align: int | None = None) -> Pointer:
    """Point at `dtype` elements from a pointer, an array's or record's start, or an integer global address."""
    only_in_kernels()


def field_pointer(record: Any, name: str) -> Pointer:
    """The address of a record's field, for instance for an atomic."""
    only_in_kernels()


def address(source: Pointer) -> Any:
    """The pointer as a `uint64`."""
    only_in_kernels()


def host_symbol(name: str) -> Any:
    """The address of a C function or variable of this process, as a `uint64`."""
    only_in_kernels()


def host_call(function: Any, result: DTypeLike | None, *arguments: Any) -> Any:
    """Call a C function, given by name or by address. Weak numbers are passed in 64 bits."""
    only_in_kernels()
