"""Platforms and devices, found by name with only their own driver loaded."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from ndrange import adapters
from ndrange.adapters import machine
from ndrange.adapters.protocol import Adapter, Advice, MemoryKind
from ndrange.errors import DeviceError, OutOfMemoryError, UnsupportedError
from ndrange.runtime import selector
from ndrange.runtime.options import read_count, read_list
from ndrange.runtime.resource import Resource, read_handle

if TYPE_CHECKING:
    from ndrange.runtime.context import Context


class Device(Resource):
    """A processor that runs kernels, or a part of one. There is one object per device; `properties` has its limits."""

    def __init__(self, adapter: Adapter, parent: Device | None = None, name: str = "") -> None:
        self.adapter, self.parent = adapter, parent
        self.root: Device = parent.root if parent else self
        self.properties = adapter.properties
        self.backend, self.index, self.kind = self.properties.backend, self.properties.index, self.properties.kind
        self.name = name or ("cpu" if self.backend == "cpu" else f"{self.backend}:{self.index}")
        self.path: tuple[int, ...] = ()  # its place in `sub_devices`, level by level
        self._parts: dict[tuple[int, int], Device] = {}

    @classmethod
    def from_native(cls, handle: int, backend: str | None = None, *, owned: bool = False) -> Device:
        """The device that a driver knows by `handle`. Devices are never destroyed, so `owned` makes no difference."""
        read_handle(handle)
        for root in devices():
            for device in (root, *root._parts.values()):
                if backend in (None, device.backend) and device.native_handle == handle:
                    return device
        raise ValueError(f"no {backend or 'selected'} device has the handle {handle:#x}")

    @property
    def default_context(self) -> Context:
        from ndrange.runtime.context import shared_context

        return shared_context(self)

    @property
    def platform(self) -> Platform:
        properties = self.properties
        return Platform(self.backend, properties.platform or self.backend, properties.vendor, properties.driver_version)

    @property
    def native_handle(self) -> int:
        return self.adapter.handle

    @property
    def free_memory(self) -> int | None:
        """The bytes of device memory that nobody uses; None if the driver does not tell."""
        return self.adapter.free_bytes()

    def honours(self, advice: Advice) -> bool:
        if not isinstance(advice, Advice):
            raise TypeError(f"advice is a member of `nd.Advice`, not a `{type(advice).__name__}`")
        return bool(self.properties.advice) if advice is Advice.DEFAULT else advice in self.properties.advice

    def can_access(self, owner: Device, kind: MemoryKind = "device") -> bool:
        """Whether its kernels can use, in a context of both, memory of a kind that was allocated on `owner`."""
        if owner.root is self.root:
            return True
        if self.properties.shares_host_memory:
            return owner.properties.shares_host_memory or kind != "device"
        return kind != "device" and owner.platform == self.platform and self.properties.peer_memory

    def check_allocation(self, nbytes: int, kind: MemoryKind) -> None:
        if kind not in get_args(MemoryKind):
            raise ValueError(f"`kind` must be 'device', 'host' or 'shared', not {kind!r}")
        if kind not in self.properties.memory_kinds:
            raise UnsupportedError(f"{self} has no {kind} memory")
        on_host, on_device = machine.memory_bytes(), self.properties.memory_bytes
        on_both = on_host if self.properties.shares_host_memory else on_host + on_device
        most = {"device": on_device, "host": on_host, "shared": on_both}[kind]
        if nbytes > most:
            raise OutOfMemoryError(f"cannot allocate {nbytes:,} bytes: {self} has {most:,} of {kind} memory")

    def partition(self, equally: int | None = None, *, counts: Iterable[int] | None = None) -> list[Device]:
        """As many devices of `equally` compute units as fit, or one for each of `counts`. They share no unit."""
        if (equally is None) == (counts is None):
            raise TypeError("give `equally` or `counts`")
        name, given = ("equally", [equally]) if counts is None else ("counts", read_list(counts, "counts"))
        sizes, units = [read_count(size, name) for size in given], self.properties.compute_units
        if not self.properties.partitionable:
            raise UnsupportedError(f"{self} cannot be partitioned")
        if not sizes or min(sizes) < 1 or sum(sizes) > units:
            raise ValueError(f"cannot make parts of {sizes} compute units: {self} has {units}")
        sizes *= units // sizes[0] if counts is None else 1
        return list(map(self._part, itertools.accumulate(sizes, initial=0), sizes))

    def _part(self, first: int, units: int) -> Device:
        if (first, units) not in self._parts:
            stem = self.name if self.parent else f"{self.backend}:{self.index}"
            name = f"{stem}.{first}" if units == 1 else f"{stem}[{first}:{first + units}]"
            part = Device(self.adapter.partition(first, units), self, name)
            part.path = (*self.path, first)
            self._parts.setdefault((first, units), part)
        return self._parts[first, units]

    @functools.cached_property
    def sub_devices(self) -> list[Device]:
        """The parts that a dotted name such as `cpu:0.1` means: one for each compute unit, if there are several."""
        return self.partition(1) if self.properties.partitionable and self.properties.compute_units > 1 else []

    def close(self) -> None:
        """A device lasts as long as the process, so this does nothing."""

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Device {self.name}: {self.properties.model}>"


@dataclass(frozen=True)
class Platform(Resource):
    """A driver."""

    backend: str
    name: str
    vendor: str
    version: str

    @classmethod
    def from_native(cls, handle: int, backend: str | None = None, *, owned: bool = False) -> Platform:
        return Device.from_native(handle, backend).platform

    @property
    def devices(self) -> list[Device]:
        return [device for device in _selected([self.backend]) if device.platform == self]

    @property
    def native_handle(self) -> int:
        """That of its first device, since not every driver has an object for itself."""
        return self.devices[0].native_handle

    def close(self) -> None:
        """A platform lasts as long as the process, so this does nothing."""


_found: dict[str, list[Device] | str] = {}  # by back end: its devices, or why it has none


def _discover(backend: str) -> list[Device] | str:
    if backend not in _found:
        try:
            _found.setdefault(backend, list(map(Device, adapters.discover(backend))) or "the driver lists no device")
        except DeviceError as error:
            _found.setdefault(backend, str(error))
    return _found[backend]


def _with_parts(found: Iterable[Device], depth: int) -> Iterator[Device]:
    for device in found:
        yield device
        if depth:
            yield from _with_parts(device.sub_devices, depth - 1)


def backend_devices(backend: str) -> list[Device] | str:
    """The selected devices of a back end, or why there are none."""
    chosen, excluded = selector.Selector(), f"{selector.VARIABLE} leaves it out"
    found = _discover(backend) if chosen.admits(backend) else excluded
    if isinstance(found, str):
        return found
    candidates = _with_parts(found, chosen.depth(backend))
    return [device for device in candidates if chosen.rank(device.properties, device.path) is not None] or excluded


def _selected(backends: Iterable[str]) -> list[Device]:
    chosen = selector.Selector()
    lists = [found for found in map(backend_devices, dict.fromkeys(backends)) if not isinstance(found, str)]
    return sorted(itertools.chain(*lists), key=lambda device: chosen.rank(device.properties, device.path) or 0)


def devices() -> list[Device]:
    """Every usable device that `ONEAPI_DEVICE_SELECTOR` selects, in its order."""
    return _selected([*adapters.BACKENDS, *adapters.plugins()])


def platforms() -> list[Platform]:
    """The drivers of `devices()`."""
    return list(dict.fromkeys(device.platform for device in devices()))


def missing_backends() -> dict[str, str]:
    """Why each back end without a device has none."""
    reasons = {backend: backend_devices(backend) for backend in (*adapters.BACKENDS, *adapters.plugins())}
    return {backend: reason for backend, reason in reasons.items() if isinstance(reason, str)}


def default_device() -> Device:
    """`NDRANGE_DEVICE`, else the first CUDA GPU, else the CPU. Other back ends count if the selector names them."""
    if name := os.environ.get("NDRANGE_DEVICE"):
        try:
            return find_device(name)
        except (DeviceError, ValueError) as error:
            raise type(error)(f"NDRANGE_DEVICE: {error}") from None
    found = _selected([*adapters.DEFAULT_BACKENDS, *selector.Selector().named_backends]) or devices()
    if not found:
        raise DeviceError(f"{selector.VARIABLE} selects no device")
    proven = [device for device in found if device.kind == "gpu" and not device.properties.untested]
    return next(iter(proven + [device for device in found if device.backend == "cpu"] + found))


def find_device(device: Device | str | None) -> Device:
    """The device for a name such as `cpu`, `cpu:0.1`, `cuda`, `cuda:1` or `cuda:h100`; the default one for None."""
    if isinstance(device, Device):
        return device
    if device is None:
        return default_device()
    if not isinstance(device, str):
        raise TypeError(f"expected a Device or its name, not a `{type(device).__name__}`")
    backend, _, choice = device.strip().lower().partition(":")
    if not selector.is_backend(backend):
        raise ValueError(f"unknown device {device!r}; a name starts with one of {', '.join(adapters.BACKENDS)}")
    found = backend_devices(backend)
    if isinstance(found, str):
        raise DeviceError(f"no {backend} device: {found}")
    numbers = tuple(map(int, choice.split("."))) if all(map(selector.is_index, choice.split("."))) else ()
    by_platform = sorted(found, key=lambda each: choice not in each.properties.platform.lower())
    for candidate in _with_parts(by_platform, max(len(numbers) - 1, 0)):
        words = f"{candidate.properties.model} {candidate.properties.platform}".lower()
        if (candidate.index, *candidate.path) == numbers if numbers else choice in words:
            return candidate
    raise DeviceError(f"no device {device!r}; the {backend} devices are {', '.join(map(repr, found))}")
