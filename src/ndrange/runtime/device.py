"""Devices, found by name with only their own driver loaded, and the contexts that own memory on them."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ndrange import adapters
from ndrange.adapters.protocol import Adapter
from ndrange.errors import DeviceError
from ndrange.runtime import selector
from ndrange.runtime.resource import Resource


class Device(Resource):
    """A processor that runs kernels. There is one object per device; `properties` has its limits."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.properties = adapter.properties
        self.backend, self.index, self.kind = self.properties.backend, self.properties.index, self.properties.kind
        self.name = "cpu" if self.backend == "cpu" else f"{self.backend}:{self.index}"
        self._default_context = Context([self])

    @property
    def default_context(self) -> Context:
        if self._default_context.closed:
            self._default_context = Context([self])
        return self._default_context

    @property
    def native_handle(self) -> int:
        return self.adapter.handle

    def close(self) -> None:
        """A device lasts as long as the process, so this does nothing."""

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Device {self.name}: {self.properties.model}>"


class Context(Resource):
    """Owns memory on its devices. An array can be used only by the queues of its own context."""

    __slots__ = ("__weakref__", "closed", "devices")

    def __init__(self, devices: Device | str | Iterable[Device | str] | None = None) -> None:
        listed = [devices] if devices is None or isinstance(devices, Device | str) else devices
        self.devices = tuple(dict.fromkeys(map(find_device, listed)))
        if not self.devices:
            raise ValueError("a context needs at least one device")
        self.closed = False

    def close(self) -> None:
        """Refuse further use of its queues and arrays."""
        self.closed = True

    def __repr__(self) -> str:
        return f"<Context on {', '.join(device.name for device in self.devices)}>"


_found: dict[str, list[Device] | str] = {}  # by back end: its devices, or why it has none


def _discover(backend: str) -> list[Device] | str:
    if backend not in adapters.BACKENDS:
        return "this version of ndrange has no adapter for it"
    if backend not in _found:
        try:
            _found.setdefault(backend, list(map(Device, adapters.discover(backend))) or "the driver lists no device")
        except DeviceError as error:
            _found.setdefault(backend, str(error))
    return _found[backend]


def backend_devices(backend: str) -> list[Device] | str:
    """The selected devices of a back end, or why there are none."""
    chosen, excluded = selector.Selector(), f"{selector.VARIABLE} leaves it out"
    found = _discover(backend) if chosen.admits(backend) else excluded
    if isinstance(found, str):
        return found
    return [device for device in found if chosen.rank(device.properties) is not None] or excluded


def devices() -> list[Device]:
    """Every usable device that `ONEAPI_DEVICE_SELECTOR` selects, in its order."""
    chosen = selector.Selector()
    lists = [found for found in map(backend_devices, adapters.BACKENDS) if not isinstance(found, str)]
    return sorted((device for found in lists for device in found), key=lambda each: chosen.rank(each.properties) or 0)


def missing_backends() -> dict[str, str]:
    """Why each back end without a device has none."""
    reasons = {backend: backend_devices(backend) for backend in selector.KNOWN_BACKENDS}
    return {backend: reason for backend, reason in reasons.items() if isinstance(reason, str)}


def default_device() -> Device:
    """`NDRANGE_DEVICE`, else the first GPU, else the CPU."""
    if name := os.environ.get("NDRANGE_DEVICE"):
        return find_device(name)
    found = devices()
    if not found:
        raise DeviceError(f"{selector.VARIABLE} selects no device")
    return next((device for device in found if device.kind == "gpu"), found[0])


def find_device(device: Device | str | None) -> Device:
    """The device for a name such as `cpu`, `cuda`, `cuda:1` or `cuda:h100`; the default one for None."""
    if isinstance(device, Device):
        return device
    if device is None:
        return default_device()
    if not isinstance(device, str):
        raise TypeError(f"expected a Device or its name, not a `{type(device).__name__}`")
    backend, _, choice = device.strip().lower().partition(":")
    if backend not in selector.KNOWN_BACKENDS:
        raise ValueError(f"unknown device {device!r}; a name starts with one of {', '.join(selector.KNOWN_BACKENDS)}")
    found = backend_devices(backend)
    if isinstance(found, str):
        raise DeviceError(f"no {backend} device: {found}")
    for candidate in found:
        if int(choice) == candidate.index if choice.isdecimal() else choice in candidate.properties.model.lower():
            return candidate
    raise DeviceError(f"no device {device!r}; the {backend} devices are {', '.join(map(repr, found))}")
