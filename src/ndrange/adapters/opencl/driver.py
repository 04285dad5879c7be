"""Finds the installed OpenCL drivers and calls them. It needs no loader, and can say why a driver is missing."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from ctypes import byref, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from ndrange.adapters.forking import ParentOnly
from ndrange.adapters.opencl import api, quirks
from ndrange.adapters.symbols import bind
from ndrange.errors import DeviceError, OutOfMemoryError

_OUT_OF_MEMORY = ("MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_HOST_MEMORY", "INVALID_BUFFER_SIZE")


def installed_libraries() -> list[str]:
    """What the `.icd` files name: those in `OCL_ICD_VENDORS`, else the system's and this Python environment's."""
    chosen = os.environ.get("OCL_ICD_VENDORS")
    places = [Path(chosen)] if chosen else [Path(root, "etc/OpenCL/vendors") for root in ("/", sys.prefix)]
    libraries = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    for place in places:
        for file in [place] if place.is_file() else sorted(place.glob("*.icd")):
            try:
                name = file.read_text("utf-8-sig", "replace").strip()
            except OSError:
                continue
            # Intel's wheel names the folder that it was built in.
            nearby = Path(sys.prefix, "lib", os.path.basename(name))
            libraries.append(str(nearby) if not os.path.exists(name) and os.path.isfile(nearby) else name)
    return list(dict.fromkeys(filter(None, libraries)))


def load_platforms(library: str) -> list[Platform]:
    try:
        find = ctypes.CDLL(library).clGetExtensionFunctionAddress
    except (OSError, ValueError) as error:
        raise DeviceError(f"it cannot be loaded ({error})") from None
    except AttributeError:
        raise DeviceError("it is not an OpenCL driver") from None
    find.restype, count = c_void_p, c_uint32()
    if not (address := find(b"clIcdGetPlatformIDsKHR")):
        raise DeviceError("it is not an installable client driver")
    list_platforms = bind(address, "upp:i")
    if list_platforms(0, None, byref(count)) or not count.value:
        raise DeviceError("it finds no hardware")
    list_platforms(count, handles := (c_void_p * count.value)(), None)
    return [Platform(handle or 0) for handle in handles]


class Platform(ParentOnly):
    """Functions go by OpenCL's names, and are looked up at their first call: an older table is shorter."""

    def __init__(self, handle: int) -> None:
        super().__init__("OpenCL")
        self.handle = handle
        self._functions: dict[str, Any] = {}
        self._table = ctypes.cast(handle, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
        self.name = self.text("clGetPlatformInfo", handle, api.PLATFORM_NAME)

    def address(self, name: str) -> int:
        if name in api.CORE:
            address = self._table[api.CORE[name][0]]
        else:
            address = self.function("clGetExtensionFunctionAddressForPlatform")(self.handle, name.encode())
        if not address:
            raise DeviceError(f"the OpenCL driver lacks {name}")
        return int(address)

    def function(self, name: str) -> Any:
        self.require_parent()
        if name not in self._functions:
            letters = api.CORE[name][1] if name in api.CORE else api.EXTENSIONS[name]
            self._functions[name] = bind(self.address(name), letters)
        return self._functions[name]

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.function(name)(*arguments):
            check(status, name)

    def create(self, name: str, *arguments: Any) -> int:
        """Call a function whose last parameter receives its status."""
        status = c_int32()
        handle = self.function(name)(*arguments, byref(status))
        check(status.value, name)
        return int(handle or 0)

    def release(self, name: str, *arguments: Any) -> None:
        """Give something back. What belongs to the parent process has nothing to take."""
        if not self.forked:
            self.function(name)(*arguments)

    def query(self, name: str, *subject: int) -> bytes:
        size = c_size_t()
        self.call(name, *subject, 0, None, byref(size))
        self.call(name, *subject, size, answer := ctypes.create_string_buffer(size.value), None)
        return answer.raw

    def text(self, name: str, *subject: int) -> str:
        return self.query(name, *subject).partition(b"\0")[0].decode(errors="replace").strip()

    def number(self, name: str, *subject: int) -> int:
        return int.from_bytes(self.query(name, *subject), sys.byteorder)

    def sizes(self, name: str, *subject: int) -> list[int]:
        return [size for (size,) in struct.iter_unpack("N", self.query(name, *subject))]

    def devices(self) -> list[int]:
        types, count = api.DEVICE_TYPE_CPU | api.DEVICE_TYPE_GPU | api.DEVICE_TYPE_ACCELERATOR, c_uint32()
        if self.function("clGetDeviceIDs")(self.handle, types, 0, None, byref(count)) or not count.value:
            return []
        self.call("clGetDeviceIDs", self.handle, types, count, handles := (c_void_p * count.value)(), None)
        return list(handles)


def check(status: int, name: str) -> None:
    if status == quirks.FAULT_STATUS:
        raise DeviceError(f"a kernel faulted on the GPU (status {status}); this process cannot use the device again")
    if status:
        reason = api.ERRORS.get(status)
        error = OutOfMemoryError if reason in _OUT_OF_MEMORY else DeviceError
        raise error(f"{name} failed: {f'CL_{reason}' if reason else f'status {status}'}")
