"""LLVM 22's liboffload. The names and numbers are those of `OffloadAPI.h`, which changes with each release."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, Structure, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

from ndrange.adapters.forking import ParentOnly
from ndrange.errors import DeviceError, OutOfMemoryError

NAME = "libLLVMOffload.so.22.1"

PARAMETERS: dict[str, tuple[Any, ...]] = {
    "olInit": (),
    "olIterateDevices": (c_void_p, c_void_p),
    **dict.fromkeys(
        ("olGetPlatformInfo", "olGetDeviceInfo", "olGetMemInfo", "olGetQueueInfo", "olGetEventInfo"),
        (c_void_p, c_int, c_size_t, c_void_p),
    ),
    "olGetDeviceInfoSize": (c_void_p, c_int, c_void_p),
    "olMemAlloc": (c_void_p, c_int, c_size_t, c_void_p),
    "olMemFree": (c_void_p,),
    "olMemcpy": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
    "olMemFill": (c_void_p, c_void_p, c_size_t, c_void_p, c_size_t),
    "olCreateQueue": (c_void_p, c_void_p),
    "olDestroyQueue": (c_void_p,),
    "olCreateEvent": (c_void_p, c_void_p),
    "olWaitEvents": (c_void_p, c_void_p, c_size_t),
    "olDestroyEvent": (c_void_p,),
    "olCreateProgram": (c_void_p, c_void_p, c_size_t, c_void_p),
    "olDestroyProgram": (c_void_p,),
    "olGetSymbol": (c_void_p, c_char_p, c_int, c_void_p),
    "olLaunchKernel": (c_void_p, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "olLaunchHostFunction": (c_void_p, c_void_p, c_void_p),
}

CONSTANTS = {
    "OL_ALLOC_TYPE_HOST": 0,
    "OL_ALLOC_TYPE_DEVICE": 1,
    "OL_ALLOC_TYPE_MANAGED": 2,
    "OL_DEVICE_INFO_PLATFORM": 1,
    "OL_DEVICE_INFO_NAME": 2,
    "OL_DEVICE_INFO_PRODUCT_NAME": 3,
    "OL_DEVICE_INFO_VENDOR": 5,
    "OL_DEVICE_INFO_DRIVER_VERSION": 6,
    "OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE": 7,
    "OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION": 8,
    "OL_DEVICE_INFO_NUM_COMPUTE_UNITS": 12,
    "OL_DEVICE_INFO_GLOBAL_MEM_SIZE": 17,
    "OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE": 18,
    "OL_ERRC_OUT_OF_RESOURCES": 7,
    "OL_EVENT_INFO_IS_COMPLETE": 1,
    "OL_MEM_INFO_DEVICE": 0,
    "OL_PLATFORM_BACKEND_CUDA": 1,
    "OL_PLATFORM_BACKEND_AMDGPU": 2,
    "OL_PLATFORM_BACKEND_HOST": 4,
    "OL_PLATFORM_INFO_BACKEND": 3,
    "OL_QUEUE_INFO_EMPTY": 1,
    "OL_SYMBOL_KIND_KERNEL": 0,
}

Dimensions = c_uint32 * 3


class LaunchSize(Structure):
    _fields_ = (
        ("Dimensions", c_size_t),
        ("NumGroups", Dimensions),
        ("GroupSize", Dimensions),
        ("DynSharedMemory", c_size_t),
    )


class Failure(Structure):
    _fields_ = (("Code", c_int), ("Details", c_char_p))


class Library(ParentOnly):
    """Each function returns a pointer to a `Failure`, or null."""

    def __init__(self) -> None:
        super().__init__("offload")
        try:
            library = ctypes.CDLL(NAME)
            self.functions = {name: library[name] for name in PARAMETERS}
        except (OSError, AttributeError) as error:
            raise DeviceError(f"LLVM 22's liboffload cannot be loaded ({error})") from None
        for name, function in self.functions.items():
            function.argtypes, function.restype = PARAMETERS[name], POINTER(Failure)
        self.call("olInit")

    def call(self, name: str, *arguments: Any) -> None:
        self.require_parent()
        if failure := self.functions[name](*arguments):
            details = (failure[0].Details or b"").decode(errors="replace")
            # The CUDA plug-in has one code for all of its driver's errors.
            is_full = failure[0].Code == CONSTANTS["OL_ERRC_OUT_OF_RESOURCES"] or "out of memory" in details
            raise (OutOfMemoryError if is_full else DeviceError)(f"{name} failed: {details}")

    def create(self, name: str, *arguments: Any) -> int:
        """Call a function whose last parameter receives a handle or an address."""
        self.call(name, *arguments, byref(result := c_void_p()))
        return result.value or 0

    def release(self, name: str, handle: int) -> None:
        """Give something back. A device that was lost, or belongs to the parent process, has nothing to take."""
        if not self.forked:
            self.functions[name](handle)

    def query(self, name: str, handle: int, question: str, type: Any) -> Any:
        self.call(name, handle, CONSTANTS[question], ctypes.sizeof(type), byref(answer := type()))
        return tuple(answer) if type is Dimensions else answer.value

    def devices(self) -> list[int]:
        found: list[int] = []

        def note(device: int, _: int) -> bool:
            found.append(device)
            return True

        self.call("olIterateDevices", ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)(note), None)
        return found

    def device_info(self, device: int, question: str, type: Any) -> Any:
        return self.query("olGetDeviceInfo", device, f"OL_DEVICE_INFO_{question}", type)

    def device_text(self, device: int, question: str) -> str:
        self.call("olGetDeviceInfoSize", device, CONSTANTS[f"OL_DEVICE_INFO_{question}"], byref(size := c_size_t()))
        return str(self.device_info(device, question, ctypes.c_char * size.value).decode(errors="replace"))

    def backend_of(self, device: int) -> int:
        platform = self.device_info(device, "PLATFORM", c_void_p)
        return int(self.query("olGetPlatformInfo", platform, "OL_PLATFORM_INFO_BACKEND", c_int))

    def owner_of(self, address: int) -> int | None:
        """The device that allocated the memory; None for the process's own."""
        owner, question = c_void_p(), CONSTANTS["OL_MEM_INFO_DEVICE"]
        self.functions["olGetMemInfo"](address, question, ctypes.sizeof(owner), byref(owner))
        return owner.value
