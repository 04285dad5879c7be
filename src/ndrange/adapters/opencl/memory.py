"""Three ways to give a device memory that has addresses: Intel's USM, SVM, and plain buffers."""

from __future__ import annotations

import bisect
import ctypes
import mmap
import struct
import threading
from ctypes import byref, c_uint32

import numpy as np

from ndrange.adapters.jit import Records
from ndrange.adapters.opencl import api
from ndrange.adapters.opencl.device import Device
from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT, MemoryKind
from ndrange.compiler.artifacts import Call
from ndrange.errors import OutOfMemoryError

# What native launches read. `epoch` changes when an address changes its meaning; `listed` holds `count` addresses.
ALLOCATIONS = np.dtype([("epoch", "i8"), ("listed", "i8"), ("count", "i8")])
NO_EVENTS = (0, None, None)


class Memory:
    kinds: tuple[MemoryKind, ...] = ("device",)
    pointer_setter = ""  # the function that sets a kernel's argument to an address

    def __init__(self, device: Device) -> None:
        self.device, self.platform = device, device.platform
        self.allocations = Records(ALLOCATIONS, epoch=1)
        self._largest = device.number(api.DEVICE_MAX_MEM_ALLOC_SIZE)
        self._lock = threading.RLock()

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        if nbytes > self._largest:
            raise OutOfMemoryError(f"the driver allocates at most {self._largest:,} bytes at once")
        if not (address := self._allocate(nbytes, kind)):
            raise OutOfMemoryError("the driver has no memory left")
        return address

    def free(self, address: int) -> None:
        if not self.platform.forked:
            with self._lock:
                self._free(address)
                self.allocations.fields["epoch"] += 1

    def allow_indirect_access(self, kernel: int) -> None:
        """Let a kernel follow stored pointers, unless each launch must see to that."""

    def translate(self, call: Call, block: bytearray) -> bytearray:
        """The block as the kernel takes it."""
        return block

    def copy(self, queue: int, target: int, source: int, nbytes: int) -> None:
        raise NotImplementedError

    def fill(self, queue: int, target: int, pattern: bytes, nbytes: int) -> None:
        raise NotImplementedError

    def _allocate(self, nbytes: int, kind: MemoryKind) -> int:
        raise NotImplementedError

    def _free(self, address: int) -> None:
        raise NotImplementedError


class Usm(Memory):
    pointer_setter = "clSetKernelArgMemPointerINTEL"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.kinds = ("device", "host", "shared") if "shared_usm" in device.features else ("device", "host")

    def allow_indirect_access(self, kernel: int) -> None:
        """The flags alone cover all allocations. Intel's runtime wants them anyway, and PoCL 7.1 overruns a list."""
        for kind in self.kinds:
            flag = getattr(api, f"KERNEL_EXEC_INFO_INDIRECT_{kind.upper()}_ACCESS_INTEL")
            self.platform.call("clSetKernelExecInfo", kernel, flag, 4, byref(c_uint32(1)))

    def copy(self, queue: int, target: int, source: int, nbytes: int) -> None:
        self.platform.call("clEnqueueMemcpyINTEL", queue, False, target, source, nbytes, *NO_EVENTS)

    def fill(self, queue: int, target: int, pattern: bytes, nbytes: int) -> None:
        self.platform.call("clEnqueueMemFillINTEL", queue, target, pattern, len(pattern), nbytes, *NO_EVENTS)

    def _allocate(self, nbytes: int, kind: MemoryKind) -> int:
        owner = [self.device.context, *[self.device.handle] * (kind != "host")]
        return self.platform.create(f"cl{kind.title()}MemAllocINTEL", *owner, None, nbytes, ALLOCATION_ALIGNMENT)

    def _free(self, address: int) -> None:
        self.platform.release("clMemFreeINTEL", self.device.context, address)


