"""Expresses parameters, sizes, ids and module variables through the launch's block (see `ir.abi`) and two primitives:
`group_id`, the tile's position, and `local_id`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import prod

from ndrange.ir import I32, I64, POINTER, Block, Builder, Const, Function, Instr, Op, Value, Variable, abi, make, ops
from ndrange.passes.rewrite import rewrite

Size = tuple[int, int, int]


def header_field(builder: Builder, name: str, index: int = 0) -> Value:
    type = POINTER["global"] if abi.HEADER[name].shape == () else I64
    return builder.emit(ops.ARGUMENT, type=type, offset=abi.field_offset(abi.HEADER, name) + 8 * index)


def lower_parameters(kernel: Function) -> None:
    builder = Builder(kernel, Block())
    offsets, _ = abi.parameter_offsets(param.type for param in kernel.params)
    dynamic = Variable("dynamic", "local", 0, abi.DYNAMIC_LOCAL_ALIGNMENT)
    replacements: dict[Value, Value] = {}
    for param, offset in zip(kernel.params, offsets, strict=True):
        is_local = param.type.space == "local"
        value = builder.emit(ops.ARGUMENT, type=I64 if is_local else param.type, offset=offset)
        replacements[param] = builder.emit(ops.PTR_ADD, dynamic, value) if is_local else value
    kernel.substitute(replacements)
    kernel.blocks[0].params = []
    kernel.blocks[0].instrs[:0] = builder.block.instrs


def lower_variables(function: Function, offsets: Mapping[str, int]) -> None:
    """Point the variables that have `offsets` into the program's block."""
    builder = Builder(function, Block())
    replacements: dict[Value, Value] = {}
    for value in (value for instr in function.instrs() for value in instr.uses()):
        if isinstance(value, Variable) and value.name in offsets and value not in replacements:
            address = builder.offset(header_field(builder, "variables"), offsets[value.name])
            if value.type is not address.type:
                address = builder.emit(ops.INT_TO_PTR, builder.emit(ops.PTR_TO_INT, address), type=value.type)
            replacements[value] = address
    function.substitute(replacements)
    function.blocks[0].instrs[:0] = builder.block.instrs


def lower_positions(
    function: Function,
    tile: Size,
    has_offset: bool,
    local_id: Callable[[Builder, int], Value],
    native: Collection[Op] = (),
) -> None:
    """The target answers the `native` positions itself."""

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op not in ops.POSITIONS or instr.op is ops.GROUP_ID or instr.op in native:
            return None
        dim = instr.attrs["dim"]
        if instr.op is ops.LOCAL_ID:
            return local_id(builder, dim)
        if instr.op is ops.GLOBAL_ID:
            position = _position_in_range(builder, tile, dim, local_id(builder, dim))
            offset = header_field(builder, "global_offset", dim) if has_offset else Const(I64, 0)
            return builder.emit(ops.ADD, position, offset, nsw=True)
        if instr.op is ops.NUM_GROUPS:
            return builder.emit(ops.UDIV, header_field(builder, "global_size", dim), Const(I64, tile[dim]))
        return header_field(builder, instr.op.name, dim)

    rewrite(function, lower)
    lower_context(function)


def lower_context(function: Function) -> None:
    rewrite(function, lambda builder, i: header_field(builder, i.attrs["field"]) if i.op is ops.CONTEXT else None)


def _position_in_range(builder: Builder, tile: Size, dim: int, local_id: Value) -> Value:
    start = builder.emit(ops.MUL, builder.emit(ops.GROUP_ID, dim=dim), Const(I64, tile[dim]), nsw=True)
    return builder.emit(ops.ADD, start, local_id, nsw=True)


def return_unless(kernel: Function, condition: Callable[[Builder], list[Value]]) -> None:
    """Let only the items run for which all of the conditions hold."""
    body, builder = kernel.blocks[0], Builder(kernel, Block())
    tests = condition(builder)
    if tests:
        leave = builder.new_block()
        leave.instrs.append(make(ops.RETURN))
        builder.branch(builder.all_of(tests), body, leave)
        kernel.blocks.insert(0, builder.block)


def within_range(
    builder: Builder, tile: Size, small_ids: bool, local_id: Callable[[Builder, int], Value]
) -> list[Value]:
    """The tests that keep out the items of a tile that overhangs the launch."""
    tests: list[Value] = []
    for dim in (dim for dim in range(3) if tile[dim] > 1):
        sides = [
            _position_in_range(builder, tile, dim, local_id(builder, dim)),
            header_field(builder, "global_size", dim),
        ]
        if small_ids:
            sides = [builder.emit(ops.TRUNC, side, type=I32, nsw=True) for side in sides]
        tests.append(builder.emit(ops.SLT, *sides))
    return tests


@dataclass(frozen=True)
class ItemOrder:
    """Numbers the items of a tile, with the axis `order[0]` fastest. `extents` may pad the tile, per axis."""

    tile: Size
    order: tuple[int, ...]
    extents: Size

    @classmethod
    def padded(cls, tile: Size, first: int) -> ItemOrder:
        """Pad to powers of two, so that ids follow from masks and shifts, and rows never straddle vectors."""
        order = sorted(range(3), key=lambda dim: (tile[dim] == 1, dim != first))
        slowest = order[max(0, sum(size > 1 for size in tile) - 1)]
        x, y, z = (size if dim == slowest else 1 << (size - 1).bit_length() for dim, size in enumerate(tile))
        return cls(tile, tuple(order), (x, y, z))

    @property
    def items(self) -> int:
        return prod(self.extents)

    def local_id(self, builder: Builder, dim: int, item: Value) -> Value:
        if self.extents[dim] == 1:
            return Const(I64, 0)
        stride = prod(self.extents[faster] for faster in self.order[: self.order.index(dim)])
        position: Value = builder.emit(ops.UDIV, builder.emit(ops.TRUNC, item, type=I32, nsw=True), Const(I32, stride))
        if stride * self.extents[dim] < self.items:
            position = builder.emit(ops.UREM, position, Const(I32, self.extents[dim]))
        return builder.emit(ops.SEXT, position, type=I64)

    def exists(self, builder: Builder, item: Value, lanes: int) -> list[Value]:
        """The tests that keep out padding, when items run `lanes` at a time."""
        bounds = [(self.local_id(builder, d, item), self.tile[d]) for d in range(3) if self.extents[d] != self.tile[d]]
        if self.items % lanes:
            bounds.append((item, self.items))
        narrow = [(builder.emit(ops.TRUNC, value, type=I32, nsw=True), Const(I32, limit)) for value, limit in bounds]
        return [builder.emit(ops.SLT, value, limit) for value, limit in narrow]
