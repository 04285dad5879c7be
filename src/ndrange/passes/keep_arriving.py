"""For devices whose barriers need every item: one that returns or faults goes on arriving, and does nothing else.

Before:  if %i >= %n: return;  A;  barrier;  B
After:   %alive = %i < %n;  if %alive: A;  barrier;  if %alive: B

The others stop at the first barrier after a fault, and a group with nobody alive leaves its loops. Both are told
through a cell of local memory that holds the number of a barrier, so that a late reader is not misled by an early
writer: the whole group reads the same answer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ndrange.analysis.paths import barriers_after_checks
from ndrange.analysis.structure import Break, If, Loop, Node, Retire, descendants, has_barrier, results, structure
from ndrange.analysis.uniformity import across_items
from ndrange.ir import I32, Block, Builder, Const, Edge, Function, Instr, Param, Value, Variable, make, ops
from ndrange.ir.clone import clone_function
from ndrange.passes.lower_reports import RECORD_FAULT, record_of
from ndrange.passes.promote import demote_values, promote_variables

_ZERO, _ONE = Const(I32, 0), Const(I32, 1)


def keep_arriving(kernel: Function, fault_words: int, fenced: bool = False) -> bool:
    """Return False, with nothing changed, if the items may disagree on a barrier or need memory to find the next.

    If `fenced`, more barriers stand wherever paths join or leave a loop that has one, so each stretch has one end.
    """
    if not any(instr.op is ops.BARRIER for instr in kernel.instrs()):
        return True
    copy = clone_function(kernel)
    after_checks = barriers_after_checks(copy)
    nodes = structure(copy)
    if nodes is None:
        return False
    shapes = across_items(nodes)
    if shapes.divergent_barrier(nodes):
        return False
    leavers = (node for node in descendants(nodes) if isinstance(node, Retire))
    needs_fences = fenced and any(has_barrier(node) for node in nodes if not isinstance(node, Instr))
    if not after_checks and not needs_fences and all(shapes.same_for_group(node.test) for node in leavers):
        return True
    unknown = _unknown_to_the_dead(nodes)
    if any(isinstance(node, If | Break) and node.test in unknown for node in _spine(nodes)):
        return False
    _Writer(kernel, unknown, after_checks, fault_words, fenced).write(nodes)
    return True


def _steers(node: Node) -> bool:
    """Whether the dead must go through a node that stands beside barriers."""
    return isinstance(node, Break) or has_barrier(node)


def _spine(nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes that steer, at any depth, and the instructions beside them."""
    for node in nodes:
        if isinstance(node, Instr) or _steers(node):
            yield node
            if isinstance(node, If):
                yield from _spine(node.arms[0].nodes + node.arms[1].nodes)
            elif isinstance(node, Loop):
                yield from _spine(node.nodes)


def _unknown_to_the_dead(nodes: list[Node]) -> set[Value]:
    """The values that depend on memory, or on control flow that has no barrier."""
    spine = list(_spine(nodes))
    inputs: dict[Value, Sequence[Value]] = {}
    for node in spine:
        if isinstance(node, Instr) and (node.op.pure or node.op is ops.ALLOCA):
            inputs[node] = node.args
        elif isinstance(node, If):
            inputs.update(zip(node.results, zip(*(arm.values for arm in node.arms), strict=True), strict=True))
        elif isinstance(node, Loop):
            inputs.update(zip(node.params, zip(node.initial, node.next, strict=True), strict=True))
            inputs.update(zip(node.results, zip(*(leave.values for leave in node.breaks), strict=True), strict=False))
    users: dict[Value, list[Value]] = {}
    for value, operands in inputs.items():
        for operand in operands:
            users.setdefault(operand, []).append(value)
    waiting = [value for node in descendants(nodes) for value in results(node) if value not in inputs]
    unknown = set(waiting)
    while waiting:
        fresh = set(users.get(waiting.pop(), ())) - unknown
        unknown |= fresh
        waiting += fresh
    return unknown


def _announce(cell: Value, number: Value) -> Instr:
    """Many items may store at once. PoCL 7.1 keeps only what the last item did, unless the store is volatile."""
    return make(ops.STORE, cell, number, align=4, volatile=True)


