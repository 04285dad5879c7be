"""DLPack's capsules, for memory that NumPy's own importer and exporter would take for the host's."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ndrange.frontends.python.arguments import is_bfloat16
from ndrange.runtime.layout import HostArray, Layout, make_layout

DEVICE_TYPES = {"cpu": 1, "cuda": 2, "hip": 10}
OTHER_DEVICE_TYPE = 12
HOST_DEVICE_TYPES = (1, 3)  # plain and pinned
CUDA_DEVICE_TYPES = (2, 13)  # plain and managed

UNVERSIONED, _VERSIONED = b"dltensor", b"dltensor_versioned"
_READ_ONLY = 1
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BFLOAT = 4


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


class ExchangeApi(ctypes.Structure):
    """The C functions that a library may offer, since DLPack 1.2, in place of `__dlpack__`."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("earlier", ctypes.c_void_p),
        ("unused", ctypes.c_void_p * 3),
        ("read_tensor", ctypes.c_size_t),
        ("current_stream", ctypes.c_size_t),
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
    return _Tensor.from_address(_capsule_pointer(capsule, UNVERSIONED)), 0


def bfloat16() -> np.dtype[Any]:
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def exchange_api(cls: type) -> ExchangeApi | None:
    capsule = getattr(cls, "__dlpack_c_exchange_api__", None)
    if type(capsule).__name__ != "PyCapsule":
        return None
    api = ExchangeApi.from_address(_capsule_pointer(capsule, b"dlpack_exchange_api"))
    return api if api.version[0] == 1 and api.read_tensor else None


def identify(capsule: object) -> tuple[int, int]:
    """A tensor's device and its type of element, each as one word."""
    tensor, _ = _open(capsule)
    return tensor.device_type | tensor.device_id << 32, tensor.code | tensor.bits << 8 | tensor.lanes << 16


def export(array: HostArray, device: tuple[int, ...], max_version: Any) -> object:
    if is_bfloat := is_bfloat16(array.dtype):  # which NumPy's exporter lacks
        array = array.view(np.uint16)
    capsule = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_id = device
    tensor.code = _BFLOAT if is_bfloat else tensor.code
    return capsule


def borrow(producer: Any, stream: int | None) -> tuple[Layout, object]:
    """The producer's memory, ready for work on `stream` unless that is -1, and the capsule that keeps it.

    The capsule is never marked as used, so its own destructor ends the loan.
    """
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # the standard's way to find a producer from before version 1
        capsule = producer.__dlpack__(stream=stream)
    tensor, flags = _open(capsule)
    is_bfloat = (tensor.code, tensor.bits) == (_BFLOAT, 16)
    if not (tensor.code in _KINDS or is_bfloat) or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"NumPy has no dtype for {getattr(producer, 'dtype', 'these elements')}")
    dtype = bfloat16() if is_bfloat else np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    layout = make_layout(tensor.data + tensor.byte_offset, tensor.shape[: tensor.ndim], dtype, strides)
    layout.flags.writeable = not flags & _READ_ONLY
    return layout, capsule
