"""Calls a GPU driver by our own names for its functions, and turns its statuses into exceptions."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Mapping
from ctypes import c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_ulonglong, c_ushort, c_void_p
from dataclasses import dataclass
from typing import Any

from ndrange.adapters.forking import ParentOnly
from ndrange.adapters.protocol import Advice
from ndrange.compiler.artifacts import Target
from ndrange.errors import DeviceError, OutOfMemoryError

_LAUNCH = (c_void_p, *[c_uint] * 7, c_void_p, c_void_p)

OPTIONAL = ("parameter_info",)  # which older drivers lack

# Handles, device addresses and results are all passed as `void *`.
PARAMETERS: dict[str, tuple[Any, ...]] = {
    "initialize": (c_uint,),
    "error_name": (c_int, c_void_p),
    "error_text": (c_int, c_void_p),
    "device_count": (c_void_p,),
    "device": (c_void_p, c_int),
    "device_name": (c_char_p, c_int, c_int),
    "device_memory": (c_void_p, c_int),
    "device_attribute": (c_void_p, c_int, c_int),
    "device_properties": (c_void_p, c_int),
    "retain_context": (c_void_p, c_int),
    "release_context": (c_int,),
    "driver_version": (c_void_p,),
    "memory_info": (c_void_p, c_void_p),
    "get_limit": (c_void_p, c_int),
    "set_limit": (c_int, c_size_t),
    "current_context": (c_void_p,),
    "set_context": (c_void_p,),
    "allocate_device": (c_void_p, c_size_t),
    "allocate_host": (c_void_p, c_size_t, c_uint),
    "allocate_shared": (c_void_p, c_size_t, c_uint),
    "free": (c_void_p,),
    "free_host": (c_void_p,),
    "register_host": (c_void_p, c_size_t, c_uint),
    "unregister_host": (c_void_p,),
    "pointer_attribute": (c_void_p, c_int, c_void_p),
    "copy": (c_void_p, c_void_p, c_size_t, c_void_p),
    "copy_rows": (c_void_p, c_void_p),
    "prefetch": (c_void_p, c_size_t, c_int, c_void_p),
    "advise": (c_void_p, c_size_t, c_int, c_int),
    "fill_1": (c_void_p, c_ubyte, c_size_t, c_void_p),
    "fill_2": (c_void_p, c_ushort, c_size_t, c_void_p),
    "fill_4": (c_void_p, c_uint, c_size_t, c_void_p),
    "create_stream": (c_void_p, c_uint),
    "query_stream": (c_void_p,),
    "wait_for_event": (c_void_p, c_void_p, c_uint),
    "destroy_stream": (c_void_p,),
    "create_event": (c_void_p, c_uint),
    "record_event": (c_void_p, c_void_p),
    "query_event": (c_void_p,),
    "elapsed_time": (c_void_p, c_void_p, c_void_p),
    "destroy_event": (c_void_p,),
    "begin_capture": (c_void_p, c_int),
    "end_capture": (c_void_p, c_void_p),
    "instantiate_graph": (c_void_p, c_void_p, c_ulonglong),
    "destroy_graph": (c_void_p,),
    "launch_graph": (c_void_p, c_void_p),
    "destroy_executable": (c_void_p,),
    "load_module": (c_void_p, c_char_p, c_uint, c_void_p, c_void_p),
    "unload_module": (c_void_p,),
    "get_function": (c_void_p, c_void_p, c_char_p),
    "function_attribute": (c_void_p, c_int, c_void_p),
    "parameter_info": (c_void_p, c_size_t, c_void_p, c_void_p),
    "set_function_attribute": (c_void_p, c_int, c_int),
    "occupancy": (c_void_p, c_void_p, c_int, c_size_t),
    "launch": (*_LAUNCH, c_void_p),
    "launch_cooperative": _LAUNCH,
}


@dataclass(frozen=True, slots=True)
class Api:
    """One vendor's library, its `symbols` for the keys of `PARAMETERS`, and its `constants`."""

    backend: str
    library: str
    symbols: Mapping[str, str]
    constants: Mapping[str, int]
    faults: frozenset[int]  # the statuses with which a kernel's fault ends the context
    target: Callable[[Driver, int], Target]  # of a device
    vendor: str
    advice: Mapping[Advice, tuple[int, bool]]  # the driver's number, and whether it is aimed at the host


class Driver(ParentOnly):
    def __init__(self, api: Api) -> None:
        super().__init__(api.backend)
        self.api = api
        self.constants = api.constants
        try:
            library = ctypes.CDLL(api.library)
            lacking = {name for name in OPTIONAL if not hasattr(library, api.symbols.get(name, name))}
            found = {name: library[symbol] for name, symbol in api.symbols.items() if name not in lacking}
        except OSError as error:
            raise DeviceError(f"the driver cannot be loaded ({error})") from None
        except AttributeError as error:
            raise DeviceError(f"the driver is too old ({error})") from None
        self.functions: dict[str, Any] = found
        for name, function in found.items():
            function.argtypes = PARAMETERS[name]
        self.call("initialize", 0)

    def address(self, name: str) -> int:
        return ctypes.cast(self.functions[name], c_void_p).value or 0

    def call(self, name: str, *arguments: Any) -> None:
        self.require_parent()
        self.check(self.functions[name](*arguments), name)

    def get(self, name: str, result_type: Any, *arguments: Any) -> Any:
        """Call a function whose first parameter receives its result."""
        result = result_type()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def check(self, status: int, name: str) -> None:
        if not status:
            return
        reason = f"{self._describe('error_text', status)} ({self._describe('error_name', status)})"
        if status in self.api.faults:
            raise DeviceError(f"a kernel faulted on the GPU: {reason}; this process cannot use the device again")
        error = OutOfMemoryError if status == self.constants["out_of_memory"] else DeviceError
        raise error(f"{self.api.symbols[name]} failed: {reason}")

    def _describe(self, name: str, status: int) -> str:
        text = c_char_p()
        self.functions[name](status, ctypes.byref(text))
        return text.value.decode(errors="replace") if text.value else f"status {status}"


class DeviceContext:
    """A device's primary context, which PyTorch and CuPy use too. A thread that has a current context keeps it."""

    def __init__(self, driver: Driver, device: int) -> None:
        self.driver = driver
        self.handle: int = driver.get("retain_context", c_void_p, device)
        self.retired_modules: list[tuple[int, bytes]] = []  # each with the code that it was loaded from

    def status(self, name: str, *arguments: Any) -> int:
        functions, current = self.driver.functions, self.driver.get("current_context", c_void_p)
        if current == self.handle:
            return int(functions[name](*arguments))
        self.driver.call("set_context", self.handle)
        try:
            return int(functions[name](*arguments))
        finally:
            if current:
                functions["set_context"](current)

    def call(self, name: str, *arguments: Any) -> None:
        self.driver.check(self.status(name, *arguments), name)

    def get(self, name: str, result_type: Any, *arguments: Any) -> Any:
        result = result_type()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def release(self, name: str, handle: int) -> None:
        """Give something back. A context that was lost, or belongs to the parent process, has nothing to take."""
        if not self.driver.forked:
            self.status(name, handle)

    def unload_retired(self) -> None:
        """Unloading waits for the whole device, which a finalizer must not. So it goes with a load, which may too."""
        with contextlib.suppress(IndexError):
            while True:
                module, _code = self.retired_modules.pop()
                self.release("unload_module", module)
