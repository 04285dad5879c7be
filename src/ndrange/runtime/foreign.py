"""Other libraries' arrays, used in place through DLPack or the CUDA Array Interface."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from ndrange.errors import DeviceError
from ndrange.runtime import dlpack
from ndrange.runtime.allocation import Allocation, Loan
from ndrange.runtime.array import Array
from ndrange.runtime.device import Device, backend_devices, find_device
from ndrange.runtime.layout import HostArray, Layout, make_layout
from ndrange.runtime.queue import Queue

_LEGACY_STREAM, _NO_ORDERING = 1, -1
_NEVER_FOREIGN = (np.ndarray, Array, np.generic, int, float, tuple, type, type(None))


def is_foreign(value: Any) -> bool:
    if isinstance(value, _NEVER_FOREIGN):
        return False
    return hasattr(value, "__dlpack_device__") or hasattr(value, "__cuda_array_interface__")


@functools.cache
def _cuda_device(index: int) -> Device:
    return find_device(f"cuda:{index}")


def device_of(value: Any) -> Device | None:
    """Where a foreign array is; None for the host's memory."""
    if hasattr(value, "__dlpack_device__"):
        device_type, index = value.__dlpack_device__()
        if device_type in dlpack.HOST_DEVICE_TYPES:
            return None
        if device_type not in dlpack.CUDA_DEVICE_TYPES:
            raise TypeError(f"cannot use a `{type(value).__name__}` on a device of DLPack type {int(device_type)}")
        return _cuda_device(index)
    address, found = value.__cuda_array_interface__["data"][0], backend_devices("cuda")
    if isinstance(found, str):
        raise DeviceError(f"no cuda device: {found}")
    for device in found:
        if not address or device.adapter.owns(address):
            return device
    raise ValueError(f"the memory of the `{type(value).__name__}` is on none of the selected cuda devices")


def adopt(value: Any, queue: Queue) -> Array | HostArray:
    """A foreign array as one of ours for `queue`, or as NumPy's if it is in the host's memory."""
    device = device_of(value)
    if device is None:
        return np.from_dlpack(value)
    if device is not queue.device:
        raise ValueError(f"the `{type(value).__name__}` is on {device} and the queue on {queue.device}")
    stream = _stream_of(value)
    if hasattr(value, "__dlpack_device__"):
        # The queue follows a stream that it knows at each use; the producer must order any other.
        layout, lender = dlpack.borrow(value, _NO_ORDERING if stream else queue.native_handle)
    else:
        layout, lender = described_layout(value.__cuda_array_interface__), value
    return Array(layout, Allocation(queue.context, device, "device", Loan(lender, stream)), queue)


def described_layout(interface: dict[str, Any]) -> Layout:
    if interface.get("mask") is not None:
        raise TypeError("a kernel cannot take a masked array")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    address, read_only = interface["data"]
    layout = make_layout(address, interface["shape"], dtype, interface.get("strides"))
    layout.flags.writeable = not read_only
    return layout


def _stream_of(value: Any) -> int | None:
    """The stream on which the array's library will next use it, if it tells."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return int(torch.cuda.current_stream(value.device).cuda_stream) or _LEGACY_STREAM
    stream: int | None = getattr(value, "__cuda_array_interface__", {}).get("stream")
    return stream or None
