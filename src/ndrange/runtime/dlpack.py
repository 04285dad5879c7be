"""DLPack's capsules, for memory that NumPy's own importer and exporter would take for the host's."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ndrange.runtime.layout import HostArray, Layout, make_layout

DEVICE_TYPES = {"cpu": 1, "cuda": 2}
HOST_DEVICE_TYPES = (1, 3)  # plain and pinned
CUDA_DEVICE_TYPES = (2, 13)  # plain and managed

_VERSIONED = b"dltensor_versioned"
_READ_ONLY = 1
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: object) -> tuple[_Tensor, int]:
    """The tensor and its flags."""
    name = _capsule_name(capsule)
    if name == _VERSIONED:
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, name))
        return managed.tensor, managed.flags
    return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0


def export(array: HostArray, device: tuple[int, ...], max_version: Any) -> object:
    capsule = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_id = device
    return capsule


def borrow(producer: Any, stream: int) -> tuple[Layout, object]:
    """The producer's memory, ready for work on `stream` unless that is -1, and the capsule that keeps it.

    The capsule is never marked as used, so its own destructor ends the loan.
    """
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # the standard's way to find a producer from before version 1
        capsule = producer.__dlpack__(stream=stream)
    tensor, flags = _open(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"NumPy has no dtype for {getattr(producer, 'dtype', 'these elements')}")
    dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    layout = make_layout(tensor.data + tensor.byte_offset, tensor.shape[: tensor.ndim], dtype, strides)
    layout.flags.writeable = not flags & _READ_ONLY
    return layout, capsule
