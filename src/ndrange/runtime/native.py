"""Programs and kernels as a driver knows them: ours handed out, and those that others built taken in."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from ndrange.compiler.artifacts import Facts, Size, Traits
from ndrange.compiler.cached import Unit
from ndrange.errors import UnsupportedError
from ndrange.ir import INT, POINTER, Argument, Module, Signature, Type, abi
from ndrange.runtime.c_kernel import CBinder
from ndrange.runtime.code import MAX_VARIANTS, Binding, Code, Variant, recall
from ndrange.runtime.device import Device
from ndrange.runtime.geometry import Geometry, group_shape
from ndrange.runtime.kernel import Binder, Kernel
from ndrange.runtime.launch import cautious_facts
from ndrange.runtime.program import Program
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import when_collected
from ndrange.runtime.variables import Variables

# Our own code takes one block of bytes, so its handles must not be mistaken for those of others.
exported_programs: weakref.WeakKeyDictionary[Program, set[int]] = weakref.WeakKeyDictionary()
_exported_variants: weakref.WeakKeyDictionary[Binder, dict[int, Variant]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class NativeLaunch:
    """All that `cuLaunchKernel` needs: `block` is the function's only parameter. Keep this until the kernel ends."""

    function: int
    block: bytes
    grid: Size
    group: Size
    local_memory: int
    keeps: object = field(repr=False)


def find_program(handle: int) -> Program | None:
    exported = exported_programs.copy().items()
    return next((each for each, handles in exported if handle in handles and not each.closed), None)


def export_variant(binder: Binder, variant: Variant) -> int:
    """Its handle. It stays loaded for as long as its kernel can be launched."""
    if not isinstance(variant, _ForeignVariant):
        _exported_variants.setdefault(binder, {})[variant.function.handle] = variant
    return variant.function.handle


def find_binder(handle: int) -> Binder:
    for binder, variants in _exported_variants.copy().items():
        if handle in variants:
            return binder
    raise ValueError(f"{handle:#x} is not the handle of an open kernel of ours; one of others needs `parameters`")


def load_whole(unit: Unit, device: Device) -> Variant:
    """One module with all kernels, each compiled for its required local size or else a usual one."""
    from ndrange.compiler.build import compile_together
    from ndrange.compiler.bundle import bundle

    kernels, jobs, target = [], [], device.adapter.target
    for code in (Code(unit, name) for name in unit.kernels):
        facts = cautious_facts(code, group_shape((), code.signature, device, code.traits.rank))
        kernels.append(unit.compile(code.name, target, facts))
        jobs.append((unit.module, code.name, facts))
    if not kernels:
        raise UnsupportedError("a program without kernels has no native handle")
    whole = kernels[0]
    if target.kind != "cpu":
        joined = bundle(kernels, target) if target.kind == "cuda" else compile_together(jobs, target)[0]
        whole = replace(whole, code=joined)
    return Variant(device, whole, facts)


class _OwnedModule:
    def __init__(self, device: Device, handle: int) -> None:
        when_collected(self, device.adapter.unload_module, handle)


class ForeignProgram(Program):
    """A driver's module. An owned one is unloaded once it is closed or dropped, and none of its kernels still runs."""

    def __init__(self, handle: int, device: Device, owned: bool) -> None:
        device.adapter.check_module(handle)
        super().__init__(_refuse, "native", f"<module {handle:#x}>", defer=True)
        self._handle, self._device = handle, device
        self._owner = _OwnedModule(device, handle) if owned else None

    def native_handle_on(self, device: Device | str | None = None) -> int:
        self._require_open()
        return self._handle

    def kernel(self, name: str, parameters: Sequence[Any] | None = None) -> Kernel:
        self._require_open()
        handle = self._device.adapter.find_function(self._handle, name)
        binder = foreign_binder(name, handle, parameters, self._device, self._owner)
        self._binders.add(binder)
        return Kernel(binder, self)

    def close(self) -> None:
        for binder in list(self._binders):
            assert isinstance(binder.code, _ForeignCode)
            binder.code.release()
        self._owner = None
        super().close()


