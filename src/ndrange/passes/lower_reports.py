"""Turns `check`, `print` and `poll` into writes to the queue's report and reads of its stop flag (see `ir.abi`)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ndrange.analysis.loops import Loop, Loops
from ndrange.ir import I32, I64, Block, Builder, Const, Function, Instr, Param, Undef, Value, abi, make, ops
from ndrange.ir.graph import Graph
from ndrange.passes.reinterpret import to_word
from ndrange.passes.rewrite import rewrite

OnFault = Callable[[Builder], None] | None
RECORD_FAULT = "ndrange.record_fault"
_RELAXED: dict[str, Any] = {"order": "relaxed", "scope": "device"}


def _field(builder: Builder, block: str, name: str) -> Value:
    layout = abi.CONTROL if block == "control" else abi.REPORT
    return builder.offset(builder.emit(ops.CONTEXT, field=block), abi.field_offset(layout, name))


def lower_prints(function: Function, key_of: Callable[[Instr], int]) -> None:
    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is not ops.PRINT:
            return None
        words = [Const(I64, key_of(instr)), *(to_word(builder, value) for value in instr.args)]
        cursor = _field(builder, "control", "print_cursor")
        start = builder.emit(ops.ATOMIC_UPDATE, cursor, Const(I64, len(words)), update="add", **_RELAXED)
        fits, full, after = (builder.new_block() for _ in range(3))
        builder.branch(builder.emit(ops.ULT, start, Const(I64, max(0, abi.PRINT_WORDS - len(words)))), fits, full)
        builder.block = fits
        record = builder.emit(ops.MUL, start, Const(I64, 8))
        _store_words(builder, builder.emit(ops.PTR_ADD, _field(builder, "report", "printed"), record), words)
        builder.jump(after)
        builder.block = full
        _store_words(builder, _field(builder, "report", "print_overflowed"), [Const(I64, 1)])
        builder.jump(after)
        builder.block = after
        return Undef(instr.type)

    rewrite(function, lower)


def _store_words(builder: Builder, start: Value, words: list[Value]) -> None:
    for position, word in enumerate(words):
        builder.emit(ops.STORE, builder.offset(start, 8 * position), word, align=8, volatile=True)


def number_checks(function: Function, key_of: Callable[[Instr], int]) -> int:
    """Make the operands of each check, after its condition, what the recorder takes. Return the most of those."""
    most = 0

    def lower(builder: Builder, instr: Instr) -> None:
        nonlocal most
        if instr.op is ops.CHECK:
            condition, *details = instr.args
            work_item = [builder.emit(ops.GLOBAL_ID, dim=dim) for dim in range(3)]
            instr.args = [condition, Const(I64, key_of(instr)), *work_item, *details[: abi.FAULT_DETAILS]]
            most = max(most, len(instr.args) - 1)

    rewrite(function, lower)
    return most


def details_of(check: Instr) -> list[Value]:
    """Those of a check that `number_checks` has seen; none if some may have been cut off."""
    _condition, _site, _x, _y, _z, *details = check.args
    return details if len(details) < abi.FAULT_DETAILS else []


def record_of(check: Instr, words: int) -> list[Value]:
    """The arguments of the recorder."""
    return [*check.args[1:], *[Const(I64, 0)] * (words + 1 - len(check.args))]


def fault_recorder(words: int) -> Function:
    """The function that stops the launch and, for the first item to call it, writes the record.

    It takes the site, the item's ids and the details.
    """
    function = Function(RECORD_FAULT, [Block([Param(I64) for _ in range(words)])])
    builder = Builder(function)
    first, done = builder.new_block(), builder.new_block()
    stop = _field(builder, "control", "stop")
    was_stopped = builder.emit(ops.ATOMIC_UPDATE, stop, Const(I32, 1), update="exchange", **_RELAXED)
    builder.branch(builder.emit(ops.EQ, was_stopped, Const(I32, 0)), first, done)
    builder.block = first
    _store_words(builder, _field(builder, "report", "work_item"), list(function.params[1:]))
    _store_words(builder, _field(builder, "report", "fault_site"), [function.params[0]])
    builder.jump(done)
    done.instrs.append(make(ops.RETURN))
    return function


def insert_polls(function: Function, wanted: Callable[[Loop], bool]) -> set[Instr]:
    """Poll on each trip of the loops that are `wanted`, and of every cycle that is no natural loop."""
    loops = Loops(graph := Graph(function))
    headers = {loop.header: None for loop in loops.all if wanted(loop)}
    for block, incoming in graph.incoming.items() if not loops.reducible else ():
        if any(
            graph.index[source] >= graph.index[block] and not graph.dominates(block, source) for source, _ in incoming
        ):
            headers[block] = None
    for header in headers:
        header.instrs.insert(0, make(ops.POLL, location=header.terminator.location))
    return {header.instrs[0] for header in headers}


def lower_checks(function: Function, words: int, on_fault: OnFault = None) -> None:
    """For items that run alone: a failed check records the fault and returns, and a caller returns in turn.

    Checks that stand together share one branch.
    """
    leave = Block()
    leave.instrs.append(make(ops.RETURN, *(Undef(type) for type in function.returns)))
    pending: list[Instr] = []

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.CHECK:
            pending.append(instr)
            return Undef(instr.type)
        if pending and not instr.op.pure:
            _branch_on_checks(builder, pending, words, on_fault)
            pending.clear()
        if instr.op is ops.POLL:
            leave_if_stopped(builder, leave)
            return Undef(instr.type)
        return None

    for block in function.blocks if words else ():
        calls = [position for position, instr in enumerate(block.instrs) if instr.op is ops.CALL]
        for position in reversed(calls):
            block.instrs.insert(position + 1, make(ops.POLL))
    rewrite(function, lower)
    function.blocks += [leave]


def _branch_on_checks(builder: Builder, checks: list[Instr], words: int, on_fault: OnFault) -> None:
    """Each way out is separate: a shared one would have its values put together on the path that every item takes."""
    good, bad = builder.new_block(), builder.new_block()
    builder.branch(builder.all_of(check.args[0] for check in checks), good, bad)
    for check in checks:
        builder.block = bad
        if check is not checks[-1]:
            bad, culprit = builder.new_block(), builder.new_block()
            builder.branch(check.args[0], bad, culprit)
            builder.block = culprit
        builder.call(RECORD_FAULT, record_of(check, words))
        if on_fault:
            on_fault(builder)
        builder.emit(ops.UNREACHABLE)
    builder.block = good


def leave_if_stopped(builder: Builder, leave: Block) -> None:
    stop = builder.emit(ops.LOAD, _field(builder, "control", "stop"), type=I32, align=4, volatile=True)
    running = builder.new_block()
    builder.branch(builder.emit(ops.EQ, stop, Const(I32, 0)), running, leave)
    builder.block = running
