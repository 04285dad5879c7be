"""A module's types, as the LLVM reader's shapes: the OpenCL environment lays them out as 64-bit SPIR does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.frontends.builtins.invocation import code_of
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.llvm.shapes import MAX_SCALARS, Shape, array_shape, scalar_shape, struct_shape, vector_shape
from ndrange.frontends.spirv.listing import Listing
from ndrange.frontends.spirv.words import InvalidModuleError, require, unsupported_instruction
from ndrange.ir import FLOAT, I1, I64, INT, POINTER, Space
from ndrange.ir.abi import MAX_OBJECT_BYTES
from ndrange.ir.spirv_numbers import STORAGE_CLASSES

MAX_NESTING = 64

# A built-in variable is `Input`, and a private copy stands for it.
_SPACES: dict[str, Space] = {
    "CrossWorkgroup": "global", "DeviceOnlyINTEL": "global", "HostOnlyINTEL": "global", "UniformConstant": "constant",
    "Workgroup": "local", "Function": "private", "Input": "private", "Generic": "generic",
}  # fmt: skip


class Shapes:
    """`weights` counts the members within each shape at every depth, which bounds the work of splitting a value."""

    def __init__(self, listing: Listing) -> None:
        self.weights: dict[Shape, int] = {}
        self.has_packed = False
        self._listing = listing
        self._shapes: dict[int, Shape] = {}
        self._ids: dict[Shape, int] = {}
        self._depths: dict[Shape, int] = {}
        self._pointees: dict[Shape, int] = {}
        self._dtypes: dict[Shape, np.dtype[Any]] = {}

    def __getitem__(self, id: int) -> Shape:
        if id not in self._shapes:
            raise InvalidModuleError(f"%{id} is not a type")
        return self._shapes[id]

    def pointee(self, pointer: Shape) -> Shape:
        require(pointer in self._pointees, "it needs a pointer")
        return self[self._pointees[pointer]]

    def as_private(self, pointer: Shape) -> Shape:
        """A pointer to the same type, in private memory."""
        require(pointer in self._pointees, "it needs a pointer")
        twin = scalar_shape(POINTER["private"])
        self._pointees[twin], self.weights[twin] = self._pointees[pointer], 1
        return twin

    def name(self, shape: Shape) -> str:
        return self._listing.names.get(self._ids[shape], "")

    def id_of(self, shape: Shape) -> int:
        return self._ids[shape]

    def are_alike(self, first: Shape, second: Shape) -> bool:
        """A quick likeness, since a producer may declare one pointer or array type twice."""
        one, other = ((shape.size, shape.type, self.weights[shape], self._depths[shape]) for shape in (first, second))
        return one == other

    def declare(self, name: str, id: int, operands: Sequence[int]) -> None:
        """An array's second operand must be its length, and not the id of that."""
        if name == "TypePointer" and id in self._shapes and self[id].type.kind == "pointer":  # declared forward
            self._pointees.setdefault(self[id], operands[1])
            return
        require(id not in self._shapes, "its id is defined twice")
        shape = self._make(name, id, operands)
        members = [shape.element] if shape.element else [member for _, member in shape.fields]
        self._shapes[id], self._ids[shape] = shape, id
        self.weights[shape] = 1 + shape.count * sum(self.weights[member] for member in members)
        self._depths[shape] = 1 + max((self._depths[member] for member in members), default=0)
        if self._depths[shape] > MAX_NESTING or max(shape.size, shape.count) > MAX_OBJECT_BYTES:
            raise UnsupportedConstructError(f"a type that nests over {MAX_NESTING} deep or takes over 1 TiB")
        if self.weights[shape] > MAX_SCALARS:
            shape.refusal = f"a value of more than {MAX_SCALARS} members"

    def _make(self, name: str, id: int, operands: Sequence[int]) -> Shape:
        match name:
            case "TypeVoid" | "TypeFunction" | "TypeOpaque":
                return Shape(0, 1)
            case "TypeBool":
                return Shape(1, 1, I1, 1)
            case "TypeEvent":  # It needs no state, since our copies finish before they return.
                return scalar_shape(I64)
            case "TypeInt" | "TypeFloat":
                return _number(name, operands)
            case "TypeVector":
                element, count = self[operands[0]], operands[1]
                require(element.type.kind in ("int", "float") and not element.is_vector, "its lanes are not numbers")
                require(count in (2, 3, 4, 8, 16), f"no vector has {count} lanes")
                return vector_shape(element, count)
            case "TypeArray":
                return array_shape(self[operands[0]], operands[1])
            case "TypeStruct":
                packed = "CPacked" in self._listing.decorations(id)
                self.has_packed |= packed
                return struct_shape([self[member] for member in operands], packed=packed)
            case "TypePointer" | "TypeForwardPointer":
                if (storage := STORAGE_CLASSES[operands[0]]) not in _SPACES:
                    raise UnsupportedConstructError(f"the storage class `{storage}`")
                pointer = scalar_shape(POINTER[_SPACES[storage]])
                if name == "TypePointer":
                    self._pointees[pointer] = operands[1]
                return pointer
        raise unsupported_instruction(name)

    def dtype(self, shape: Shape) -> np.dtype[Any]:
        """With signed integers. Requires a shape that has no `refusal`."""
        if shape not in self._dtypes:
            self._dtypes[shape] = self._dtype(shape)
        return self._dtypes[shape]

    def _dtype(self, shape: Shape) -> np.dtype[Any]:
        if shape.element is not None and shape.size:
            return np.dtype((self.dtype(shape.element), (shape.size // shape.element.size,)))
        if shape.bits:
            return np.dtype(code_of(shape.type, signed=shape.type.kind != "pointer"))
        count = len(shape.fields)
        names = [self._listing.member_names.get((self._ids[shape], index)) for index in range(count)]
        layout: Any = {
            "names": names if len(set(filter(None, names))) == count else [f"f{index}" for index in range(count)],
            "formats": [self.dtype(member) for _, member in shape.fields],
            "offsets": [offset for offset, _ in shape.fields],
            "itemsize": shape.size,
        }
        dtype: np.dtype[Any] = np.dtype(layout)
        return dtype


def _number(name: str, operands: Sequence[int]) -> Shape:
    types, bits = INT if name == "TypeInt" else FLOAT, operands[0]
    if name == "TypeFloat" and len(operands) > 1:
        raise UnsupportedConstructError("a float that is not in IEEE 754's encoding")
    if bits == 1 or bits not in types:
        raise UnsupportedConstructError(f"{'an integer' if name == 'TypeInt' else 'a float'} of {bits} bits")
    return scalar_shape(types[bits])
