"""Calls Level Zero through its loader, and tells what a device has."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_uint32, c_void_p
from typing import Any

from ndrange.adapters.forking import ParentOnly
from ndrange.adapters.level_zero import api
from ndrange.adapters.symbols import bind
from ndrange.errors import DeviceError, OutOfMemoryError

LIBRARY = "libze_loader.so.1"
_OUT_OF_MEMORY = ("OUT_OF_HOST_MEMORY", "OUT_OF_DEVICE_MEMORY", "UNSUPPORTED_SIZE")
WAIT_NANOSECONDS = 20_000_000  # at a time, so that signals are heard


def check(status: int, name: str) -> None:
    if status:
        reason = api.ERRORS.get(status)
        if reason == "DEVICE_LOST":
            raise DeviceError(f"a kernel faulted or hung, or the GPU was reset: ZE_RESULT_ERROR_{reason} from {name}")
        error = OutOfMemoryError if reason in _OUT_OF_MEMORY else DeviceError
        raise error(f"{name} failed: {f'ZE_RESULT_ERROR_{reason}' if reason else f'status {status:#x}'}")


class Loader(ParentOnly):
    """Functions go by their names without `ze`, and are looked up at their first call: an older loader has fewer."""

    def __init__(self) -> None:
        super().__init__("Level Zero")
        self._functions: dict[str, Any] = {}
        try:
            self._library = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise DeviceError(f"the loader cannot be loaded ({error})") from None
        if self.function("Init")(api.INIT_FLAG_GPU_ONLY):
            raise DeviceError("the loader finds no driver with a GPU")

    def has(self, name: str) -> bool:
        return hasattr(self._library, f"ze{name}")

    def address(self, name: str) -> int:
        if not self.has(name):
            raise DeviceError(f"the loader is too old: it lacks ze{name}")
        return ctypes.cast(self._library[f"ze{name}"], c_void_p).value or 0

    def function(self, name: str) -> Any:
        self.require_parent()
        if name not in self._functions:
            self._functions[name] = bind(self.address(name), f"{api.FUNCTIONS[name]}:u")
        return self._functions[name]

    def call(self, name: str, *arguments: Any) -> None:
        check(self.function(name)(*arguments), f"ze{name}")

    def create(self, name: str, *arguments: Any) -> int:
        """Call a function whose last parameter receives a handle. Structures are passed by reference."""
        passed = (byref(each) if isinstance(each, ctypes.Structure) else each for each in arguments)
        self.call(name, *passed, byref(handle := c_void_p()))
        return handle.value or 0

    def release(self, name: str, *arguments: Any) -> None:
        """Give something back. What belongs to the parent process has nothing to take."""
        if not self.forked:
            self.function(name)(*arguments)

    def describe(self, name: str, handle: int, structure: str) -> Any:
        self.call(name, handle, byref(answer := api.new(structure)))
        return answer

    def list_of(self, name: str, make: Callable[[], Any], *subject: int) -> list[Any]:
        self.call(name, *subject, byref(count := c_uint32()), None)
        answers = (type(make()) * count.value)(*(make() for _ in range(count.value)))
        self.call(name, *subject, byref(count), answers)
        return list(answers)[: count.value]

    def is_done(self, name: str, handle: int, nanoseconds: int = 0) -> bool:
        """`name` is one of the `Synchronize` functions."""
        status = self.function(name)(handle, nanoseconds)
        check(0 if status == api.RESULT_NOT_READY else status, f"ze{name}")
        return not status


class Device:
    def __init__(self, loader: Loader, driver: int, handle: int) -> None:
        self.loader, self.driver, self.handle = loader, driver, handle
        self.general = loader.describe("DeviceGetProperties", handle, "device_properties")
        self.compute = loader.describe("DeviceGetComputeProperties", handle, "device_compute_properties")
        self.module = loader.describe("DeviceGetModuleProperties", handle, "device_module_properties")
        self.access = loader.describe("DeviceGetMemoryAccessProperties", handle, "device_memory_access_properties")
        self.name: str = self.general.name.decode(errors="replace")
        memories = loader.list_of("DeviceGetMemoryProperties", lambda: api.new("device_memory_properties"), handle)
        self.memory_bytes: int = sum(memory.totalSize for memory in memories)
        listed = loader.list_of("DriverGetExtensionProperties", api.Extension, driver)
        self.extensions = {extension.name.decode(errors="replace") for extension in listed}
        loader.call("DriverGetApiVersion", driver, byref(version := c_uint32()))
        self.is_immediate = version.value >= api.API_VERSION_1_7 and loader.has("CommandListHostSynchronize")
        self.counts_events = self.is_immediate and api.EVENT_POOL_COUNTER_BASED_EXP_NAME in self.extensions
        self.ordinal, self.cooperates = self._choose_engines()

    def _choose_engines(self) -> tuple[int, bool]:
        make = functools.partial(api.new, "command_queue_group_properties")
        groups = self.loader.list_of("DeviceGetCommandQueueGroupProperties", make, self.handle)
        choices = [
            (ordinal, bool(group.flags & api.COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS))
            for ordinal, group in enumerate(groups)
            if group.flags & api.COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
        ]
        if not choices or not self.module.spirvVersionSupported:
            raise DeviceError(f"{self.name} runs no SPIR-V kernels")
        return max(choices, key=lambda choice: choice[1])

    @functools.cached_property
    def context(self) -> int:
        """Made on first use, and kept for the life of the process."""
        made = self.loader.create("ContextCreate", self.driver, api.new("context_desc"))
        return int(vars(self).setdefault("context", made))
