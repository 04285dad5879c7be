"""The code of one group: its phases, the control flow between them, and the way out on a fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ndrange.analysis.shapes import GROUP
from ndrange.analysis.structure import Node, Retire, descendants, operands, results
from ndrange.analysis.uniformity import Uniformity
from ndrange.backends.llvm.cpu import CpuDialect
from ndrange.backends.llvm.scalar import symbol
from ndrange.backends.llvm.writer import UNLIKELY, Operand, integer, vector_of
from ndrange.backends.simd.control import Control, Surroundings
from ndrange.backends.simd.gang import Cell, Gang, Mask
from ndrange.backends.simd.phases import Assign, Choose, Move, Phase, Plan, Repeat, Step, walk
from ndrange.backends.simd.prefetch import Prefetcher
from ndrange.ir import Function


def emit_group(
    dialect: CpuDialect, nodes: list[Node], shapes: Uniformity, recorder: Function | None, unroll: bool
) -> None:
    """Write the body of the tile function. `recorder` takes the words of a failed check.

    `unroll` repeats each phase for each gang, so that values stay in registers across barriers.
    """
    _Group(dialect, nodes, shapes, recorder, unroll).emit()


class _Group:
    def __init__(
        self, dialect: CpuDialect, nodes: list[Node], shapes: Uniformity, recorder: Function | None, unroll: bool
    ) -> None:
        self.writer, self.shapes, self.recorder = dialect.writer, shapes, recorder
        self.plan, self.gang = Plan(nodes, shapes), Gang(dialect, shapes)
        self.gangs = -(-shapes.items // shapes.lanes)
        self.unrolled = self.gangs == 1 or unroll
        for value in self.plan.saved:
            copies = 1 if shapes[value].level == GROUP else self.gangs
            self.gang.cells[value] = Cell(self.gang, self.gang.part_types(value), copies)
        retires = any(_retires(step) for step in walk(self.plan.steps) if isinstance(step, Phase))
        mask_types = [vector_of("i1", self.gang.width)] * len(self.gang.starts)
        self.alive = Cell(self.gang, mask_types, self.gangs) if retires else None
        self.record = Cell(self.gang, ["i64"] * len(recorder.params) if recorder else [])
        used = {value for node in descendants(nodes) for value in operands(node)}
        around = Surroundings(
            shapes.sub_group_size,
            used,
            self.plan.deferred,
            self.alive,
            self._fault,
            "stopped",
            Prefetcher(self.gang, nodes),
        )
        self.control = Control(self.gang, around)

    def emit(self) -> None:
        w = self.writer
        for cell in self.gang.cells.values():
            if cell.gangs == 1:
                cell.clear()
        if self.alive:
            for _ in self._each_gang():
                self.alive.store(self.gang.explicit(None))
        self._steps(self.plan.steps, "")
        w.fall_into("finished")
        w.lines.append("ret i1 false")
        if self.recorder:
            w.label("fault")
            passed = ", ".join(map(str, (*self.gang.dialect.hidden, *self.record.load())))
            w.emit("void", f"call void {symbol(self.recorder.name)}({passed})")
            w.jump("stopped")
        w.label("stopped")
        w.lines.append("ret i1 true")

    def _fault(self, words: Sequence[Operand]) -> None:
        self.record.store([*words, *[integer(0)] * (len(self.record.types) - len(words))])
        self.writer.jump("fault")

    def _steps(self, steps: Sequence[Step], loop_end: str) -> None:
        w = self.writer
        for step in steps:
            with w.scope():
                if isinstance(step, Phase):
                    if not self.plan.is_idle(step):
                        self._phase(step)
                elif isinstance(step, Assign):
                    self._move(step.moves)
                elif isinstance(step, Choose):
                    self._choose(step, loop_end)
                elif isinstance(step, Repeat):
                    w.fall_into(head := w.fresh())
                    self._steps(step.steps, end := w.fresh())
                    w.jump(head)
                    w.label(end)
                elif step == "poll":
                    w.leave_if(self.gang.dialect.stopped(), "stopped", UNLIKELY)
                else:
                    w.jump(loop_end if step == "break" else "finished")
                    w.label(w.fresh())

    def _choose(self, step: Choose, loop_end: str) -> None:
        w = self.writer
        labels, end = (w.fresh(), w.fresh()), w.fresh()
        with w.scope():
            w.branch(self.gang.scalar(step.test), *labels)
        for label, arm in zip(labels, step.arms, strict=True):
            w.label(label)
            self._steps(arm, loop_end)
            w.jump(end)
        w.label(end)

    def _phase(self, phase: Phase) -> None:
        w, survivors = self.writer, self.writer.alloca("i1")
        w.store(integer(0, 1), survivors)
        for _ in self._each_gang():
            end = w.fresh()
            with w.scope():
                self.control.run(phase.nodes, self._living_lanes(end), end, self._save)
                self._move(phase.moves)
                w.store(integer(1, 1), survivors)
            w.fall_into(end)
        if _retires(phase):
            w.leave_if(w.binary("xor", w.load("i1", survivors), 1), "finished")

    def _each_gang(self) -> Iterator[None]:
        if self.unrolled:
            for index in range(self.gangs):
                self.gang.index = integer(index)
                yield
        else:
            with self.writer.counting(integer(0), integer(self.gangs)) as self.gang.index:
                yield

    def _living_lanes(self, end: str) -> Mask:
        if self.alive is None:
            return None
        lanes = self.alive.load()
        self.writer.leave_if(self.writer.binary("xor", self.gang.any(lanes), 1), end)
        return lanes if self.gang.lanes > 1 else None

    def _save(self, node: Node) -> None:
        for value in results(node):
            if value in self.gang.cells:
                self.gang.cells[value].store(self.gang.parts(value))

    def _move(self, moves: Sequence[Move]) -> None:
        wanted = [(target, source) for target, source in moves if target in self.gang.cells]
        parts = [self.gang.parts_as(source, self.shapes[target]) for target, source in wanted]
        for (target, _), each in zip(wanted, parts, strict=True):
            self.gang.cells[target].store(each)


def _retires(phase: Phase) -> bool:
    return any(isinstance(node, Retire) for node in descendants(phase.nodes))
