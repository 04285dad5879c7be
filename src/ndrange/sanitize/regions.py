"""Follows each pointer back to its root, the argument, variable or array that it was made from.

What is known of a root travels beside the pointer in SSA values, through selects, block parameters and recursive
calls. A pointer that comes from memory or from an integer is looked up once, where it appears: among the private and
local memory whose address has escaped, and else in the context's table of global memory.

Never take `ptr_to_int` of the user's pointers. It makes a parameter count as written, and stops the CPU from
interleaving a private array. `Regions.offset` says where a pointer is.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, NamedTuple

from ndrange.analysis.pointers import Origins, addresses, base_of
from ndrange.ir import (
    I32,
    I64,
    POINTER,
    Builder,
    Const,
    Edge,
    Function,
    Instr,
    Op,
    Param,
    Type,
    Undef,
    Value,
    Variable,
    abi,
    ops,
)
from ndrange.ir.nodes import TRUE, made_by
from ndrange.ir.types import SPACES
from ndrange.sanitize.checked import LARGEST_SMALL_REGION, TABLE, RootInfo, RootKind, Word

if TYPE_CHECKING:
    from ndrange.sanitize.subject import Subject

# The byte that fills a variable at the start of its life, until the memory sanitizer has seen it.
UNINITIALIZED = Op("uninitialized", (), "i8", ("name", "place", "heap?"), pure=True)

_ANY_SIZE = 1 << 62


class Root(NamedTuple):
    """By `info.kind`:

    - `global`: an argument, a variable in the program's block, or a row of the table; the host knows its region
    - `local`: a variable, an argument, or the launch's dynamic local memory; the host knows its size
    - `private`: the `alloca` in `value`; or, if that is None, unchecked memory in another frame of a recursion
    - `constant`: data that never changes, compiled into the kernel
    - `none`: null. No access gets past the bounds check
    """

    number: int  # in `Regions.roots`
    info: RootInfo
    value: Value | None
    row: Value | None = None


class _Lookup(NamedTuple):
    address: Value
    default: Root
    candidates: list[tuple[Value, Root, Value]]  # each with whether it holds the address, and its start


class Companion:
    """One value beside each pointer, which `of_root` gives, in straight-line code, for the pointer's root.

    If `type` is `ptr.generic`, `of_root` may give a pointer to any space, and later passes resolve it.
    """

    def __init__(self, regions: Regions, type: Type, of_root: Callable[[Builder, Root], Value]) -> None:
        self.regions, self.subject, self.type, self.of_root = regions, regions.subject, type, of_root
        self._known: dict[tuple[Function, Value], Value] = {}

    def of(self, builder: Builder, pointer: Value) -> Value:
        """For a pointer that an original instruction uses. The result is available wherever the pointer is."""
        return self._of(builder.function, pointer)

    def _of(self, function: Function, pointer: Value) -> Value:
        if (function, pointer) not in self._known:
            self._known[function, pointer] = self._derive(function, pointer)
        return self._known[function, pointer]

    def _derive(self, function: Function, pointer: Value) -> Value:
        if made_by(pointer, ops.PTR_ADD, ops.SPACE_CAST):
            return self._of(function, pointer.args[0])
        if made_by(pointer, ops.SELECT):
            options = [self._of(function, option) for option in pointer.args[1:]]
            return self.subject.after(function, pointer).emit(ops.SELECT, pointer.args[0], *options)
        if isinstance(pointer, Param) and pointer in self.regions.joins:
            return self._join(function, pointer)
        if root := self.regions.root_of(pointer):
            return self._at_root(self.subject.after(function, pointer), root)
        return self._looked_up(function, pointer, self.regions.look_up(function, pointer))

    def _join(self, function: Function, pointer: Param) -> Value:
        params, position, sources = self.regions.joins[pointer]
        param = self._known[function, pointer] = Param(self.type)
        place = len(params)
        params.append(param)
        for _, source in sources:
            source.args = [*source.args, param]  # holds the place while other parameters are added
        for caller, source in sources:
            value = self._of(caller, source.args[position])
            source.args[place] = value
        return param

    def _at_root(self, builder: Builder, root: Root) -> Value:
        value = self.of_root(builder, root)
        return value if value.type is self.type else builder.emit(ops.SPACE_CAST, value, type=self.type)

    def _looked_up(self, function: Function, pointer: Value, lookup: _Lookup) -> Value:
        builder = self.subject.after(function, pointer)
        value = self._at_root(builder, lookup.default)
        for holds, root, _ in lookup.candidates:
            other = self._of(function, root.value) if root.value else self._at_root(builder, root)
            value = builder.emit(ops.SELECT, holds, other, value)
        return value


class _Offset(Companion):
    def _derive(self, function: Function, pointer: Value) -> Value:
        if not made_by(pointer, ops.PTR_ADD):
            return super()._derive(function, pointer)
        before = self._of(function, pointer.args[0])
        if before == Const(I64, 0):
            return pointer.args[1]
        return self.subject.after(function, pointer).emit(ops.ADD, before, pointer.args[1], nsw=True)

    def _looked_up(self, function: Function, pointer: Value, lookup: _Lookup) -> Value:
        builder, default = self.subject.after(function, pointer), lookup.default
        start = self.regions.word(builder, default, "start", I64, "") if default.row else Const(I64, 0)
        for holds, _, other in lookup.candidates:
            start = builder.emit(ops.SELECT, holds, other, start)
        return builder.emit(ops.SUB, lookup.address, start)


class Regions:
    def __init__(self, subject: Subject, internal: Container[str]) -> None:
        self.subject, self._internal = subject, internal
        self._dynamic: Root | None = None
        self.roots = [RootInfo("global")]
        self.joins: dict[Value, tuple[list[Param], int, list[tuple[Function, Edge | Instr]]]] = {}
        self._roots: dict[Value, Root] = {}
        self._lookups: dict[Value, _Lookup] = {}
        self._placed = abi.variable_offsets(subject.module)[0]
        self._null = self._add(RootInfo("none", size=0), None)
        self.elsewhere = self._add(RootInfo("private", size=_ANY_SIZE), None)
        for position, param in enumerate(subject.kernel.params):
            if param.type.kind == "pointer":
                kind: RootKind = "local" if param.type.space == "local" else "global"
                self._add(RootInfo(kind, param.name, parameter=position), param)
        self.escaped = self._pad(self._find_escaped())
        self._origins = {function: Origins(function) for function in subject.functions}
        for function in subject.functions:
            self._find_joins(function)
        self.offset = _Offset(self, I64, self._first_offset).of  # bytes from the start of the region
        self.size = Companion(self, I64, self.size_of).of
        self.start = Companion(self, I64, self.start_of).of  # the address of a global region, and else zero
        self._number = Companion(self, I64, lambda _, root: Const(I64, root.number)).of
        self._serial = Companion(self, I64, self._serial_of).of

    def place(self, builder: Builder, pointer: Value) -> list[Value]:
        """The details of a finding from which `Record.place` says where a pointer was."""
        return [part(builder, pointer) for part in (self._number, self._serial, self.offset, self.size)]

    def word(self, builder: Builder, root: Root, name: str, type: Type = I64, sanitizer: str | None = None) -> Value:
        """What the host half's `region_word` gives for `name`, for a global or local root."""
        sanitizer = self.subject.sanitizer if sanitizer is None else sanitizer
        if root.row is None:
            return self.subject.parameter(builder.function, Word(sanitizer, name, root.number, type))
        column = self.subject.parameter(builder.function, Word(sanitizer, name, TABLE, POINTER["global"]))
        cell = builder.emit(ops.PTR_ADD, column, builder.emit(ops.MUL, root.row, Const(I64, 8), nsw=True))
        return builder.emit(ops.LOAD, cell, type=type, align=8)

    def size_of(self, builder: Builder, root: Root) -> Value:
        if root.info.size is not None:
            return Const(I64, root.info.size)
        is_small = self.subject.bounds.small or root.info.kind == "local"
        size = self.word(builder, root, "size", I32 if is_small else I64, "")
        size = builder.emit(ops.BOUNDED, size, low=0, high=LARGEST_SMALL_REGION if is_small else _ANY_SIZE)
        return builder.resize(size, I64, signed=True)

    def candidates(self, function: Function, pointer: Value) -> set[int]:
        """The numbers of the roots that a pointer may have."""
        numbers, seen, waiting = set(), set(), [(function, pointer)]
        while waiting:
            function, pointer = waiting.pop()
            for origin in self._origins[function].of(pointer):
                if origin in self.joins:
                    _, position, sources = self.joins[origin]
                    waiting += [] if origin in seen else [(caller, call.args[position]) for caller, call in sources]
                    seen.add(origin)
                elif root := self.root_of(origin):
                    numbers.add(root.number)
                else:
                    numbers |= {root.number for root in self._possible_roots(function, origin)}
                    numbers |= set() if origin.type.space in ("local", "private") else {TABLE}
        return numbers

    def _possible_roots(self, function: Function, pointer: Value) -> list[Root]:
        """Besides the table. Of those that hold an address, the last one counts."""
        space = pointer.type.space
        spaces = (
            SPACES if space == "generic" else ("global", "constant") if space in ("global", "constant") else [space]
        )
        roots = [root for root in self.escaped if root.value and root.value.type.space in spaces]
        roots = [root for root in roots if root.value and self._can_name(function, root.value)]
        return [self.elsewhere] * (function is not self.subject.kernel and "private" in spaces) + roots

    def is_context(self, pointer: Value) -> bool:
        """Whether it points to the launch's own state, as the grid barrier's does."""
        return made_by(base_of(pointer), ops.CONTEXT)

    def root_of(self, value: Value) -> Root | None:
        """The root that starts at `value`; None if it must be looked up."""
        if value in self._roots:
            return self._roots[value]
        if isinstance(value, Variable) and value.space == "local" and not value.size:
            self._dynamic = self._dynamic or self._add(self._describe(value), value)  # all such names are one memory
            return self._dynamic
        if isinstance(value, Variable):
            return self._add(self._describe(value), value)
        if made_by(value, ops.ALLOCA):
            info = RootInfo("private", value.attrs.get("name", ""), value.location, size=value.attrs["size"])
            return self._add(info, value)
        return self._null if isinstance(value, Const | Undef) or is_uninitialized(value) else None

    def look_up(self, function: Function, pointer: Value) -> _Lookup:
        if pointer not in self._lookups:
            builder, space = self.subject.after(function, pointer), pointer.type.space
            address, default = builder.emit(ops.PTR_TO_INT, pointer), self._null
            if space not in ("local", "private"):
                default = Root(TABLE, self.roots[TABLE], None, self._find_row(builder, address))
            candidates = [
                self._candidate(builder, pointer, address, r) for r in self._possible_roots(function, pointer)
            ]
            self._lookups[pointer] = _Lookup(address, default, candidates)
        return self._lookups[pointer]

    def _candidate(self, builder: Builder, pointer: Value, address: Value, root: Root) -> tuple[Value, Root, Value]:
        if root.value is None:
            is_generic = pointer.type.space == "generic"
            return builder.emit(ops.IN_SPACE, pointer, space="private") if is_generic else TRUE, root, address
        start = builder.emit(ops.PTR_TO_INT, root.value)
        return builder.emit(ops.ULE, builder.emit(ops.SUB, address, start), self.size(builder, root.value)), root, start

    def _can_name(self, function: Function, value: Value) -> bool:
        return isinstance(value, Variable) or value in function.params or value in self._allocas[function]

    @functools.cached_property
    def _allocas(self) -> dict[Function, set[Instr]]:
        return {function: set(function.blocks[0].instrs) for function in self.subject.functions}

    def _find_row(self, builder: Builder, address: Value) -> Value:
        parameter = functools.partial(self.subject.parameter, builder.function)
        firsts, rows = parameter(Word("", "first", TABLE, POINTER["global"])), parameter(Word("", "rows", None, I32))
        row = builder.call("sanitize.regions.find_row(global*u8,i4,u8)", [firsts, rows, address], [I32])[0]
        return builder.emit(ops.SEXT, row, type=I64)

    def _add(self, info: RootInfo, value: Value | None) -> Root:
        root = Root(len(self.roots), info, value)
        self.roots.append(info)
        if value is not None:
            self._roots[value] = root
        return root

    def _describe(self, variable: Variable) -> RootInfo:
        name, location = variable.source_name or variable.name, variable.location
        if variable.space == "local":
            return RootInfo(
                "local", name, location, size=variable.size or None, is_internal=variable.name in self._internal
            )
        if variable.name in self._placed:
            return RootInfo("global", name, location, offset=self._placed[variable.name], size=variable.size)
        return RootInfo("constant", name, location, size=variable.size)

    def _first_offset(self, builder: Builder, root: Root) -> Value:
        if root.info.kind != "global" or root.info.parameter is None or not self.subject.bounds.interior:
            return Const(I64, 0)
        return self.word(builder, root, "lead", I64, "")

    def start_of(self, builder: Builder, root: Root) -> Value:
        return self.word(builder, root, "start", I64, "") if root.info.kind == "global" else Const(I64, 0)

    def _serial_of(self, builder: Builder, root: Root) -> Value:
        return self.word(builder, root, "serial", I64, "") if root.info.kind == "global" else Const(I64, 0)

    def _find_joins(self, function: Function) -> None:
        sources: dict[object, list[tuple[Function, Edge | Instr]]] = {block: [] for block in function.blocks}
        sources[function.blocks[0]] += self.subject.callers[function]
        for block in function.blocks:
            for edge in block.terminator.edges:
                sources[edge.block].append((function, edge))
        for block in function.blocks[function is self.subject.kernel :]:
            for position, param in enumerate(block.params):
                self.joins[param] = block.params, position, sources[block]

    def _find_escaped(self) -> list[Root]:
        escaped: dict[int, Root] = {}
        for function in self.subject.functions:
            origins = Origins(function)
            for instr in function.instrs():
                if instr.op.pure and instr.op is not ops.PTR_TO_INT:
                    continue
                for operand in instr.args[len(addresses(instr)) :]:
                    for origin in origins.of(operand) if operand.type.kind == "pointer" else ():
                        if (root := self.root_of(origin)) and root.info.kind in ("local", "private", "constant"):
                            escaped[root.number] = root
        return list(escaped.values())

    def _pad(self, roots: list[Root]) -> list[Root]:
        """A byte more for each, so that a pointer just past one is not taken for a pointer to its neighbour."""
        module, padded, replacements = self.subject.module, [], dict[Value, Value]()
        for root in sorted(roots, key=lambda root: root.info[:2]):
            if isinstance(value := root.value, Instr):
                value.attrs = {**value.attrs, "size": value.attrs["size"] + 1}
            elif isinstance(value, Variable) and value.size:
                larger = replacements[value] = module.variables[value.name] = dataclasses.replace(
                    value, size=value.size + 1
                )
                root = self._roots[larger] = root._replace(value=larger)
            padded.append(root)
        for function in self.subject.functions:
            function.substitute(replacements)
        return padded


def is_uninitialized(value: Value) -> bool:
    while made_by(value, ops.INT_TO_PTR, ops.BITCAST, ops.MUL, ops.ZEXT):
        value = value.args[0]
    return made_by(value, UNINITIALIZED)
