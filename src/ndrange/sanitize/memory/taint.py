"""Which values and which memory of a kernel may ever be undefined. All else needs no shadow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from ndrange.analysis.pointers import WRITERS
from ndrange.ir import I1, Const, Function, Instr, Location, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.memory import VARIABLES, Undefined
from ndrange.sanitize.regions import UNINITIALIZED
from ndrange.sanitize.subject import Subject

MOVES = frozenset({ops.BITCAST, ops.TRUNC, ops.ZEXT, ops.SEXT, ops.PTR_TO_INT, ops.INT_TO_PTR, ops.SPACE_CAST})
_GLOBAL = "global"
_LONGEST_SEARCH = 64


def constant_shift(instr: Instr) -> int | None:
    """The bits by which it moves its first operand up, or for a negative number down."""
    if len(instr.args) != 2 or not isinstance(amount := instr.args[1], Const):
        return None
    if instr.op is ops.MUL and amount.bits.bit_count() == 1:
        return amount.bits.bit_length() - 1
    direction = {ops.SHL: 1, ops.LSHR: -1, ops.ASHR: -1}.get(instr.op)
    return None if direction is None else direction * (amount.bits % instr.type.bits)


class Taint:
    """A value in `values` may be undefined; one that is also in `partial` may be so in only some of its bytes.

    Memory is known by its root's number, and roots that may be the same memory share their fate.
    """

    def __init__(self, subject: Subject, undefined: Undefined) -> None:
        self.subject, self.regions, self.undefined = subject, subject.regions, undefined
        self.roots: dict[Value, set[int]] = {}  # by pointer
        self.scattered: set[int] = set()  # see `Notes`
        self._flows: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._byte_flows: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._sources: list[Hashable] = []
        self._byte_sources: list[Hashable] = []
        self._stores: list[tuple[Hashable, int]] = []
        instrs = [(f, instr) for f in subject.functions for instr in f.instrs() if instr in subject.original]
        for function, instr in instrs:
            for pointer, _ in subject.accesses(instr):
                self.roots.setdefault(pointer, set()).update(self.regions.candidates(function, pointer))
        used = set[int]().union(*self.roots.values())
        self._looks_up, self._untracked = TABLE in used, self._find_untracked(used)
        for function, instr in instrs:
            self._connect(function, instr)
        for param, (_, position, sources) in self.regions.joins.items():
            for _, source in sources:
                self._carry(source.args[position], param)
        self._sources += [self._memory(number) for number in used if self._starts_undefined(number)]
        reached = _reach(self._sources, self._flows)
        self.values = {node for node in reached if isinstance(node, Value)}
        self.partial = _reach([node for node in self._byte_sources if node in reached], self._byte_flows) & self.values
        self.tracked = {number for number in used - self._untracked if self._memory(number) in reached}
        self.spoiled = {number for source, number in self._stores if source in reached} & self.tracked

    def only_read(self, values: Iterable[Value]) -> Location | None:
        """The line where whatever is undefined in `values` was read from memory, if there is just one."""
        seen, waiting, reads = set[Value](), list(values), dict[object, Location | None]()
        while waiting and len(seen) < _LONGEST_SEARCH:
            if (value := waiting.pop()) in seen or value not in self.values:
                continue
            seen.add(value)
            if value in self.regions.joins:
                _, position, sources = self.regions.joins[value]
                waiting += [source.args[position] for _, source in sources]
            elif made_by(value, ops.LOAD, UNINITIALIZED):
                place = value.location if value.op is ops.LOAD else None
                reads[place and place[:2]] = place
            elif isinstance(value, Instr):
                waiting += call.args if made_by(call := value.args[0], ops.CALL) else value.args
        return reads.popitem()[1] if len(reads) == 1 and not waiting else None

    def _find_untracked(self, used: set[int]) -> set[int]:
        """A recursive function may write another frame's variables through a pointer that cannot be followed."""
        roots = self.regions.roots
        numbers = {number for number in used if roots[number].kind in ("constant", "none")}
        if self.regions.elsewhere.number in used:
            numbers |= {root.number for root in (self.regions.elsewhere, *self.regions.escaped)}
            numbers = {number for number in numbers if roots[number].kind != "local"}
        return numbers

    def _memory(self, number: int) -> Hashable:
        root = self.regions.roots[number]
        if root.kind != "global":
            return number
        position = VARIABLES if root.parameter is None else root.parameter
        return _GLOBAL if self._looks_up else (_GLOBAL, dict(self.undefined.aliases).get(position, position))

    def _starts_undefined(self, number: int) -> bool:
        root, undefined = self.regions.roots[number], self.undefined
        if root.kind == "local":
            return not root.is_internal
        if root.kind != "global":
            return False
        if self._looks_up:
            return undefined.elsewhere or bool(undefined.parameters)
        return (VARIABLES if root.parameter is None else root.parameter) in undefined.parameters

    def may_be_poisoned(self, pointer: Value) -> bool:
        roots = [self.regions.roots[number] for number in self.roots[pointer]]
        if (poisoned := self.undefined.poisoned) is None or any(root.kind not in ("global", "none") for root in roots):
            return False
        return TABLE in self.roots[pointer] or any(root.parameter in poisoned for root in roots)

    def _memories(self, pointer: Value) -> list[Hashable]:
        """One access cannot have a shadow for only some of its roots, so they are tracked together."""
        memories = list({self._memory(number) for number in self.roots.get(pointer, set()) - self._untracked})
        for first, second in zip(memories, memories[1:] + memories[:1], strict=True):
            self._flows[first].append(second)
        return memories

    def _carry(self, source: Hashable, target: Value) -> None:
        self._flows[source].append(target)
        if target.type.kind == "int" and target.type is not I1:
            self._byte_flows[source].append(target)

    def _connect(self, function: Function, instr: Instr) -> None:
        op, args = instr.op, instr.args
        if op is UNINITIALIZED:
            self._sources.append(instr)
        elif op is ops.RETURN:
            for index, value in enumerate(args):
                self._flows[value].append((function.name, index))
        elif op is ops.RESULT:
            self._connect_result(instr)
        elif op.pure or op is ops.SHUFFLE:
            self._connect_pure(instr)
        elif self.subject.accesses(instr):
            self._connect_access(instr)

    def _connect_result(self, instr: Instr) -> None:
        call = instr.args[0]
        assert isinstance(call, Instr)
        if call.attrs.get("callee") in self.subject.module.functions:
            self._flows[call.attrs["callee"], instr.attrs["index"]].append(instr)
            self._byte_sources.append(instr)
        else:
            for arg in call.args:
                self._flows[arg].append(instr)

    def _connect_pure(self, instr: Instr) -> None:
        keeps_bytes = instr.op in MOVES or instr.op in (ops.SELECT, ops.SHUFFLE, ops.AND, ops.OR, ops.XOR)
        for arg in instr.args:
            if keeps_bytes or constant_shift(instr) is not None:
                self._carry(arg, instr)
            else:
                self._flows[arg].append(instr)
        packs = made_by(instr, ops.AND, ops.ZEXT) or constant_shift(instr) is not None
        if packs and instr.type.bits > 8 and instr.args[0].type is not I1:
            self._byte_sources.append(instr)

    def _connect_access(self, instr: Instr) -> None:
        op, targets = instr.op, self._memories(instr.args[0])
        if instr.type.kind != "void":
            self._byte_sources.append(instr)
            for memory in targets:
                self._flows[memory].append(instr)
        is_update = op is ops.ATOMIC_CAS or instr.attrs.get("update", "exchange") != "exchange"
        if op in WRITERS and not is_update:
            if not _writes_element(instr):
                self.scattered |= self.roots[instr.args[0]]
            for source in self._memories(instr.args[1]) if op is ops.COPY else [instr.args[1]]:
                self._flows[source] += targets
                self._stores += [(source, number) for number in self.roots[instr.args[0]]]


def _writes_element(instr: Instr) -> bool:
    """Whether it has the form `p[i] = number`."""
    if instr.op in (ops.COPY, ops.FILL) or not made_by(pointer := instr.args[0], ops.PTR_ADD):
        return False
    step, size = pointer.args[1], instr.args[1].type.size
    if made_by(step, ops.MUL) and isinstance(step.args[1], Const):
        return step.args[1].bits == size
    return size == 1 and not isinstance(step, Const)


def _reach(sources: list[Hashable], flows: dict[Hashable, list[Hashable]]) -> set[Hashable]:
    reached, waiting = set(sources), list(sources)
    while waiting:
        for target in flows.get(waiting.pop(), ()):
            if target not in reached:
                reached.add(target)
                waiting.append(target)
    return reached
