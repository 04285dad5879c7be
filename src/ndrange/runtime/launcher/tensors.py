"""Native code that reads another library's array through DLPack, and presents it as an ARRAY step expects."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import host_call, pointer
from ndrange.runtime.launcher import objects, tables

TENSOR = np.dtype(
    [
        ("data", "i8"),
        ("device", "i8"),  # its type, then its index
        ("rank", "i4"),
        ("element", "i4"),  # its code, bits and lanes
        ("extents", "i8"),
        ("steps", "i8"),
        ("byte_offset", "i8"),
    ]
)

# The room in which a TENSOR step works: an ndarray, the tensor, a stream, the extents and the strides.
_TENSOR_AT = 128
_STREAM_AT = _TENSOR_AT + TENSOR.itemsize
_EXTENTS_AT = _STREAM_AT + 8
_STRIDES_AT = _EXTENTS_AT + 8 * tables.MAX_TENSOR_RANK
ROOM_WORDS = _STRIDES_AT // 8 + tables.MAX_TENSOR_RANK


def take_tensor(step: Any, subject: Any, room: Any) -> Any:
    """Whether the array fits the step. If it does, `room` holds an ndarray like it."""
    if step.width == 0:
        capsule = host_call("PyObject_CallOneArg", np.int64, step.first, subject)
        tensor = host_call("PyCapsule_GetPointer", np.int64, capsule, step.second) if capsule != 0 else np.int64(0)
        fits = tensor != 0 and _describe(step, pointer(tensor, TENSOR)[0], room)
        host_call("Py_DecRef", None, capsule)
    else:
        fits = host_call(step.first, np.int32, subject, room + _TENSOR_AT) == 0
        fits = fits and _describe(step, pointer(room + _TENSOR_AT, TENSOR)[0], room) and _has_stream(step, room)
    if not fits:
        host_call("PyErr_Clear", None)
    return fits


def _has_stream(step: Any, room: Any) -> Any:
    if step.second == 0:
        return True
    status = host_call(step.second, np.int32, np.int32(step.offset), np.int32(step.offset >> 32), room + _STREAM_AT)
    return status == 0 and pointer(room + _STREAM_AT, np.int64)[0] == step.target


def _describe(step: Any, tensor: Any, room: Any) -> Any:
    if tensor.device != step.offset or tensor.element != step.natural or tensor.rank > tables.MAX_TENSOR_RANK:
        return False
    array, extents = pointer(room, objects.NDARRAY)[0], pointer(room + _EXTENTS_AT, np.int64)
    strides, dense, is_dense = pointer(room + _STRIDES_AT, np.int64), np.int64(step.item_bytes), True
    for axis in range(np.int64(tensor.rank) - 1, -1, -1):
        extents[axis] = pointer(tensor.extents, np.int64)[axis]
        strides[axis] = pointer(tensor.steps, np.int64)[axis] * step.item_bytes if tensor.steps != 0 else dense
        is_dense = is_dense and (strides[axis] == dense or extents[axis] == 1)
        dense *= extents[axis]
    array.data, array.rank, array.descriptor = tensor.data + tensor.byte_offset, tensor.rank, step.dtype_object
    array.extents, array.steps = room + _EXTENTS_AT, room + _STRIDES_AT
    array.flag_bits = objects.WRITEABLE | (objects.C_CONTIGUOUS if is_dense else 0)
    return True
