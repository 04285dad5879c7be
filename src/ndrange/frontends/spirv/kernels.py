"""Turns a kernel's parameters and execution modes into IR parameters and a signature."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.llvm.kernels import add_params, pieces_of, receive_copy
from ndrange.frontends.llvm.shapes import Leaves, Shape
from ndrange.frontends.spirv.function import FunctionReader
from ndrange.frontends.spirv.listing import Listing
from ndrange.frontends.spirv.scope import Typed
from ndrange.frontends.spirv.words import require
from ndrange.ir import I8, Argument, Signature

# Each is a hint, or asks for what always holds.
_MODES_WITHOUT_EFFECT = (
    "LocalSizeHint", "LocalSizeHintId", "VecTypeHint", "ContractionOff", "DenormPreserve", "SignedZeroInfNanPreserve",
    "RoundingModeRTE", "MaxWorkDimINTEL", "NoGlobalOffsetINTEL", "NumSIMDWorkitemsINTEL",
)  # fmt: skip
_SPELLINGS = {
    "i1": "bool", "i8": "char", "i16": "short", "i32": "int", "i64": "long", "f16": "half", "f32": "float",
    "f64": "double",
}  # fmt: skip
_INTEGER_NAME = re.compile(r"(u?)(char|short|int|long)\d*\*?")
_TYPE_LIST = "kernel_arg_type."


def declared_types(listing: Listing) -> dict[str, list[str]]:
    """By kernel, its parameters' types in the source, which `llvm-spirv` can keep as `kernel_arg_type.k.int*,uint,`."""
    lists = (text.removeprefix(_TYPE_LIST) for text in listing.strings.values() if text.startswith(_TYPE_LIST))
    return {kernel: types.split(",")[:-1] for kernel, _, types in (text.partition(".") for text in lists)}


class KernelReader(FunctionReader):
    def read_parameters(self) -> None:
        signature, arguments, parameters = self._requirements(), [], self.definition.parameters
        declared = self.module.declared_types.get(self.function.name, [])
        declared = declared if len(declared) == len(parameters) else [""] * len(parameters)
        for parameter, name, type_name in zip(parameters, self._names(), declared, strict=True):
            self.current = parameter
            argument = self._receive(self.current.operands[1], self.shape(self.current.operands[0]), name)
            arguments.append(_as_declared(argument, type_name))
        self.function.signature = replace(signature, arguments=tuple(arguments))

    def _names(self) -> list[str]:
        """A kernel may be a nameless wrapper that passes all its parameters to the function that has the names."""
        listing, own = self.module.listing, [parameter.operands[1] for parameter in self.definition.parameters]
        names = [listing.names.get(id) for id in own]
        for name, operands, _ in next(iter(self.definition.blocks.values()))[:2]:
            if name == "FunctionCall" and list(operands[3:]) == own and not any(names):
                inner = listing.functions[operands[2]].parameters
                names = [listing.names.get(parameter.operands[1]) for parameter in inner]
        distinct = len(set(names)) == len(names)
        return [name if name and distinct else f"arg{number}" for number, name in enumerate(names)]

    def _requirements(self) -> Signature:
        signature = Signature()
        for mode, instruction in self.module.listing.modes.get(self.id, {}).items():
            self.current, sizes = instruction, instruction.operands[2:]
            if mode in _MODES_WITHOUT_EFFECT:
                continue
            if mode == "LocalSizeId":
                mode, sizes = "LocalSize", [self.module.constants.number(id) for id in sizes]
            require(all(sizes), f"its `{mode}` is zero")
            if mode == "LocalSize":
                x, y, z = sizes
                signature = replace(signature, required_local_size=(x, y, z))
            elif mode == "SubgroupSize":
                signature = replace(signature, sub_group_size=sizes[0])
            elif mode == "MaxWorkgroupSizeINTEL":
                signature = replace(signature, max_local_size=math.prod(sizes[:3]))
            else:
                raise UnsupportedConstructError(f"the execution mode `{mode}`")
        return signature

    def _receive(self, id: int, shape: Shape, name: str) -> Argument:
        if "ByVal" in self.module.listing.decorations(id):
            return self._receive_copy(id, shape, name)
        self.values[id] = Typed(shape, add_params(self.builder, shape.leaves, name))
        if shape.type.kind != "pointer":
            return self._value(name, shape, shape.leaves)
        require(shape.type.space != "private", "a kernel takes no pointer to private memory")
        target = self.shapes.pointee(shape)
        align = alignment_at(self.module.constants.alignment(id, target))
        while target.element is not None and not target.is_vector:
            target = target.element
        # A pointer to bytes is also what becomes of `void *`, and of one whose type the producer could not deduce.
        is_known = target.size and not target.refusal and (target.type is not I8 or target.is_vector)
        dtype = self.shapes.dtype(self.module.charge_for(target)) if is_known else None
        kind: Literal["local", "pointer"] = "local" if shape.type.space == "local" else "pointer"
        return Argument(name, kind, f"{self._spelling(target)}*", dtype, (), target.count, align, signless=True)

    def _receive_copy(self, id: int, pointer: Shape, name: str) -> Argument:
        """A struct's padding goes along: it may be a union, in which another member has data there."""
        shape, copy = self.module.charge_for(self.shapes.pointee(pointer)), self.allocate_copy(id, pointer)
        self.module.charge(shape.size)
        leaves = pieces_of(shape, with_padding=not shape.bits)
        receive_copy(self.builder, copy, leaves, name, shape.align)
        return self._value(name, shape, leaves)

    def _value(self, name: str, shape: Shape, leaves: Leaves) -> Argument:
        offsets, lanes = tuple(offset for offset, _ in leaves), shape.count if shape.is_vector else 1
        return Argument(name, "value", self._spelling(shape), self.shapes.dtype(shape), offsets, lanes, signless=True)

    def _spelling(self, shape: Shape) -> str:
        if shape.type.name in _SPELLINGS:
            return _SPELLINGS[shape.type.name] + (str(shape.count) if shape.is_vector else "")
        return "void*" if shape.bits else self.shapes.name(shape).replace(".", " ", 1) or "struct"


def _as_declared(argument: Argument, type_name: str) -> Argument:
    """The name of an integer type tells its sign."""
    match, dtype = _INTEGER_NAME.fullmatch(type_name), argument.dtype
    if match is None or dtype is None or dtype.base.kind != "i":
        return replace(argument, type_name=type_name or argument.type_name)
    exact: np.dtype[Any] = np.dtype((f"{match[1] or 'i'}{dtype.base.itemsize}", dtype.shape))
    return replace(argument, type_name=type_name, dtype=exact, signless=False)
