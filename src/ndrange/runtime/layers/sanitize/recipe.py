"""What the sanitizers work out once for a kernel and its arguments, and may use for many launches."""

from __future__ import annotations

import copy
import dataclasses
import struct
import weakref
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ndrange.ir import Signature
from ndrange.runtime.array import Array
from ndrange.runtime.c_kernel import Local
from ndrange.runtime.code import MAX_VARIANTS, Code, recall
from ndrange.runtime.launch import Launch
from ndrange.runtime.layers.sanitize.memory import Ledger
from ndrange.runtime.layout import address_of, span_of
from ndrange.runtime.queue import Queue
from ndrange.sanitize.checked import TABLE, Checked, RootInfo, Word
from ndrange.sanitize.checker import Variant, check_kernel, plain_word
from ndrange.sanitize.protocol import Block, Region

_ADDRESS = struct.Struct("<Q")
_PLAIN = frozenset({int, bool, bytes, type(None), Local})

_checked: weakref.WeakKeyDictionary[Code, dict[Variant, tuple[Checked, Code]]] = weakref.WeakKeyDictionary()


def _checked_code(code: Code, variant: Variant) -> tuple[Checked, Code]:
    def build() -> tuple[Checked, Code]:
        checked = check_kernel(code.unit, code.name, variant)
        twin = Code(checked.unit, code.name, code.variables)
        twin.has_inner_pointers = code.has_inner_pointers
        return checked, twin

    return recall(_checked.setdefault(code, {}), variant, build, MAX_VARIANTS)


def _pointees(signature: Signature) -> dict[int, np.dtype[Any]]:
    """What the parameters point to, by position. A vector of three has a fourth as padding."""
    pointees, position = {}, 0
    for argument in signature.arguments:
        if argument.kind == "pointer" and (dtype := argument.dtype) is not None:
            pointees[position] = dtype
            if dtype.shape and argument.lanes == 3:
                layout = {"names": ["lanes"], "formats": [(dtype.base, 3)], "itemsize": dtype.itemsize}
                pointees[position] = np.dtype(layout)  # type: ignore[call-overload]
        position += len(argument.offsets) if argument.kind == "value" else 1
    return pointees


def call_key(arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Hashable | None:
    """Equal for calls of a C kernel that mean the same, while their arrays live. None if that is not plain to see."""
    parts: list[Any] = []
    for value in (*arguments, *keywords.values()):
        kind = type(value)
        if kind is Array or kind is Queue:
            parts.append(id(value))
        elif kind in _PLAIN or (kind is tuple and all(type(size) is int for size in value)):
            parts += kind, value
        elif kind is float or isinstance(value, np.number):
            parts += kind, value.hex() if kind is float else value.tobytes()
        else:
            return None
    return *keywords, *parts


class Form(NamedTuple):
    """A recipe for one variant. `block` lacks only the `changing` words, which are given with their offsets."""

    checked: Checked
    code: Code
    regions: dict[int, Region]
    block: bytearray
    changing: list[tuple[Word, int]]
    launches: dict[Hashable, Launch]  # by what their choice of code rests on


class Recipe:
    """It keeps neither the arrays nor the queue. If it `lasts`, it stays right for as long as they live."""

    def __init__(self, launch: Launch, queue: Queue, ledger: Ledger) -> None:
        binding, code, self.checker = launch.binding, launch.binding.code, ledger.checker
        self.addresses = {
            position: _ADDRESS.unpack_from(binding.block, code.offsets[position])[0]
            for position, type in enumerate(code.parameters)
            if type.kind == "pointer" and type.space != "local"
        }
        self.arguments = self._regions(launch, ledger)
        self.variables_start, self.variables = code.variables.address(queue), None
        if self.variables_start:
            memory = code.variables.memory(queue.device)
            self.variables = ledger.of_variables(code.variables, memory, self.variables_start)
        borrows = any(region.block and region.block.is_borrowed for region in self.arguments.values())
        self.lasts = not (borrows or launch.blocking or code.has_inner_pointers)
        self.launch = copy.copy(launch)
        pointers = [pointer._replace(array=pointer.layout) for pointer in binding.pointers]
        vars(self.launch).update(queue=None, allocations=(), origin=None)
        self.launch.binding = dataclasses.replace(binding, pointers=pointers)
        self._forms: dict[Variant, Form] = {}

    def _regions(self, launch: Launch, ledger: Ledger) -> dict[int, Region]:
        """Arrays that are not ours share a block where they overlap."""
        binding, code = launch.binding, launch.binding.code
        given, regions, borrowed = {pointer.offset: pointer for pointer in binding.pointers}, {}, []
        pointees = _pointees(code.signature)
        for position, address in self.addresses.items():
            if (pointer := given.get(code.offsets[position])) is None:
                regions[position] = ledger.checker.known.region_at(address)._replace(dtype=pointees.get(position))
                continue
            layout = pointer.layout
            low, high = (end + address - address_of(layout) for end in span_of(layout))
            block = ledger.of(pointer.array.allocation) if isinstance(pointer.array, Array) else None
            dtype = layout.dtype if layout.dtype.names or not code.signature.arguments else pointees.get(position)
            regions[position] = Region(block, low, high - low if layout.size else 0, dtype)
            if block is None:
                borrowed.append((low, high, position))
        current: Block | None = None
        for low, high, position in sorted(borrowed):
            if current is None or low >= current.address + current.size:
                current = ledger.borrow(low, high)
            current.size = max(current.size, high - current.address)
            regions[position] = regions[position]._replace(block=current)
        return regions

    def _root_region(self, root: RootInfo) -> Region:
        binding, geometry = self.launch.binding, self.launch.geometry
        if root.offset is not None:
            return Region(self.variables, self.variables_start + root.offset, root.size or 0)
        if root.parameter is None:
            return Region(None, 0, geometry.local_memory if root.size is None else root.size)
        if root.kind == "local":
            return Region(None, 0, binding.local_sizes[binding.code.offsets[root.parameter]])
        return self.arguments[root.parameter]

    def form(self, variant: Variant) -> Form:
        if (form := self._forms.get(variant)) is None:
            form = self._forms[variant] = self._make_form(variant)
        return form

    def _make_form(self, variant: Variant) -> Form:
        binding = self.launch.binding
        checked, code = _checked_code(binding.code, variant)
        roots = {n: root for n, root in enumerate(checked.roots) if n != TABLE and root.kind in ("global", "local")}
        regions = {number: self._root_region(root) for number, root in roots.items()}
        block, changing = binding.block + bytes(code.block_size - len(binding.block)), []
        for word, offset in zip(checked.words, code.offsets[len(binding.code.offsets) :], strict=True):
            if word.name == "kernel_number" and not word.sanitizer:
                put_word(block, offset, word, self.checker.kernel_number(checked))
            elif word.sanitizer or word.root is None or word.root == TABLE:
                changing.append((word, offset))
            else:
                region, parameter = regions[word.root], roots[word.root].parameter
                address = region.start if parameter is None else self.addresses.get(parameter, 0)
                put_word(block, offset, word, plain_word(word.name, address, region))
        code.doubted |= code.traits.premises.resting_on({offset for _, offset in changing})
        return Form(checked, code, regions, block, changing, {})


def put_word(block: bytearray, offset: int, word: Word, value: int) -> None:
    size = word.type.size
    block[offset : offset + size] = word.type.wrap(value).to_bytes(size, "little")
