"""Which loops may wait for another work-item, and which are sure to end soon."""

from __future__ import annotations

from collections.abc import Iterable

from ndrange.analysis.loops import Loop
from ndrange.ir import Const, Instr, Param, Value, ops
from ndrange.ir.graph import passed_values
from ndrange.ir.nodes import made_by


def _sources(loop: Loop, roots: Iterable[Value]) -> set[Value]:
    """The values of the loop that `roots` depend on. A block parameter also depends on every branch."""
    inside = set(loop.values())
    tests = [block.terminator.args[0] for block in loop.blocks if block.terminator.op is ops.BRANCH]
    incoming = {param: tests + values for param, values in passed_values(loop.blocks).items()}
    found: set[Value] = set()
    waiting = list(roots)
    while waiting:
        if (value := waiting.pop()) in inside and value not in found:
            found.add(value)
            waiting += value.args if isinstance(value, Instr) else incoming.get(value, ())
    return found


def _watches_memory(instr: Instr, loop: Loop) -> bool:
    if instr.op is ops.ATOMIC_LOAD or (instr.op is ops.LOAD and not instr.removable):
        return instr.args[0].type.space != "private"
    if instr.op not in (ops.ATOMIC_CAS, ops.ATOMIC_UPDATE):
        return False

    def moves(value: Value) -> bool:
        return any(not (isinstance(part, Instr) and part.op.pure) for part in _sources(loop, [value]))

    # Probing a table, retrying with the value just seen, and taking tickets all get on without help.
    if moves(instr.args[0]):
        return False
    if instr.op is ops.ATOMIC_CAS:
        return not moves(instr.args[1])
    takes_ticket = instr.attrs["update"] in ("add", "sub")
    return not (takes_ticket and isinstance(instr.args[1], Const) and instr.args[1].bits)


def _only_retries(loop: Loop) -> bool:
    """Whether it goes round only when a swap has not found what was just read, and so another item has got on."""

    def is_fresh(expected: Value, swap: Instr) -> bool:
        is_read = made_by(expected, ops.LOAD, ops.ATOMIC_LOAD) and _bits(expected.args[0]) is _bits(swap.args[0])
        return expected is swap or (is_read and not loop.is_fixed(expected))

    def leaves_on_success(branch: Instr) -> bool:
        if branch.op is not ops.BRANCH or not made_by(test := branch.args[0], ops.EQ, ops.NE):
            return False
        for swap, expected in (map(_bits, sides) for sides in (test.args, test.args[::-1])):
            if made_by(swap, ops.ATOMIC_CAS) and _bits(swap.args[1]) is expected:
                sources = passed.get(expected, [expected]) if expected in loop.header.params else [expected]
                leaves = branch.edges[test.op is ops.NE].block not in loop.blocks
                return leaves and all(is_fresh(_bits(source), swap) for source in sources)
        return False

    passed, avoiding = passed_values(loop.blocks), {loop.header}
    for block in loop.blocks:
        if block in avoiding and not leaves_on_success(block.terminator):
            if loop.header in block.successors:
                return False
            avoiding.update(block.successors)
    return not loop.children


def _bits(value: Value) -> Value:
    return _bits(value.args[0]) if made_by(value, ops.BITCAST, ops.SPACE_CAST) else value


def may_spin(loop: Loop) -> bool:
    """Whether the loop's end may hang on a write by another item of the same group."""
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    if any(instr.op in (ops.PAUSE, ops.BARRIER) for instr in instrs) or is_counted(loop):
        return False
    watchers = {instr for instr in instrs if _watches_memory(instr, loop)}
    if not watchers or _only_retries(loop):
        return False
    tests = [block.terminator.args[0] for block in loop.blocks if block.terminator.op is ops.BRANCH]
    exits = [block.terminator.args[0] for block in loop.exiting_blocks()]
    return not watchers.isdisjoint(_sources(loop, exits if len(exits) == len(tests) else tests))


def counter_limit(loop: Loop) -> Value | None:
    """The limit that ends the loop, if its header compares one with a counter that moves steadily towards it."""
    branch = loop.header.terminator
    if branch.op is not ops.BRANCH or all(target in loop.blocks for target in loop.header.successors):
        return None
    test, stays = branch.args[0], branch.edges[0].block in loop.blocks
    if not made_by(test, ops.SLT, ops.SLE) or test.args[0].type.bits > 32:
        return None
    low, high = test.args
    for counter, limit, rises in ((low, high, stays), (high, low, not stays)):
        if isinstance(counter, Param) and counter in loop.header.params:
            position = loop.header.params.index(counter)
            steps = [edge.args[position] for _, edge in loop.back_edges]
            if all(_steps(step, counter, rises) for step in steps):
                return limit
    return None


def is_counted(loop: Loop) -> bool:
    return counter_limit(loop) is not None


def _steps(next: Value, counter: Value, rises: bool) -> bool:
    if not (made_by(next, ops.ADD) and next.args[0] is counter and "nsw" in next.attrs):
        return False
    return isinstance(step := next.args[1], Const) and (step.signed > 0) == rises
