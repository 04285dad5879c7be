"""What the debug information says about the user's source: places, names and C types."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from ndrange.frontends.llvm.listing import Listing
from ndrange.frontends.llvm.tokens import UnsupportedConstructError, string_text
from ndrange.ir import Location

Node = dict[str, str]

# For the types that the host sees. The IR's text takes three levels of brackets for each struct.
MAX_NESTING = 20
MAX_MEMBERS = 1 << 15

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_PLACE = re.compile(r"!DILocation\(line: (\d+)(?:, column: (\d+))?, scope: (!\d+)")
_KINDS = {"float": "f", "boolean": "b", "signed": "i", "signed_char": "i", "complex_float": "c"}
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_ALIASES = tuple(
    f"DW_TAG_{tag}"
    for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type", "enumeration_type")
)


class DebugInfo:
    """Nodes are named as in the text, `!12`. Code from files under `hidden` has no place, so it takes its caller's."""

    def __init__(self, listing: Listing, hidden: str) -> None:
        self._listing = listing
        self._hidden = hidden
        self._nodes: dict[str, Node] = {"null": {}}
        self._members = 0  # met so far in one type
        self._files: dict[str, str | None] = {}
        self._places: dict[str, Location | None] = {}

    def node(self, name: str | None) -> Node:
        name = name or "null"
        if name not in self._nodes:
            self._nodes[name] = dict(_FIELD.findall(self._listing.metadata[name]))
        return self._nodes[name]

    def name(self, node: str | None) -> str:
        return string_text(self.node(node).get("name", '""'))

    def place(self, name: str) -> Location | None:
        """Where an instruction is."""
        if name not in self._places:
            match = _PLACE.match(self._listing.metadata[name])
            assert match is not None
            file, line = self._file(match[3]), int(match[1])
            self._places[name] = Location(file, line, int(match[2] or 0)) if file and line else None
        return self._places[name]

    def declaration(self, name: str | None) -> Location | None:
        """Where a function or variable is declared."""
        name = self.node(name).get("var", name)
        file, line = self._file(name or "null"), int(self.node(name).get("line", 0))
        return Location(file, line) if file and line else None

    def full_name(self, name: str | None) -> str:
        """That of a function or variable, after its namespaces and classes."""
        scope = self.node(name).get("scope")
        outer = self.full_name(scope) if "scope" in self.node(scope) or "name" in self.node(scope) else ""
        return "::".join(filter(None, (outer, self.name(name))))

    def is_open_to_host(self, description: str | None) -> bool:
        """Whether a variable is the user's, not `const`, and declared outside functions."""
        node = self.node(self.node(description).get("var"))
        if "name" not in node or "spFlags" in self.node(node.get("scope")) or not self.declaration(description):
            return False
        type = self.node(node["type"])
        while type.get("tag") in (*_ALIASES, "DW_TAG_array_type") and type["tag"] != "DW_TAG_const_type":
            type = self.node(type.get("baseType"))
        return type.get("tag") != "DW_TAG_const_type"

    def variable(self, description: str | None) -> tuple[str, np.dtype[Any] | None]:
        name = self.node(description)["var"]
        return self.full_name(name), self.dtype(self.node(name)["type"])

    def parameters(self, subprogram: str | None) -> list[tuple[str, str]]:
        """The name and the type of each of a function's parameters."""
        node = self.node(subprogram)
        variables = self._listing.items(node.get("retainedNodes"))
        names = {self.node(variable).get("arg"): self.name(variable) for variable in variables}
        types = self._listing.items(self.node(node.get("type")).get("types"))[1:]
        return [(names.get(str(number)) or f"arg{number - 1}", type) for number, type in enumerate(types, 1)]

    def spelling(self, type: str | None) -> str:
        """A type's name as the user wrote it, without qualifiers."""
        node = self.node(type)
        if "name" in node:
            return self.name(type)
        if node.get("tag") in _POINTERS:
            return self.spelling(node.get("baseType")) + "*"
        if "baseType" in node:
            return self.spelling(node["baseType"]) + "".join(f"[{count}]" for count in self._extents(node))
        return "struct" if node else "void"

    def pointee(self, type: str) -> str | None:
        """What a pointer points to; for a pointer to arrays, their element."""
        target = self._resolve(type).get("baseType")
        while (node := self._resolve(target)).get("tag") == "DW_TAG_array_type" and not _is_vector(node):
            target = node["baseType"]
        return target

    def lanes(self, type: str | None) -> int:
        node = self._resolve(type)
        if node.get("tag") in _RECORDS and (dtype := self.dtype(type)) is not None and dtype.shape:
            return int(dtype.shape[0])
        return self._extents(node)[0] if _is_vector(node) else 1

    def dtype(self, type: str | None) -> np.dtype[Any] | None:
        """The layout of a type, or None when it is `void`, incomplete or too large for NumPy."""
        self._members = 0
        return self._layout(type, 0)

    def _layout(self, type: str | None, depth: int) -> np.dtype[Any] | None:
        node = self._resolve(type)
        depth += len(self._extents(node))
        self._members += 1
        if depth > MAX_NESTING or self._members > MAX_MEMBERS:
            raise UnsupportedConstructError(f"a type nested over {MAX_NESTING} deep, or of over {MAX_MEMBERS} members,")
        tag, size = node.get("tag"), int(node.get("size", 0)) // 8
        if tag in _POINTERS:
            return np.dtype("u8")
        if not 0 < size < 2**31 or "DIFlagFwdDecl" in node.get("flags", ""):
            return None
        if tag in _RECORDS:
            record = self._record(node, size, depth)
            return _as_numbers(record) if self._path(node.get("file")) is None else record
        if tag == "DW_TAG_array_type" and (element := self._layout(node["baseType"], depth)) is not None:
            return np.dtype((element, (size // element.itemsize,) if _is_vector(node) else self._extents(node)))
        kind = _KINDS.get(node.get("encoding", "").removeprefix("DW_ATE_"), "u")
        return np.dtype(f"{kind if size <= (16 if kind == 'c' else 8) else 'V'}{size}")

    def _record(self, node: Node, size: int, depth: int) -> np.dtype[Any]:
        """Bit-fields are left out. The members of bases and of anonymous members count as the record's own."""
        fields: dict[str, tuple[np.dtype[Any], int]] = {}
        for name in self._listing.items(node.get("elements")):
            member = self.node(name)
            flags, offset = member.get("flags", ""), int(member.get("offset", 0)) // 8
            is_data = member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
            if not is_data or any(flag in flags for flag in ("BitField", "StaticMember", "Virtual")):
                continue
            dtype = self._layout(member["baseType"], depth + ("name" in member))
            if dtype is not None and "name" in member:
                fields[self.name(name)] = (dtype, offset)
            elif dtype is not None:
                fields |= {key: (inner[0], offset + inner[1]) for key, inner in (dtype.fields or {}).items()}
        formats, offsets = [field[0] for field in fields.values()], [field[1] for field in fields.values()]
        return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})

    def _resolve(self, type: str | None) -> Node:
        node = self.node(type)
        while node.get("tag") in _ALIASES and "baseType" in node:
            node = self.node(node["baseType"])
        return node

    def _extents(self, node: Node) -> tuple[int, ...]:
        ranges = self._listing.items(node.get("elements")) if node.get("tag") == "DW_TAG_array_type" else []
        return tuple(max(0, int(self.node(item).get("count", 0))) for item in ranges)

    def _file(self, scope: str) -> str | None:
        if scope not in self._files:
            self._files[scope] = self._path(self.node(scope).get("file"))
        return self._files[scope]

    def _path(self, file: str | None) -> str | None:
        node = self.node(file)
        path = os.path.join(*(string_text(node.get(key, '""')) for key in ("directory", "filename")))
        return None if path.startswith(self._hidden) else path


def _as_numbers(record: np.dtype[Any]) -> np.dtype[Any]:
    """In our own headers, structs stand for vectors and for half floats."""
    members = [record[name] for name in record.names or ()]
    if record.names in (("x", "y"), ("x", "y", "z"), ("x", "y", "z", "w")):
        return np.dtype((members[0], (len(members),)))
    return members[0] if record.names == ("x",) or members == [np.dtype("f2")] else record


def _is_vector(node: Node) -> bool:
    return "DIFlagVector" in node.get("flags", "")
