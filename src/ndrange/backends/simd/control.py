"""Runs barrier-free nodes for one gang. Uniform tests stay branches; the others narrow the mask.

Code runs only while some lane is active, so scalar code needs no mask.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, pairwise

from ndrange.analysis.shapes import VARYING
from ndrange.analysis.structure import Break, If, Loop, Node, Retire, descendants
from ndrange.analysis.uniformity import FIRST_LANE, FOR_ALL_LANES
from ndrange.backends.llvm.writer import LIKELY, UNLIKELY, Operand, integer, vector_of
from ndrange.backends.simd import effects, memory
from ndrange.backends.simd.bundles import find_bundles
from ndrange.backends.simd.gang import Cell, Gang, Mask
from ndrange.backends.simd.prefetch import Prefetcher
from ndrange.ir import TRUE, Instr, Param, Undef, Value, ops
from ndrange.ir.nodes import made_by

_LONGEST_COPIED_LOOP = 120


@dataclass
class Surroundings:
    """What the code of a gang needs from that of its group."""

    sub_group_size: int
    used: Collection[Value]
    deferred: Collection[Value]  # pure values that are left until they are asked for, and may never be
    alive: Cell | None  # the lanes that have not retired
    fault: Callable[[Sequence[Operand]], None]  # records these words and leaves
    stopped_label: str
    prefetcher: Prefetcher


@dataclass
class _Exit:
    """Where to go when no lane is left, and for a loop what its breaks fill in."""

    label: str
    results: Sequence[tuple[Param, Cell]] = ()
    masked: bool = False


class Control:
    def __init__(self, gang: Gang, surroundings: Surroundings) -> None:
        self.gang, self.around = gang, surroundings
        self.writer, self.shapes = gang.writer, gang.shapes
        self.mask_types = [vector_of("i1", gang.width)] * len(gang.starts)

    def run(self, nodes: Sequence[Node], mask: Mask, end: str, then: Callable[[Node], None] | None = None) -> Mask:
        """Return the lanes that get through. If none does, control goes to `end`."""
        return self._run(nodes, mask, _Exit(end), then)

    def _run(self, nodes: Sequence[Node], mask: Mask, exit: _Exit, then: Callable[[Node], None] | None = None) -> Mask:
        bundles = find_bundles(nodes, self.shapes, self.gang.width)
        checks: list[Instr] = []
        for node, following in pairwise([*nodes, None]):
            assert node is not None
            if isinstance(node, Instr) and node.op is ops.CHECK:
                checks.append(node)
                if not (isinstance(following, Instr) and following.op is ops.CHECK):
                    self._checks(checks, mask)
                    checks = []
            elif isinstance(node, Instr):
                if bundle := bundles.get(node):
                    memory.access(self.gang, bundle, mask, self.around.prefetcher)
                elif node not in bundles:
                    self._instr(node, mask)
            elif isinstance(node, Break):
                mask = self._break(node, mask, exit)
            else:
                if isinstance(node, If):
                    self._if(node, mask)
                elif isinstance(node, Loop):
                    self._loop(node, mask)
                else:
                    self._retire(node, mask)
                if self.around.alive and _retires(node):
                    mask = self._keep(self.gang.narrowed(mask, self.around.alive.load()), exit)
            if then:
                then(node)
        return mask

    def _keep(self, lanes: Sequence[Operand], exit: _Exit) -> Mask:
        self.writer.leave_if(self.writer.binary("xor", self.gang.any(lanes), 1), exit.label)
        return lanes if self.gang.lanes > 1 else None

    def _instr(self, instr: Instr, mask: Mask) -> None:
        gang, op, size = self.gang, instr.op, self.around.sub_group_size
        if op.pure:
            if instr not in self.around.deferred and not self.shapes[instr].known:
                gang.define(instr, gang.evaluate(instr))
        elif op is ops.POLL:
            self.writer.leave_if(gang.dialect.stopped(), self.around.stopped_label, UNLIKELY)
        elif op is FOR_ALL_LANES:
            gang.define(instr, [effects.for_all_lanes(gang, instr.args)])
        elif op is FIRST_LANE:
            gang.define(instr, [gang.reader(instr.args[0])(integer(0))])
        elif op is ops.SHUFFLE:
            gang.define(instr, effects.shuffle(gang, instr, size))
        elif op is ops.BALLOT:
            gang.define(instr, effects.ballot(gang, instr, mask, size))
        elif (
            op is ops.ATOMIC_UPDATE
            and gang.lanes > 1
            and effects.combines(instr, self.shapes[instr.args[0]].uniform, instr in self.around.used)
        ):
            gang.define(instr, effects.combined_update(gang, instr, mask, instr in self.around.used))
        elif op not in (ops.SUB_GROUP_BARRIER, ops.FORGET):
            gang.define(instr, effects.lane_by_lane(gang, instr, mask))

    def _checks(self, checks: Sequence[Instr], mask: Mask) -> None:
        """Those that scalars can vouch for share one branch."""
        w, gang = self.writer, self.gang
        sure = {check: test for check in checks if (test := effects.surely_holds(gang, check.args[0]))}
        for is_vouched, run in groupby(checks, sure.__contains__):
            together = list(run)
            if is_vouched:
                doubt = w.binary("xor", reduce(lambda a, b: w.binary("and", a, b), map(sure.__getitem__, together)), 1)
            with w.when(doubt, UNLIKELY) if is_vouched else nullcontext():
                for check in together:
                    self._check(check, mask)
                if is_vouched and all(self.shapes[check.args[0]].uniform for check in together):
                    w.lines.append("unreachable")
                    w.label(w.fresh())

    def _check(self, check: Instr, mask: Mask) -> None:
        w, gang, test = self.writer, self.gang, check.args[0]
        if self.shapes[test].uniform:
            fails = w.binary("xor", gang.scalar(test), 1)
        else:
            fails = gang.any(mask := gang.narrowed(mask, gang.vectors(test), holds=False))
        with w.when(fails, UNLIKELY):
            lane = gang.first_lane(gang.bits(mask))
            self.around.fault([gang.reader(word)(lane) for word in check.args[1:]])
            w.label(w.fresh())

    def _cells(self, values: Sequence[Param]) -> list[tuple[Param, Cell]]:
        cells = [(value, Cell(self.gang, self.gang.part_types(value))) for value in values]
        for _, cell in cells:
            cell.clear()  # or LLVM would carry the last trip's contents around every enclosing loop
        return cells

    def _assign(self, cells: Sequence[tuple[Param, Cell]], values: Sequence[Value], mask: Mask = None) -> None:
        for (target, cell), value in zip(cells, values, strict=True):
            if not isinstance(value, Undef):
                parts = self.gang.parts_as(value, self.shapes[target])
                blends = mask is not None and self.shapes[target].level == VARYING
                cell.store(self.gang.blend(mask, parts, cell.load()) if blends else parts)

    def _define(self, cells: Sequence[tuple[Param, Cell]]) -> None:
        for value, cell in cells:
            if not self.shapes[value].known:
                self.gang.define(value, cell.load())

    def _if(self, node: If, mask: Mask) -> None:
        w, gang, results = self.writer, self.gang, self._cells(node.results)
        if self.shapes[node.test].uniform:
            labels, end = (w.fresh(), w.fresh()), w.fresh()
            w.branch(gang.scalar(node.test), *labels)
            for label, arm in zip(labels, node.arms, strict=True):
                w.label(label)
                with w.scope():
                    self.run(arm.nodes, mask, end)
                    self._assign(results, arm.values)
                w.jump(end)
            w.label(end)
        else:
            test = gang.vectors(node.test)
            for position, arm in enumerate(sorted(node.arms, key=lambda arm: bool(arm.nodes))):
                lanes = gang.narrowed(mask, test, holds=arm is node.arms[0])
                if not arm.nodes:
                    self._assign(results, arm.values, lanes if position else None)
                    continue
                with w.when(gang.any(lanes)) as end:
                    self.run(arm.nodes, lanes, end)
                    self._assign(results, arm.values, lanes if position else None)
        self._define(results)

    def _loop(self, loop: Loop, mask: Mask) -> None:
        w, gang = self.writer, self.gang
        masked = gang.lanes > 1 and (self.shapes.diverges(loop) or _retires(loop))
        exit = _Exit(w.fresh(), self._cells(loop.results), masked)
        if mask is not None and not masked and _deserves_unmasked_copy(loop):
            with w.when(gang.all(mask), LIKELY):
                self._repeat(loop, None, exit)
                w.label(w.fresh())
            gang.partial_mask = mask
        with w.scope():
            self._repeat(loop, mask, exit)
        gang.partial_mask = None
        w.label(exit.label)
        self._define(exit.results)

    def _repeat(self, loop: Loop, mask: Mask, exit: _Exit) -> None:
        w, params, masked = self.writer, self._cells(loop.params), exit.masked
        head, running = w.fresh(), Cell(self.gang, self.mask_types)
        self._assign(params, loop.initial)
        if masked:
            running.store(self.gang.explicit(mask))
        w.fall_into(head)
        with w.scope(), self.around.prefetcher.inside(loop):
            self._define(params)
            mask = self._run(loop.nodes, running.load() if masked else mask, exit)
            self._assign(params, loop.next)
            if masked:
                running.store(self.gang.explicit(mask))
        w.jump(head)

    def _break(self, node: Break, mask: Mask, exit: _Exit) -> Mask:
        w, gang = self.writer, self.gang
        if not self.shapes[node.test].uniform:
            stays = node.test.args[0] if made_by(node.test, ops.XOR) and node.test.args[1] == TRUE else None
            sure = stays and effects.surely_holds(gang, stays)
            staying = Cell(gang, self.mask_types)
            staying.store(gang.explicit(mask))
            with w.when(w.binary("xor", sure, 1)) if sure else nullcontext():
                # The lanes that stay overwrite their results later, so one mask serves for both.
                self._assign(exit.results, node.values, mask)
                staying.store(
                    gang.explicit(self._keep(gang.narrowed(mask, gang.vectors(node.test), holds=False), exit))
                )
            return staying.load()
        with w.when(gang.scalar(node.test)):
            self._assign(exit.results, node.values, mask if exit.masked else None)
            w.jump(exit.label)
            w.label(w.fresh())
        return mask

    def _retire(self, node: Retire, mask: Mask) -> None:
        gang, alive = self.gang, self.around.alive
        assert alive is not None
        leaving = gang.narrowed(mask, gang.vectors(node.test))
        with self.writer.when(gang.any(leaving)) as end:
            alive.store(gang.narrowed(alive.load(), leaving, holds=False))
            self.run(node.nodes, leaving if gang.lanes > 1 else None, end)


def _deserves_unmasked_copy(loop: Loop) -> bool:
    """A short inner loop that accesses memory is worth having twice."""
    inner = list(descendants(loop.nodes))
    accesses = any(isinstance(node, Instr) and node.op in (ops.LOAD, ops.STORE) for node in inner)
    return accesses and len(inner) <= _LONGEST_COPIED_LOOP and not any(isinstance(node, Loop) for node in inner)


def _retires(node: Node) -> bool:
    return any(isinstance(part, Retire) for part in descendants([node]))
