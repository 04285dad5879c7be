"""Device arrays with Numba's methods, and the host's arrays that a device can reach."""

from __future__ import annotations

import contextlib
import ctypes
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ndrange.adapters.protocol import MemoryKind
from ndrange.compat.cuda.streams import Stream, gpus, resolve_stream
from ndrange.compat.cuda.type_system import as_dtype
from ndrange.errors import UnsupportedError
from ndrange.runtime import creation, foreign
from ndrange.runtime.array import Array
from ndrange.runtime.layout import HostArray, address_of, make_layout, span_of


class MemoryPointer(NamedTuple):
    device_pointer: int
    size: int
    owner: Array


class DeviceNDArray(Array):
    """An `nd.Array` that indexes as Numba's do: one element comes to the host, and anything more is a view."""

    __slots__ = ("stream",)

    def __init__(self, array: Array, stream: Any = 0) -> None:
        super().__init__(array.layout, array.allocation, array.queue)
        self.stream = stream

    @property
    def _plain(self) -> Array:
        return Array(self.layout, self.allocation, self.queue)

    def _view(self, layout: Any) -> DeviceNDArray:
        return DeviceNDArray(super()._view(layout), self.stream)

    def _stream(self, stream: Any) -> Stream:
        chosen = resolve_stream(stream or self.stream)
        if chosen.context.nd is self.device:
            return chosen
        return next(device.context.default for device in gpus if device.nd is self.device)

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self.layout.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.layout.flags.f_contiguous

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.describe()["data"][0])

    @property
    def gpu_data(self) -> MemoryPointer:
        return MemoryPointer(self.describe()["data"][0], self.nbytes, self)

    def bind(self, stream: Any = 0) -> DeviceNDArray:
        """The same array, with `stream` for the operations that name none."""
        return DeviceNDArray(self, stream)

    def copy_to_host(self, ary: HostArray | None = None, stream: Any = 0) -> Any:
        """The copy has ended on return, whatever the stream."""
        target = np.empty_like(self.layout, subok=False) if ary is None else ary
        if not isinstance(target, np.ndarray):
            raise TypeError(f"expected a NumPy array, not a `{type(target).__name__}`")
        self._stream(stream).take_turn().copy(_conformed(np.asarray(target), self.shape), self._plain)
        return target

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """Fill this array from another of the same shape and dtype, on the host or a device."""
        queue = self._stream(stream).take_turn()
        source = as_device_memory(ary)
        source = foreign.adopt(source, queue) if foreign.is_foreign(source) else source
        source = source._plain if isinstance(source, DeviceNDArray) else source
        queue.copy(self._plain, _conformed(source if isinstance(source, Array) else np.asarray(source), self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        """Always a copy, so that a program means the same on every device."""
        if copy is False:
            raise ValueError("the host cannot read a device array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.describe()

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        view = Array.__getitem__(self, item)
        assert isinstance(view, DeviceNDArray)
        return view if view.ndim or view.dtype.names else view.copy_to_host(stream=stream)[()]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        target, queue = self._plain[key], self._stream(stream).take_turn()
        value = as_device_memory(value)
        if isinstance(value, Array) and value.shape == target.shape and value.dtype == target.dtype:
            queue.copy(target, Array(value.layout, value.allocation, value.queue))
        elif np.ndim(on_host := np.asarray(value).astype(target.dtype, copy=False)) == 0:
            queue.fill(target, on_host)
        else:
            queue.copy(target, np.broadcast_to(on_host, target.shape))

    __getitem__, __setitem__ = getitem, setitem

    def __buffer__(self, flags: int) -> memoryview:
        raise BufferError("the host cannot read a device array without a copy")

    def __iter__(self) -> Iterator[Any]:
        return iter(self.copy_to_host()) if self.ndim == 1 else map(self.getitem, range(len(self)))

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceNDArray:
        """Never a copy, so the array must be contiguous in that order."""
        if not self.flags.get(f"{order}_CONTIGUOUS"):
            raise NotImplementedError(f"operation requires copying: the array is not {order}-contiguous")
        return self._view(self.layout.reshape(*shape, order=order))

    def ravel(self, order: str = "C", stream: Any = 0) -> DeviceNDArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceNDArray:
        return self._view(self.layout.squeeze(axis))

    def view(self, dtype: Any) -> DeviceNDArray:
        return self._view(self.layout.view(as_dtype(dtype)))

    def transpose(self, *axes: Any) -> DeviceNDArray:
        """A contiguous copy, as in Numba."""
        layout = self.layout.transpose(*axes)
        if (layout.shape, layout.strides) == (self.shape, self.strides):
            return self
        result = device_array(layout.shape, self.dtype, stream=self._stream(0))
        result.copy_to_device(self._view(layout))
        return result

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each."""
        if self.ndim != 1:
            raise ValueError("only a 1-D array can be split")
        return (self._view(self.layout[start : start + section]) for start in range(0, self.size, section))

    def __reduce__(self) -> Any:
        return to_device, (self.copy_to_host(),)

    def __repr__(self) -> str:
        return super().__repr__().replace("Array", "DeviceNDArray", 1)


class MappedNDArray(np.ndarray[Any, np.dtype[Any]]):
    """A NumPy array in mapped or managed memory, which kernels use in place. Synchronize before reading it."""

    whole: Array | None = None

    def __array_finalize__(self, parent: Any) -> None:
        self.whole = getattr(parent, "whole", None)

    def on_device(self) -> DeviceNDArray | None:
        """None for a result of arithmetic or a copy, which has this class but lies elsewhere."""
        if self.whole is None or not self.size:
            return None
        (low, high), (start, end) = span_of(self), span_of(self.whole.layout)
        if not start <= low <= high <= end:
            return None
        layout = make_layout(address_of(self), self.shape, self.dtype, self.strides)
        layout.flags.writeable = self.flags.writeable
        return DeviceNDArray(Array(layout, self.whole.allocation, self.whole.queue))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if (array := self.on_device()) is None:
            raise AttributeError("the array is not in a device's memory")
        return array.__cuda_array_interface__

    def copy_to_host(self, ary: HostArray | None = None, stream: Any = 0) -> Any:
        return to_device(self).copy_to_host(ary, stream)


class ArgHint:
    """Says which way a NumPy argument is copied."""

    def __init__(self, value: Any) -> None:
        self.value = value


class In(ArgHint):
    """The kernel's writes do not come back."""


class Out(ArgHint):
    """The kernel's writes come back."""


class InOut(ArgHint):
    """The kernel's writes come back, as they do without a hint."""


def _conformed(array: Any, shape: tuple[int, ...]) -> Any:
    """Numba lets the two sides of a copy differ in axes of extent 1."""
    if array.shape == shape or [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
        return array
    layout: Any = array.layout if isinstance(array, Array) else array
    layout = np.expand_dims(layout.squeeze(), [axis for axis, size in enumerate(shape) if size == 1])
    return Array(layout, array.allocation, array.queue) if isinstance(array, Array) else layout


def as_device_memory(value: Any) -> Any:
    """The array of ours that `value` is another view of, or else `value`."""
    array = value.on_device() if isinstance(value, MappedNDArray) else None
    return value if array is None else array


def _allocate(shape: Any, dtype: Any, strides: Any, order: str, stream: Any, kind: MemoryKind) -> Array:
    extents, element = tuple(map(operator.index, np.atleast_1d(shape).tolist())), as_dtype(dtype)
    queue = resolve_stream(stream).queue
    if strides is not None:
        low, high = span_of(make_layout(0, extents, element, strides := tuple(np.atleast_1d(strides).tolist())))
        if min(strides, default=0) < 0:
            raise ValueError(f"strides cannot be negative: {strides}")
        block = creation.empty(high - low, np.uint8, queue=queue, kind=kind)
        return Array(make_layout(block.ptr, extents, element, strides), block.allocation, queue)
    if order not in ("C", "F"):
        raise ValueError(f"`order` must be 'C' or 'F', not {order!r}")
    if order == "F":
        return creation.empty(extents[::-1], element, queue=queue, kind=kind).T
    return creation.empty(extents, element, queue=queue, kind=kind)


def _like(ary: Any) -> tuple[Any, ...]:
    """The shape, dtype and strides of a dense array with the same order of axes."""
    shape, dtype = tuple(ary.shape), np.dtype(ary.dtype)
    layout = make_layout(0, shape, dtype, ary.strides)
    if layout.flags.forc:
        return shape, dtype, None, "C" if layout.flags.c_contiguous else "F"
    strides, step = [0] * len(shape), dtype.itemsize
    for axis in sorted(range(len(shape)), key=lambda axis: (abs(ary.strides[axis]) or 2**63, -axis)):
        strides[axis], step = step, step * shape[axis]
    return shape, dtype, strides, "C"


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> DeviceNDArray:
    """An uninitialised array on the current device."""
    return DeviceNDArray(_allocate(shape, dtype, strides, order, stream, "device"), stream)


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C") -> HostArray:
    """An uninitialised NumPy array in page-locked memory, which copies faster."""
    return np.asarray(_allocate(shape, dtype, strides, order, 0, "host"))


def _mapped(array: Array) -> MappedNDArray:
    result = np.asarray(array).view(MappedNDArray)
    result.whole = array
    return result


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    """An uninitialised NumPy array in the host's memory, which kernels use in place."""
    return _mapped(_allocate(shape, dtype, strides, order, stream, "host"))


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> MappedNDArray:
    """An uninitialised NumPy array whose pages move to whichever side uses them."""
    return _mapped(_allocate(shape, dtype, strides, order, stream, "shared"))


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    return device_array(*_like(ary), stream=stream)  # type: ignore[misc]


def pinned_array_like(ary: Any) -> HostArray:
    return pinned_array(*_like(ary))


def mapped_array_like(ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False) -> MappedNDArray:
    return mapped_array(*_like(ary), stream=stream)  # type: ignore[misc]


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None) -> DeviceNDArray:
    """A copy of the host's data on the device. An array that is there already is returned as a view."""
    if to is None:
        if is_cuda_array(obj) or isinstance(obj, Array):
            return as_cuda_array(obj)
        obj = np.asarray(obj)
        to = device_array_like(obj, stream)
    if copy:
        to.copy_to_device(obj, stream)
    return to


def auto_device(obj: Any, stream: Any = 0, copy: bool = True) -> tuple[DeviceNDArray, bool]:
    """`to_device`, and whether that made a new array."""
    return to_device(obj, stream, copy), not (is_cuda_array(obj) or isinstance(obj, Array))


def is_cuda_ndarray(obj: Any) -> bool:
    return isinstance(obj, DeviceNDArray)


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, DeviceNDArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of another library's device array. Work on it is ordered with that library's stream."""
    if not (is_cuda_array(obj) or isinstance(obj, Array)):
        raise TypeError(f"a `{type(obj).__name__}` does not have the CUDA Array Interface")
    array = as_device_memory(obj)
    array = array if isinstance(array, Array) else creation.asarray(array, copy=False)
    return array if isinstance(array, DeviceNDArray) else DeviceNDArray(array)


class _Described:
    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__cuda_array_interface__, self.owner = interface, owner


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceNDArray:
    return as_cuda_array(_Described(desc, owner))


@contextlib.contextmanager
def pinned(*arylist: HostArray) -> Iterator[None]:
    """Accepted for Numba's sake: copies of these arrays work as they do outside it."""
    yield


@contextlib.contextmanager
def mapped(*arylist: HostArray, stream: Any = 0) -> Iterator[DeviceNDArray | Sequence[DeviceNDArray]]:
    """Device arrays over the memory of NumPy arrays, where the device can reach that."""
    queue = resolve_stream(stream).queue
    if not queue.device.properties.shares_host_memory:
        raise UnsupportedError(f"{queue.device} cannot map existing memory; allocate it with `cuda.mapped_array`")
    arrays = [DeviceNDArray(creation.asarray(array, queue=queue, copy=False), stream) for array in arylist]
    try:
        yield arrays[0] if len(arrays) == 1 else arrays
    finally:
        queue.wait()
