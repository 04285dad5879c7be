"""Other libraries' arrays, used in place through DLPack, the CUDA Array Interface or the buffer protocol."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ndrange.errors import DeviceError
from ndrange.runtime import dlpack, pool
from ndrange.runtime.allocation import Allocation, Loan
from ndrange.runtime.array import Array
from ndrange.runtime.device import Device, backend_devices, find_device
from ndrange.runtime.layout import HostArray, Layout, address_of, make_layout, view_memory
from ndrange.runtime.queue import Queue

MAX_GUEST_QUEUES = 16

_LEGACY_STREAM, _PER_THREAD_STREAM, _NO_ORDERING = 1, 2, -1
_NEVER_FOREIGN = (np.ndarray, Array, np.generic, int, float, str, bytes, tuple, type, type(None))


class CurrentStream(NamedTuple):
    """Where PyTorch or CuPy queues its work now. `owner` is that library's object for the stream."""

    handle: int
    owner: Any


def is_foreign(value: Any) -> bool:
    if isinstance(value, _NEVER_FOREIGN):
        return False
    return hasattr(value, "__dlpack_device__") or hasattr(value, "__cuda_array_interface__") or _is_buffer(value)


def _is_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True


def is_array_of(library: str, value: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, module.Tensor if library == "torch" else module.ndarray)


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
    if not hasattr(value, "__cuda_array_interface__"):
        return None
    address = value.__cuda_array_interface__["data"][0]
    if (holder := pool.holder(address)) and (block := holder.find(address)):  # one of ours, perhaps on the CPU
        return block.device
    if isinstance(found := backend_devices("cuda"), str):
        raise DeviceError(f"no cuda device: {found}")
    for device in found:
        if not address or device.adapter.owns(address):
            return device
    raise ValueError(f"the memory of the `{type(value).__name__}` is on none of the selected cuda devices")


def adopt(value: Any, queue: Queue) -> Array | HostArray:
    """A foreign array as one of ours for `queue`, or as NumPy's if it is in the host's memory."""
    if is_array_of("torch", value):
        if value.is_neg():
            raise ValueError("the tensor's memory does not hold its values; call its `resolve_neg()`")
        value = value.detach()
    device = device_of(value)
    if device is None:
        return _on_host(value)
    if device is not queue.device:
        raise ValueError(f"the `{type(value).__name__}` is on {device} and the queue on {queue.device}")
    stream = _stream_of(value, device)
    if hasattr(value, "__dlpack_device__"):
        # The queue follows a stream that it knows at each use; the producer must order any other.
        layout, lender = dlpack.borrow(value, _NO_ORDERING if stream else queue.native_handle)
    else:
        layout, lender = _described_layout(value.__cuda_array_interface__), value
    return Array(layout, Allocation(queue.context, device, "device", Loan(lender, stream)), queue)


def _on_host(value: Any) -> HostArray:
    if not hasattr(value, "__dlpack__"):
        return np.asarray(memoryview(value))
    if not str(getattr(value, "dtype", "")).endswith("bfloat16"):  # which NumPy's importer lacks
        return np.from_dlpack(value)
    layout, lender = dlpack.borrow(value, None)
    array = view_memory(address_of(layout), layout.shape, layout.dtype, layout.strides, lender)
    array.flags.writeable = layout.flags.writeable
    return array


def _described_layout(interface: dict[str, Any]) -> Layout:
    if interface.get("mask") is not None:
        raise TypeError("a kernel cannot take a masked array")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    if interface["typestr"] == "<V2" and dtype.names is None:  # plain bytes have no order, and are `|V2`
        dtype = dlpack.bfloat16()
    address, read_only = interface["data"]
    layout = make_layout(address, interface["shape"], dtype, interface.get("strides"))
    layout.flags.writeable = not read_only
    return layout


def current_stream(value: Any, device: Device) -> CurrentStream | None:
    """For an array of PyTorch or CuPy on a GPU. Both reuse its memory only in the order of that stream."""
    if is_array_of("torch", value):
        stream = sys.modules["torch"].cuda.current_stream(device.index)
        return CurrentStream(int(stream.cuda_stream) or _LEGACY_STREAM, stream)
    if is_array_of("cupy", value):
        stream = sys.modules["cupy"].cuda.get_current_stream(device.index)
        return CurrentStream(int(stream.ptr) or _LEGACY_STREAM, stream)
    return None


def _stream_of(value: Any, device: Device) -> int | None:
    """The stream on which the array's library will next use it, if it tells."""
    if stream := current_stream(value, device):
        return stream.handle
    handle: int | None = getattr(value, "__cuda_array_interface__", {}).get("stream")
    return handle or None


_guests: dict[tuple[Queue, int], tuple[Queue, object]] = {}


def guest_queue(values: Iterable[Any], default: Queue) -> Queue | None:
    """A queue on the stream that all these arrays' libraries are using, where a launch needs no further ordering."""
    device = default.device
    streams = [is_foreign(value) and device_of(value) is device and current_stream(value, device) for value in values]
    if not streams or not (first := streams[0]) or not all(each and each.handle == first.handle for each in streams):
        return None
    if first.handle == _PER_THREAD_STREAM or default.context.layers or default.open_channel().recording is not None:
        return None
    key = default, first.handle
    if key not in _guests or _guests[key][0].channel is None:
        if len(_guests) >= MAX_GUEST_QUEUES:
            oldest, owner = _guests.pop(next(iter(_guests)))
            oldest.close()
            del owner  # only now may the stream go
        _guests[key] = Queue.from_native(first.handle, default.device, context=default.context), first.owner
    queue = _guests[key][0]
    if not queue.open_channel().report.is_empty():  # the user may never wait for this queue
        queue.wait()
    return queue
