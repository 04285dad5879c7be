"""`while` and `for`. A loop is translated again until the types at its head take all that its body sends back."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ndrange.errors import CompileError
from ndrange.frontends.python import expressions, sequences, statements
from ndrange.frontends.python.emitter import ONE, ZERO, Emitter
from ndrange.frontends.python.frame import Frame, Loop
from ndrange.frontends.python.merging import Meeting, Path, Variables, jump
from ndrange.frontends.python.values import UNBOUND, Conflict, MaybeUnbound, Memory, Range, Scalar, is_static, type_of
from ndrange.ir import I64, TRUE, Block, Const, Instr, Param, Value, make, ops

# A longer tuple of constants is a table to loop over. A shorter range is unrolled if it translates no other way.
MAX_UNROLLED_CONSTANTS = 64

_LARGEST = 2**63 - 1
_FAR_BELOW, _FAR_ABOVE = Const(I64, -(2**62)), Const(I64, 2**62)
_SIZES = (ops.GLOBAL_SIZE, ops.LOCAL_SIZE, ops.NUM_GROUPS, ops.SUB_GROUP_SIZE)

# Starts an iteration: returns the paths into the body, and the paths that are finished.
Test = Callable[[], tuple[list[Path], list[Path]]]


def run_while(frame: Frame, node: ast.While) -> None:
    _finish(frame, node, *_repeat(frame, node, lambda: statements.branch(frame, node.test)))


def run_for(frame: Frame, node: ast.For) -> None:
    emit = frame.emit
    value = expressions.evaluate(frame, node.iter)
    frame.at(node.iter)
    sequence = sequences.as_sequence(emit, value)
    count = (
        None if isinstance(sequence, Range) and not _is_constant(emit, sequence) else sequences.length(emit, sequence)
    )
    short = isinstance(count, Const) and count.bits <= MAX_UNROLLED_CONSTANTS
    if isinstance(count, Const) and sequences.has_tuple(sequence) and (short or not _is_table(sequence)):
        _finish(frame, node, *_unroll(frame, node, sequence, count.bits))
        return
    restore = _snapshot(frame)
    try:
        exits = _count(frame, node, sequence, count)
    except CompileError:
        if not (short and isinstance(count, Const)) or frame.stale or emit.past_limit:
            raise
        # The body may need the variable as a constant: to index a tuple of arrays, say, or to grow a tuple.
        restore()
        exits = _unroll(frame, node, sequence, count.bits)
    _finish(frame, node, *exits)


def _is_constant(emit: Emitter, sequence: Range) -> bool:
    return all(isinstance(part, Const) for part in sequences.range_bounds(emit, sequence))


def _is_table(sequence: Any) -> bool:
    return isinstance(sequence, tuple) and all(is_static(item) and type_of(item) for item in sequence)


def _snapshot(frame: Frame) -> Callable[[], None]:
    """Returns a function that undoes all that is translated from now on."""
    checkpoint, variables = frame.emit.checkpoint(), dict(frame.variables)
    returns, loops = len(frame.returns), len(frame.loops)

    def restore() -> None:
        frame.emit.roll_back(checkpoint)
        frame.variables, frame.reachable = dict(variables), True
        del frame.returns[returns:], frame.loops[loops:]

    return restore


def _finish(frame: Frame, node: ast.While | ast.For, finished: list[Path], breaks: list[Path]) -> None:
    if node.orelse and frame.resume(finished):
        statements.run(frame, node.orelse)
        finished = frame.leave()
    frame.at(node)
    frame.resume(finished + breaks, frame.liveness.after[node])


def _unroll(frame: Frame, node: ast.For, sequence: Any, count: int) -> tuple[list[Path], list[Path]]:
    breaks = []
    for index in range(count):
        frame.at(node.iter)
        item = sequences.item(frame.emit, sequence, Const(I64, index))
        statements.assign(frame, node.target, item, lambda name, value: frame.write(name, value, unrolled=True))
        loop = _run_body(frame, node)
        breaks += loop.breaks
        if not frame.resume(loop.continues, frame.liveness.at_head[node]):
            break
    return frame.leave(), breaks


def _run_body(frame: Frame, node: ast.While | ast.For) -> Loop:
    frame.loops.append(loop := Loop(frame.emit.builder.block, frame.liveness.assigned[node]))
    statements.run(frame, node.body)
    frame.loops.pop()
    loop.continues += frame.leave()
    return loop


def _count(frame: Frame, node: ast.For, sequence: Any, count: Value | None) -> tuple[list[Path], list[Path]]:
    emit = frame.emit
    if isinstance(sequence, Range):
        start, stop, step = sequences.range_bounds(emit, sequence)
        forward = _check_range(emit, stop, step)
    else:
        assert count is not None
        start, stop, step, forward = ZERO, count, ONE, TRUE
    counter = Param(I64)

    def test() -> tuple[list[Path], list[Path]]:
        frame.at(node.iter)
        below, above = (emit.op(ops.SLT, *pair) for pair in ((counter, stop), (stop, counter)))
        frame.emit.builder.block, done = emit.fork(emit.op(ops.SELECT, forward, below, above))
        finished = Path(done, dict(frame.variables))
        if isinstance(sequence, Range):
            statements.assign(frame, node.target, Scalar(sequences.counter_type(sequence), counter))
        else:
            statements.assign(frame, node.target, sequences.item(emit, sequence, counter))
        return frame.leave(), [finished]

    return _repeat(frame, node, test, (counter, start, step))


def _check_range(emit: Emitter, stop: Value, step: Value) -> Value:
    """Make sure that the counter moves and cannot overflow. Returns whether it counts up."""
    positive = _is_positive(step)
    forward = TRUE if positive else emit.op(ops.SLT, ZERO, step)
    if emit.dialect.trusted or step in (ONE, Const(I64, -1)):
        return forward
    if not positive:
        emit.check(emit.op(ops.NE, step, ZERO), "assert", "the step of `range` is zero")
    if not (_is_small(stop) and _is_small(step)):
        upward = emit.op(ops.SLE, stop, emit.op(ops.SUB, Const(I64, _LARGEST + 1), step))
        downward = emit.op(ops.SLE, emit.op(ops.SUB, Const(I64, _LARGEST), step), stop)
        # The second test implies the first, and is one that ranges can decide.
        far = [emit.op(ops.SLT, *pair) for end in (stop, step) for pair in ((_FAR_BELOW, end), (end, _FAR_ABOVE))]
        safe = emit.op(ops.OR, emit.op(ops.SELECT, forward, upward, downward), emit.all_of(far))
        emit.check(safe, "assert", "the end of `range` is within one step of the 64-bit limit")
    return forward


def _is_positive(value: Value) -> bool:
    return value.signed > 0 if isinstance(value, Const) else isinstance(value, Instr) and value.op in _SIZES


def _is_small(value: Value) -> bool:
    if isinstance(value, Const):
        return abs(value.signed) < 2**62
    return isinstance(value, Instr) and value.op in (ops.SEXT, ops.ZEXT, *_SIZES)


def _repeat(
    frame: Frame, node: ast.While | ast.For, test: Test, counter: tuple[Param, Value, Value] | None = None
) -> tuple[list[Path], list[Path]]:
    """Emit the loop, and return the paths that finish it and those that break. `counter` has its start and step."""
    emit, live, assigned = frame.emit, frame.liveness.at_head[node], frame.liveness.assigned[node]
    meeting, entry, restore, births = Meeting(emit), frame.path(), _snapshot(frame), len(emit.declarations)
    unchanged = {name: value for name, value in entry.variables.items() if name not in assigned}
    templates = {name: _first_template(meeting, entry.variables.get(name, UNBOUND)) for name in sorted(live & assigned)}
    while True:
        head = emit.builder.new_block()
        head.params = meeting.parameters(templates.values())
        frame.at(node)
        jump(emit, meeting, entry, head, templates)
        emit.builder.block, frame.variables = head, unchanged | templates
        entering, finished = test()
        loop = _run_body(frame, node) if frame.resume(entering) else Loop(head, assigned)
        frame.at(node)
        if not frame.resume(loop.continues, live):
            break
        back = frame.leave()[0]
        wider = _widen(meeting, templates, back.variables, births)
        if all(wider[name] is template for name, template in templates.items()):
            jump(emit, meeting, back, head, templates)
            break
        if frame.stale:  # all of this is about to be discarded
            return finished, loop.breaks
        templates = wider
        restore()
    if counter is not None:
        _add_counter(emit, head, entry, back if loop.continues else None, *counter)
    return finished, loop.breaks


def _add_counter(
    emit: Emitter, head: Block, entry: Path, back: Path | None, counter: Param, start: Value, step: Value
) -> None:
    head.params.append(counter)
    entry.block.terminator.edges[0].args.append(start)
    if back is not None:
        following = make(ops.ADD, counter, step, location=emit.builder.location, nsw=True)
        back.block.instrs.insert(-1, following)
        back.block.terminator.edges[0].args.append(following)


def _first_template(meeting: Meeting, value: Any) -> Any:
    """A number that the loop assigns almost surely changes, and knowing so saves translating the loop twice."""
    if type_of(value) is not None or (isinstance(value, tuple) and all(map(type_of, value))):
        return meeting.loosen(value)
    return value


def _widen(meeting: Meeting, templates: Variables, variables: Variables, births: int) -> Variables:
    wider = {}
    for name, template in templates.items():
        value = variables.get(name, UNBOUND)
        if _birth(value) > births:
            value = Conflict("an array made in an earlier iteration", "make it once, before the loop")
        wider[name] = meeting.unite(template, value)
    return wider


def _birth(value: Any) -> int:
    if isinstance(value, tuple):
        return max(map(_birth, value), default=0)
    return _birth(value.value) if isinstance(value, MaybeUnbound) else value.birth if isinstance(value, Memory) else 0
