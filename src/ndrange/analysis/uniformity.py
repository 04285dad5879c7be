"""The shape of every value in a structured kernel, given which instructions number its items."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ndrange.analysis import shapes
from ndrange.analysis.shapes import GANG, GROUP, UNKNOWN, VARYING, Shape
from ndrange.analysis.structure import Break, If, Loop, Node, Retire, descendants, has_barrier
from ndrange.ir import Const, Instr, Op, Undef, Value, ops

# Whether each of its operands holds in every lane of the gang. It may say no where that is hard to tell.
FOR_ALL_LANES = Op("for_all_lanes", ("...",), "i1", reads=True)
FIRST_LANE = Op("first_lane", ("int",), "same", reads=True)  # where all lanes are active


class Uniformity:
    """Index it with a value. Shapes describe the active lanes, which go through a loop's trips together."""

    def __init__(
        self,
        nodes: list[Node],
        lanes: int,
        items: int,
        sub_group_size: int,
        counts_items: Callable[[Instr], bool] = lambda instr: instr.op is ops.LOCAL_ID,
    ) -> None:
        self._counts_items = counts_items
        self.lanes, self.items = lanes, items
        self.sub_group_size = sub_group_size
        self._shapes: dict[Value, Shape] = {}
        self._uniform = shapes.uniform(lanes)
        counting = tuple(range(lanes))
        self._item = (
            Shape(GANG, lanes, counting, lanes) if items > lanes else Shape(GROUP, lanes, counting, shapes.KNOWN)
        )
        self._changed = True
        while self._changed:
            self._changed = False
            self._visit(nodes)

    def __getitem__(self, value: Value) -> Shape:
        if isinstance(value, Const) and value.type.kind == "int":
            return shapes.constant(self.lanes, value.signed)
        return self._shapes.get(value, self._uniform)

    def diverges(self, loop: Loop) -> bool:
        return not all(self[leave.test].uniform for leave in loop.breaks)

    def same_for_group(self, value: Value) -> bool:
        return self[value].uniform and self[value].level == GROUP

    def divergent_barrier(self, nodes: list[Node]) -> If | Break | None:
        """A test that decides whether a barrier is reached, and that the items of a group may not agree on."""
        for node in descendants(nodes):
            deciders = [node] if isinstance(node, If) else node.breaks if isinstance(node, Loop) else []
            split = next((decider for decider in deciders if not self.same_for_group(decider.test)), None)
            if split and has_barrier(node):
                return split
        return None

    def _visit(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Instr):
                self._shapes[node] = self._of_instr(node)
            elif isinstance(node, If):
                for arm in node.arms:
                    self._visit(arm.nodes)
                for result, *values in zip(node.results, *(arm.values for arm in node.arms), strict=True):
                    self._shapes[result] = self._of_choice([node.test], values, one_time=True)
            elif isinstance(node, Loop):
                self._visit_loop(node)
            elif isinstance(node, Retire):
                self._visit(node.nodes)

    def _visit_loop(self, loop: Loop) -> None:
        for param, value in zip(loop.params, loop.initial, strict=True):
            self._widen(param, value)
        self._visit(loop.nodes)
        for param, value in zip(loop.params, loop.next, strict=True):
            self._changed |= self._widen(param, value)
        breaks = loop.breaks
        for result, *values in zip(loop.results, *(leave.values for leave in breaks), strict=True):
            self._shapes[result] = self._of_choice([leave.test for leave in breaks], values, one_time=False)

    def _widen(self, param: Value, value: Value) -> bool:
        before = self._shapes.get(param)
        if isinstance(value, Undef):
            # It will be zero, which must not pass for a constant while later trips are unknown.
            self._shapes[param] = before or self._uniform
        else:
            self._shapes[param] = shapes.join(before or self[value], self[value])
        return self._shapes[param] != before

    def _of_choice(self, tests: Sequence[Value], values: Sequence[Value], one_time: bool) -> Shape:
        """`one_time` is false where lanes may take the same value on different trips."""
        options = [self[value] for value in values if not isinstance(value, Undef)] or [self._uniform]
        if not all(self[test].uniform for test in tests) and not (one_time and len(options) == 1):
            return shapes.mixed(options) if one_time else UNKNOWN
        joined = options[0]
        for option in options[1:]:
            joined = shapes.join(joined, option)
        level = GROUP if all(map(self.same_for_group, tests)) else GANG
        return joined if joined.known else joined._replace(level=max(joined.level, level))

    def _of_instr(self, instr: Instr) -> Shape:
        op = instr.op
        if self._counts_items(instr):
            return self._item
        if op.pure and instr.args:
            operands = tuple(self[arg] for arg in instr.args)
            return shapes.transfer(op, instr.type, instr.args[0].type, "nsw" in instr.attrs, operands)
        if op.pure or instr.type.kind == "void":
            return self._uniform
        if op in (ops.LOAD, ops.ATOMIC_LOAD):
            address = self[instr.args[0]]
            run = shapes.equal_run(address) if address.level != VARYING else 0
            # A run whose lanes are all idle loads nothing, so another gang cannot take its value.
            level = max(address.level, GROUP if instr.removable and run == self.lanes else GANG)
            return self._equal_in_runs(instr, level, run)
        if op in (ops.CLOCK, FOR_ALL_LANES, FIRST_LANE):
            return self._equal_in_runs(instr, GANG, self.lanes)
        if op is ops.BALLOT:
            return self._equal_in_runs(instr, GANG, self.sub_group_size)
        if op is ops.SHUFFLE and (source := self[instr.args[2]]).level != VARYING:
            return self._equal_in_runs(instr, GANG, min(self.sub_group_size, shapes.equal_run(source)))
        return shapes.uniform(1, GANG) if self.lanes == 1 else UNKNOWN

    def _equal_in_runs(self, instr: Instr, level: int, run: int) -> Shape:
        in_runs = run > 1 and run * shapes.MOST_RUNS >= self.lanes and instr.type.kind != "float"
        return Shape(level, run, self._uniform.pattern) if run == self.lanes or in_runs else UNKNOWN


def across_items(nodes: list[Node]) -> Uniformity:
    """For items that each run alone, before their positions are lowered."""
    return Uniformity(nodes, 1, 2, 1, lambda instr: instr.op in (ops.LOCAL_ID, ops.GLOBAL_ID))