def _refuse(options: str) -> NoReturn:
    raise UnsupportedError("a program or kernel from a native handle has no IR, so it can only be launched")


class _ForeignVariant(Variant):
    def __init__(self, code: _ForeignCode, facts: Facts) -> None:
        assert facts.local_size is not None
        self.facts, self.tile, self.local_bytes, self._owner = facts, facts.local_size, 0, code.owner
        self.threads = self.tile
        self.function = code.device.adapter.adopt_function(code.handle, self.tile, code.spans)


class _ForeignCode(Code):
    """Each argument's parameters lie side by side in the block, where the driver reads it whole."""

    def __init__(self, name: str, handle: int, arguments: list[Argument], device: Device, owner: object) -> None:
        self.name, self.handle, self.device, self.owner = name, handle, device, owner
        self.variables, self._variants = Variables(Unit(Module()).variables), {}
        groups = [_parameter_types(argument) for argument in arguments]
        self.parameters = tuple(type for group in groups for type in group)
        self.offsets, self.block_size = abi.parameter_offsets(self.parameters)
        self.spans, written, first = list[tuple[int, int]](), set[int](), 0
        for argument, group in zip(arguments, groups, strict=True):
            self.spans.append((self.offsets[first], len(group) * group[0].size))
            if argument.kind == "pointer" and not argument.type_name.startswith("const "):
                written.add(first)
            first += len(group)
        self.traits = Traits(True, False, frozenset(written), frozenset(range(first)), 3, follows_pointers=True)
        largest = device.adapter.adopt_function(handle, (1, 1, 1), self.spans).max_group_size
        self.signature = Signature(tuple(arguments), max_local_size=largest)

    @property
    def unit(self) -> Unit:  # type: ignore[override]
        _refuse("")

    def variant(self, device: Device, facts: Facts) -> Variant:
        if device is not self.device:
            raise ValueError(f"`{self.name}` is a function of {self.device}, and cannot run on {device}")
        if facts.has_offset:
            raise UnsupportedError(f"`{self.name}` was built by others, so it takes no `global_offset`")
        return recall(self._variants, (device, facts), lambda: _ForeignVariant(self, facts), MAX_VARIANTS)

    def release(self) -> None:
        self.owner = None
        self._variants.clear()


class _ForeignBinder(CBinder):
    def bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any], queue: Queue, geometry: Geometry) -> Binding:
        return replace(super().bind(arguments, named, queue, geometry), guard=_decline_plan)


def _decline_plan(plan: object) -> None:
    """The native launcher passes one parameter."""
    from ndrange.runtime.launcher.plan import Unplannable

    raise Unplannable


def foreign_binder(name: str, handle: int, parameters: Sequence[Any] | None, device: Device, owner: object) -> CBinder:
    if not isinstance(parameters, list | tuple):
        raise TypeError('a native function needs its `parameters`, as in ["float32*", "const float32*", "int32"]')
    arguments = [_read_parameter(f"arg{number}", given) for number, given in enumerate(parameters)]
    return _ForeignBinder(name, _ForeignCode(name, handle, arguments, device, owner))


def _read_parameter(name: str, given: Any) -> Argument:
    if isinstance(given, str) and given.endswith("*"):
        target = given.removeprefix("const ").removesuffix("*").strip()
        return Argument(name, "pointer", given, None if target == "void" else np.dtype(target))
    dtype = np.dtype(given)
    if dtype.hasobject or not dtype.itemsize:
        raise TypeError(f"a kernel cannot take a parameter of {dtype}")
    word = min(8, dtype.base.itemsize & -dtype.base.itemsize)
    return Argument(name, "value", str(dtype), dtype, tuple(range(0, dtype.itemsize, word)))


def _parameter_types(argument: Argument) -> list[Type]:
    if argument.kind == "pointer" or argument.dtype is None:
        return [POINTER["global"]]
    return [INT[8 * argument.dtype.itemsize // len(argument.offsets)]] * len(argument.offsets)