class _Writer:
    """Turns the tree back into blocks."""

    def __init__(
        self, kernel: Function, unknown: set[Value], after_checks: set[Instr], fault_words: int, fenced: bool
    ) -> None:
        self.fenced = fenced
        self.kernel, self.unknown, self.after_checks, self.fault_words = kernel, unknown, after_checks, fault_words
        kernel.blocks = [Block()]
        self.builder = Builder(kernel)
        self.alive, self.barriers = (self.builder.emit(ops.ALLOCA, size=4, align=4) for _ in range(2))
        self.faulted_before, self.alive_at = (Variable(name, "local", 4, 4) for name in ("faulted_before", "alive_at"))
        self.leave, self.died, self.faulted = self.builder.new_block(), Block(), Block()
        self.leave.instrs.append(make(ops.RETURN))
        self.counting: set[Instr] = set()  # the barriers at which the living are counted

    def write(self, nodes: list[Node]) -> None:
        self._store(self.alive, _ONE)
        self._store(self.barriers, _ONE)
        if self.after_checks or any(isinstance(node, Loop) for node in _spine(nodes)):
            self._store(self.faulted_before, _ZERO)
            self._store(self.alive_at, _ZERO)
            self.builder.emit(ops.BARRIER)
        self._sequence(nodes, self.leave, steered=True)
        self.builder.jump(self.leave)
        defined = (value for block in self.kernel.blocks for value in (*block.params, *block.instrs))
        demote_values(self.kernel, [value for value in defined if value in self.unknown and value.type.bits])
        promote_variables(self.kernel)

    def _load(self, cell: Value) -> Value:
        return self.builder.emit(ops.LOAD, cell, type=I32, align=4)

    def _store(self, cell: Value, value: Value) -> None:
        self.builder.emit(ops.STORE, cell, value, align=4)

    def _block(self, params: Sequence[Param]) -> Block:
        block = self.builder.new_block()
        block.params = list(params)
        return block

    def _go_if(self, test: Value, target: Block | Edge) -> None:
        onward = self.builder.new_block()
        self.builder.branch(test, target, onward)
        self.builder.block = onward

    def _sequence(self, nodes: list[Node], after_loop: Block, steered: bool) -> None:
        """Where it is `steered`, the dead come along, and skip each run of other nodes."""
        run: list[Node] = []
        for node in nodes:
            if not steered or (isinstance(node, Instr) and node not in self.unknown):
                self._node(node, after_loop, steered=False)
            elif _steers(node):
                self._for_the_living(run)
                self._node(node, after_loop, steered=True)
                run = []
            else:
                run.append(node)
        self._for_the_living(run)

    def _for_the_living(self, nodes: list[Node]) -> None:
        if not nodes:
            return
        builder = self.builder
        end, self.died, self.faulted = builder.new_block(), builder.new_block(), builder.new_block()
        self._go_if(builder.emit(ops.EQ, self._load(self.alive), _ZERO), end)
        self._sequence(nodes, end, steered=False)
        builder.jump(end)
        builder.block = self.faulted
        builder.block.instrs.append(_announce(self.faulted_before, self._load(self.barriers)))
        builder.jump(self.died)
        builder.block = self.died
        self._store(self.alive, _ZERO)
        builder.jump(end)
        builder.block = end

    def _node(self, node: Node, after_loop: Block, steered: bool) -> None:
        builder = self.builder
        if isinstance(node, Instr):
            self._instruction(node)
        elif isinstance(node, Break):
            self._fence(steered)
            self._go_if(node.test, Edge(after_loop, node.values))
        elif isinstance(node, Retire):
            self._unless(builder.emit(ops.XOR, node.test, Const(node.test.type, 1)), node.nodes, self.died)
        elif isinstance(node, If):
            starts, end = (builder.new_block(), builder.new_block()), self._block(node.results)
            builder.branch(node.test, *starts)
            for builder.block, arm in zip(starts, node.arms, strict=True):
                self._sequence(arm.nodes, after_loop, steered)
                self._fence(steered)
                builder.jump(end, *arm.values)
            builder.block = end
            self._fence(steered)
        else:
            header, end = self._block(node.params), self._block(node.results)
            builder.jump(header, *node.initial)
            builder.block = header
            if steered:
                self.counting.add(self._barrier_of_every_trip(node))
            self._sequence(node.nodes, end, steered)
            self._fence(steered)
            builder.jump(header, *node.next)
            builder.block = end
            self._fence(steered)

    def _fence(self, steered: bool) -> None:
        if steered and self.fenced:
            self.builder.emit(ops.BARRIER)

    def _barrier_of_every_trip(self, loop: Loop) -> Instr:
        for node in loop.nodes:
            if isinstance(node, Instr) and node.op is ops.BARRIER:
                return node
        loop.nodes.insert(0, barrier := make(ops.BARRIER))
        if self.after_checks:
            self.after_checks.add(barrier)
        return barrier

    def _unless(self, test: Value, nodes: list[Node], target: Block) -> None:
        onward = self.builder.new_block()
        self._go_if(test, onward)
        self._sequence(nodes, target, steered=False)
        self.builder.jump(target)
        self.builder.block = onward

    def _instruction(self, instr: Instr) -> None:
        if instr.op is ops.BARRIER:
            self._barrier(instr)
        elif instr.op is ops.CHECK:
            words = record_of(instr, self.fault_words)
            self._unless(instr.args[0], [make(ops.CALL, *words, callee=RECORD_FAULT, returns=())], self.faulted)
        else:
            self.builder.block.instrs.append(instr)

    def _barrier(self, barrier: Instr) -> None:
        builder, number = self.builder, self._load(self.barriers)
        if barrier in self.counting:
            self._for_the_living([_announce(self.alive_at, number)])
        builder.block.instrs.append(barrier)
        if barrier in self.counting:
            lead = builder.emit(ops.SUB, self._load(self.alive_at), number)
            self._go_if(builder.emit(ops.SLT, lead, _ZERO), self.leave)
        if barrier in self.after_checks:
            faulted = builder.emit(ops.EQ, self._load(self.faulted_before), number)
            self._store(self.alive, builder.emit(ops.SELECT, faulted, _ZERO, self._load(self.alive)))
        self._store(self.barriers, builder.emit(ops.ADD, number, _ONE))
