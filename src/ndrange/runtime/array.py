"""`Array`: device memory with a shape, a dtype and strides."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ndrange.adapters.protocol import MemoryKind
from ndrange.runtime import dlpack
from ndrange.runtime.allocation import NOBODY, Allocation, Loan, Memory
from ndrange.runtime.channel import task
from ndrange.runtime.device import Device, backend_devices
from ndrange.runtime.layout import HostArray, Layout, address_of, view_memory
from ndrange.runtime.queue import Queue, default_queue
from ndrange.runtime.resource import Resource


class Array(Resource):
    """Memory on a device; see `empty`, `zeros`, `full` and `asarray`. Indexing gives views; it has no arithmetic."""

    __slots__ = ("__weakref__", "allocation", "layout", "queue")

    def __init__(self, layout: Layout, allocation: Allocation, queue: Queue) -> None:
        self.layout = layout
        self.allocation = allocation
        self.queue = queue

    @classmethod
    def from_native(
        cls,
        handle: int,
        shape: int | Iterable[int] | None = None,
        dtype: DTypeLike = np.uint8,
        *,
        strides: Iterable[int] | None = None,
        queue: Queue | None = None,
        kind: MemoryKind = "device",
        owned: bool = False,
    ) -> Array:
        """An array at an address. In an allocation of the queue's context it is a view, by default of the rest.

        Any other memory is taken on trust to be of that `kind`. If it is `owned`, the driver frees it with the result.
        """
        from ndrange.runtime.creation import wrap_address

        return wrap_address(handle, shape, dtype, strides, queue, kind, owned)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return self.layout.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout.dtype

    @property
    def ndim(self) -> int:
        return self.layout.ndim

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def itemsize(self) -> int:
        return self.layout.itemsize

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes

    @property
    def device(self) -> Device:
        return self.allocation.device

    @property
    def kind(self) -> MemoryKind:
        return self.allocation.kind

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        self.allocation.hold()
        return address_of(self.layout)

    native_handle = ptr

    def __len__(self) -> int:
        return len(self.layout)

    def __bool__(self) -> bool:
        """That of its one element, as in NumPy."""
        return bool(self.numpy())

    def __repr__(self) -> str:
        freed = ", freed" if self.allocation.memory is None else ""
        return f"<Array {self.shape} {self.dtype} on {self.device}{freed}>"

    def __reduce__(self) -> Any:
        """The copy has the same elements, on a device of the same back end if there is one."""
        return _restore, (self.numpy(), self.device.backend, self.kind)

    def _view(self, layout: Any) -> Array:
        self.allocation.hold()
        return Array(layout, self.allocation, self.queue)

    def __getitem__(self, index: Any) -> Array:
        """A view, by integers, slices, `...` and None, or by the name of a field."""
        if isinstance(index, str):
            return self._view(self.layout[index])
        parts = [_basic_index(part) for part in (index if isinstance(index, tuple) else (index,))]
        # With an ellipsis NumPy returns a view even of one element, and reads nothing.
        return self._view(self.layout[(*parts, ...) if ... not in parts else tuple(parts)])

    def __setitem__(self, index: Any, value: Any) -> None:
        """Copy an array of the view's shape into it, or fill it with a scalar."""
        target = self[index]
        if isinstance(value, list | np.ndarray) or (isinstance(value, tuple) and target.dtype.names is None):
            self.open_queue().copy(target, np.broadcast_to(np.asarray(value, target.dtype), target.shape))
        elif hasattr(value, "__dlpack__"):
            self.open_queue().copy(target, value)
        else:
            self.open_queue().fill(target, value)

    def reshape(self, *shape: Any) -> Array:
        if not self.layout.flags.c_contiguous:
            raise ValueError("only a contiguous array can be reshaped; copy it with `nd.asarray(x, copy=True)`")
        return self._view(self.layout.reshape(*shape))

    def transpose(self, *axes: Any) -> Array:
        return self._view(self.layout.transpose(*axes))

    @property
    def T(self) -> Array:
        return self.transpose()

    def view(self, dtype: DTypeLike) -> Array:
        """The same bytes as elements of another type."""
        return self._view(self.layout.view(np.dtype(dtype)))

    def open_queue(self) -> Queue:
        """The array's own queue, or another of its context if that one has been closed."""
        if self.queue.channel is None:
            self.allocation.hold()
            self.queue = self.allocation.context.default_queue(self.device)
        return self.queue

    def numpy(self) -> HostArray:
        """Wait for the queues that have used the array, and return a copy of it."""
        self.allocation.hold()
        self.allocation.wait()
        result = np.empty(self.shape, self.dtype)
        queue = self.open_queue()
        if task.channel is not None and queue.open_channel().is_held:  # which may be waiting for this very task
            queue = Queue(queue.device, context=queue.context)
        queue.copy(result, self)
        return result

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        """The memory itself, after a wait, where the host can reach it; else a copy."""
        if self.device.properties.shares_host_memory or self.kind != "device":
            self.allocation.wait()
            return np.array(self._export(), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"the host cannot read memory on {self.device} without a copy")
        return np.asarray(self.numpy(), dtype)

    def __buffer__(self, flags: int) -> memoryview:
        """Python 3.12's buffer protocol, where the host can reach the memory."""
        try:
            return np.asarray(self.__array__(copy=False)).data
        except ValueError as error:
            raise BufferError(str(error)) from None

    def _export(self) -> HostArray:
        """An ndarray that keeps the memory, even through `free`. The host may be unable to read it."""
        array = view_memory(self.ptr, self.shape, self.dtype, self.strides, self.allocation.lend())
        array.flags.writeable = self.layout.flags.writeable
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.DEVICE_TYPES.get(self.device.backend, dlpack.OTHER_DEVICE_TYPE), self.device.index

    def __dlpack__(self, *, stream: int | None = None, max_version: Any = None, **request: Any) -> Any:
        """Share the memory, after a wait: a fault must not go unseen by a library that cannot ask for it."""
        self.allocation.wait()
        device = self.__dlpack_device__()
        wanted = tuple(request.get("dl_device") or device)
        if wanted == device and not request.get("copy"):
            return dlpack.export(self._export().view(Layout), device, max_version)
        if wanted != (dlpack.DEVICE_TYPES["cpu"], 0) or request.get("copy") is False:
            raise BufferError(f"cannot export an array on {self.device} to DLPack device {wanted} as asked")
        return dlpack.export(self.numpy(), wanted, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.backend != "cuda":
            raise AttributeError(f"an array on {self.device} has no `__cuda_array_interface__`")
        return self.describe()

    def describe(self) -> dict[str, Any]:
        """The CUDA Array Interface, after a wait."""
        self.allocation.wait()
        self.allocation.lend()
        data = (self.ptr if self.size else 0, not self.layout.flags.writeable)
        return {**self.layout.__array_interface__, "data": data, "version": 3, "stream": None}

    def free(self) -> None:
        """Give the memory back, without waiting for the work on it. The array and its views can no longer be used."""
        allocation = self.allocation  # its work is done here, since a call would add a twentieth to the time
        if allocation.context.layers:
            for layer in allocation.context.layers:
                layer.freeing(allocation)
        memory, users = allocation.memory, allocation.users
        allocation.memory = None
        allocation.users = allocation.trusted_users = NOBODY
        for token in users.copy():
            if (channel := token()) is not None:
                lock = channel.lock  # held by a launch that another thread has begun
                try:  # `with` takes twice as long
                    lock.acquire()
                finally:
                    lock.release()
        if type(memory) is Memory and not memory.block.is_owned:
            allocation.finish_borrowing(users)

    def close(self) -> None:
        self.free()


class BorrowedView(Array):
    """One from `from_native` in memory of ours. Closing it leaves the memory to its owner."""

    __slots__ = ()

    def free(self) -> None:
        lent = self.allocation
        self.allocation = Allocation(lent.context, lent.device, lent.kind, Loan(None, None))
        self.allocation.memory = None


def _restore(elements: HostArray, backend: str, kind: MemoryKind) -> Array:
    from ndrange.runtime.creation import asarray

    queue, others = default_queue(), backend_devices(backend)
    if queue.device.backend != backend and not isinstance(others, str):
        queue = default_queue(others[0])
    return asarray(elements, queue=queue, kind=kind if kind in queue.device.properties.memory_kinds else None)


def _basic_index(part: Any) -> Any:
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, bool) or not isinstance(part, int | np.integer):
        raise TypeError(f"an Array takes integers, slices, `...` and None as indices, not a `{type(part).__name__}`")
    return operator.index(part)
