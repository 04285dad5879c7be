"""Checks the blocks that kernels get from `malloc`, which all lie in one variable, against a map of that heap.

The user's pointers into it are made to come from integers. So they are looked up, and the allocator's own are not.
"""

from __future__ import annotations

from ndrange.ir import I32, I64, POINTER, Builder, Const, Function, Instr, Op, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.subject import Subject

ALLOCATED = Op("allocated", ("i64", "i64", "pointer"), "void")  # the offset (0 for null), bytes, allocator's pointer
FREEING = Op("freeing", ("i1", "i64"), "void")  # whether the pointer is null, and its offset

_HEAP_SYMBOL = "_ZZN9__ndrange4heap"
_ZERO = Const(I64, 0)


def _calls(instr: Value, name: str) -> bool:
    return made_by(instr, ops.CALL) and instr.attrs["callee"].startswith(f"cuda.heap.{name}(")


def mark_heap(function: Function) -> None:
    builder = Builder(function)
    for block in function.blocks:
        instrs, block.instrs, builder.block = block.instrs, [], block
        for instr in instrs:
            builder.location = instr.location
            if _calls(instr, "release"):
                _mark_release(builder, instr)
            elif instr.op is ops.RESULT and _calls(call := instr.args[0], "allocate"):
                assert isinstance(call, Instr)
                _mark_allocation(builder, call, instr)
            block.instrs.append(instr)


def _offset(builder: Builder, heap: Value, pointer: Value) -> tuple[Value, Value, Value]:
    """The address, whether it is null, and else its offset."""
    address = builder.emit(ops.PTR_TO_INT, pointer)
    is_null = builder.emit(ops.EQ, address, _ZERO)
    distance = builder.emit(ops.SUB, address, builder.emit(ops.PTR_TO_INT, heap))
    return address, is_null, builder.emit(ops.SELECT, is_null, _ZERO, distance)


def _mark_allocation(builder: Builder, call: Instr, result: Instr) -> None:
    pointer = builder.emit(ops.RESULT, call, type=result.type, index=0)
    address, _, offset = _offset(builder, call.args[0], pointer)
    builder.emit(ALLOCATED, offset, call.args[2], pointer)
    opaque = builder.emit(ops.BOUNDED, address, low=-(2**63), high=2**63 - 1)
    result.op, result.args, result.attrs = ops.INT_TO_PTR, [opaque], {}


def _mark_release(builder: Builder, call: Instr) -> None:
    heap, pointer = call.args
    _, is_null, offset = _offset(builder, heap, pointer)
    builder.emit(FREEING, is_null, offset)
    own = builder.emit(ops.PTR_ADD, heap, offset)
    call.args = [heap, builder.emit(ops.SELECT, is_null, Const(pointer.type, 0), own)]


class Heap:
    """`size` is zero if the program has none."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.regions = subject, subject.regions
        variables = (each for name, each in subject.module.variables.items() if name.startswith(_HEAP_SYMBOL))
        self.variable = next(variables, None)
        self.size = self.variable.size if self.variable else 0

    def _map(self, builder: Builder) -> Value:
        return self.subject.word(builder, "heap map", POINTER["global"])

    def follow(self, builder: Builder, mark: Instr) -> None:
        if mark.op is ALLOCATED:
            builder.call("sanitize.heap.note_allocation(global*i4,i8,i8)", [self._map(builder), *mark.args[:2]])
            return
        (is_null, offset), size = mark.args, Const(I64, self.size)
        (end,) = builder.call("sanitize.heap.note_free(global*i4,i8,i8)", [self._map(builder), offset, size], [I64])
        is_right = builder.emit(ops.OR, is_null, builder.emit(ops.SLT, _ZERO, end))
        self.subject.stop_unless(builder, is_right, self.subject.site(builder, "free"), [end])

    def may_hold(self, builder: Builder, pointer: Value) -> bool:
        return bool(self.size) and TABLE in self.regions.candidates(builder.function, pointer)

    def guard(self, builder: Builder, address: Value, size: Value, writes: bool) -> None:
        emit, root = builder.emit, self.regions.root_of(self.variable) if self.variable else None
        assert root is not None
        offset = emit(ops.SUB, address, self.regions.start_of(builder, root))
        is_outside = emit(ops.OR, emit(ops.ULE, Const(I64, self.size), offset), emit(ops.EQ, size, _ZERO))
        granule = emit(ops.SELECT, is_outside, _ZERO, emit(ops.LSHR, offset, Const(I64, 4)))
        entry = emit(ops.PTR_ADD, self._map(builder), emit(ops.MUL, granule, Const(I64, 4), nsw=True))
        end = emit(ops.SEXT, emit(ops.LOAD, entry, type=I32, align=4), type=I64)
        holds = emit(ops.OR, is_outside, emit(ops.SLE, emit(ops.ADD, offset, size), end))
        self.subject.stop_unless(builder, holds, self.subject.site(builder, "heap", writes), [end, size])