class Svm(Memory):
    """A kernel that follows stored pointers must be given a list of all allocations."""

    pointer_setter = "clSetKernelArgSVMPointer"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.kinds = ("device", "host", "shared") if "fine_svm" in device.features else ("device",)
        self._listed, self._places = np.zeros(0, np.uint64), dict[int, int]()

    def copy(self, queue: int, target: int, source: int, nbytes: int) -> None:
        self.platform.call("clEnqueueSVMMemcpy", queue, False, target, source, nbytes, *NO_EVENTS)

    def fill(self, queue: int, target: int, pattern: bytes, nbytes: int) -> None:
        self.platform.call("clEnqueueSVMMemFill", queue, target, pattern, len(pattern), nbytes, *NO_EVENTS)

    def _allocate(self, nbytes: int, kind: MemoryKind) -> int:
        flags = api.MEM_SVM_FINE_GRAIN_BUFFER | api.MEM_SVM_ATOMICS * ("svm_atomics" in self.device.features)
        flags = api.MEM_READ_WRITE | flags * (kind != "device")
        address = self.platform.function("clSVMAlloc")(self.device.context, flags, nbytes, ALLOCATION_ALIGNMENT)
        if address:
            self._list(address)
        return int(address or 0)

    def _list(self, address: int) -> None:
        """Another thread may launch between any two steps, so each leaves a list of live allocations."""
        fields = self.allocations.fields
        with self._lock:
            if len(self._places) == len(self._listed):
                longer = np.resize(self._listed, 2 * len(self._listed) + 64)
                fields["listed"], self._listed = longer.ctypes.data, longer
            self._listed[self._places.setdefault(address, len(self._places))] = address
            fields["count"] = len(self._places)
            fields["epoch"] += 1

    def _free(self, address: int) -> None:
        if (place := self._places.pop(address, None)) is not None:
            if place < len(self._places):
                self._listed[place] = last = int(self._listed[len(self._places)])
                self._places[last] = place
            self.allocations.update(count=len(self._places), epoch=self.allocations.fields["epoch"] + 1)
        self.platform.release("clSVMFree", self.device.context, address)


class Buffers(Memory):
    """Each buffer stands for a range of addresses that nothing else in the process can have. A kernel is given the
    buffer and an offset, so it cannot follow a stored pointer.
    """

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._starts: list[int] = []
        self._buffers: dict[int, tuple[int, mmap.mmap]] = {}

    def translate(self, call: Call, block: bytearray) -> bytearray:
        block = block.ljust(max((offset + size for offset, size, _ in call.arguments), default=0), b"\0")
        for position, (offset, _, is_pointer) in enumerate(call.arguments):
            if is_pointer:
                buffer, within = self._find(struct.unpack_from("<Q", block, offset)[0])
                struct.pack_into("<Q", block, offset, buffer)
                struct.pack_into("<Q", block, call.arguments[position + 1][0], within)
        return block

    def copy(self, queue: int, target: int, source: int, nbytes: int) -> None:
        (into, at), (out_of, start) = self._find(target), self._find(source)
        if into and out_of:
            self.platform.call("clEnqueueCopyBuffer", queue, out_of, into, start, at, nbytes, *NO_EVENTS)
        elif into:
            self.platform.call("clEnqueueWriteBuffer", queue, into, False, at, nbytes, source, *NO_EVENTS)
        elif out_of:
            self.platform.call("clEnqueueReadBuffer", queue, out_of, False, start, nbytes, target, *NO_EVENTS)
        else:
            self.platform.call("clFinish", queue)
            ctypes.memmove(target, source, nbytes)

    def fill(self, queue: int, target: int, pattern: bytes, nbytes: int) -> None:
        buffer, start = self._find(target)
        self.platform.call("clEnqueueFillBuffer", queue, buffer, pattern, len(pattern), start, nbytes, *NO_EVENTS)

    def _find(self, address: int) -> tuple[int, int]:
        """The buffer and the offset in it; zeros for other memory."""
        with self._lock:
            if place := bisect.bisect_right(self._starts, address):
                buffer, reserved = self._buffers[start := self._starts[place - 1]]
                if address < start + len(reserved):
                    return buffer, address - start
        return 0, 0

    def _allocate(self, nbytes: int, kind: MemoryKind) -> int:
        buffer = self.platform.create("clCreateBuffer", self.device.context, api.MEM_READ_WRITE, nbytes, None)
        reserved = mmap.mmap(-1, nbytes + 1, mmap.MAP_PRIVATE, mmap.PROT_READ)  # never touched, so it costs nothing
        address: int = np.frombuffer(reserved, np.uint8).ctypes.data
        with self._lock:
            self._buffers[address] = buffer, reserved
            bisect.insort(self._starts, address)
        return address

    def _free(self, address: int) -> None:
        self._starts.remove(address)
        self.platform.release("clReleaseMemObject", self._buffers.pop(address)[0])


def memory_of(device: Device) -> Memory:
    return (Usm if "usm" in device.features else Svm if "svm" in device.features else Buffers)(device)
