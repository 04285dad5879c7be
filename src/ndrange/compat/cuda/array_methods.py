"""The methods of arrays, and the functions of NumPy that take whole arrays, as the dialect's kernels see them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of


def _fold(combine: Callable[[Any, Any], Any], array: Any, result: Any) -> Any:
    if array.ndim == 0:
        return combine(result, array[()])
    for item in array:
        result = combine(result, item) if array.ndim == 1 else _fold(combine, item, result)
    return result


def _accumulator(array: Any, start: int) -> Any:
    zero = array.dtype.type(0)
    return dtype_of(zero + zero).type(start)


def _extreme(combine: Callable[[Any, Any], Any], array: Any) -> Any:
    assert array.size, "an empty array has no minimum or maximum"
    return _fold(combine, array, array[(0,) * array.ndim])


def total(array: Any) -> Any:
    return _fold(operator.add, array, _accumulator(array, 0))


def product(array: Any) -> Any:
    return _fold(operator.mul, array, _accumulator(array, 1))


def mean(array: Any) -> Any:
    return total(array) / array.size


def least(array: Any) -> Any:
    return _extreme(np.minimum, array)


def greatest(array: Any) -> Any:
    return _extreme(np.maximum, array)


def all_true(array: Any) -> Any:
    return _fold(np.logical_and, array, True)


def any_true(array: Any) -> Any:
    return _fold(np.logical_or, array, False)


def each_element(function: Callable[..., Any], out: Any, *operands: Any) -> None:
    """A ufunc with an output array. The operands are arrays of its shape."""
    for index in range(len(out)):
        items = [operand[index] if isinstance(operand, np.ndarray) else operand for operand in operands]
        if out.ndim == 1:
            out[index] = function(*items)
        else:
            each_element(function, out[index], *items)


REDUCTIONS = {
    "sum": total, "prod": product, "mean": mean, "min": least, "max": greatest, "all": all_true, "any": any_true
}  # fmt: skip
