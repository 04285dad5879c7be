"""The values of a gang in LLVM: vectors where lanes differ freely, scalars where `analysis.shapes` found a pattern."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from ndrange.analysis.shapes import VARYING, Shape
from ndrange.analysis.uniformity import Uniformity
from ndrange.backends.llvm.arithmetic import DIVISIONS
from ndrange.backends.llvm.cpu import CpuDialect
from ndrange.backends.llvm.writer import Operand, integer, integers, repeated, suffix, vector_of, zero
from ndrange.errors import InternalError
from ndrange.ir import I1, Const, Instr, Undef, Value, Variable, ops

Mask = Sequence[Operand] | None  # a vector of i1 per register, with at least one lane set; None is all lanes
COSTLY = frozenset({*DIVISIONS, ops.FDIV, ops.SQRT, ops.RSQRT})


class Gang:
    """A value's `parts` are its vectors, or the scalars that lead its runs; those of a sloped integer have 64 bits."""

    def __init__(self, dialect: CpuDialect, shapes: Uniformity) -> None:
        self.dialect, self.shapes = dialect, shapes
        self.writer = dialect.writer
        self.lanes = shapes.lanes
        self.width = min(dialect.machine.width, self.lanes)
        self.starts = range(0, self.lanes, self.width)
        self.mask_bits = max(64, self.lanes)
        self.index = integer(0)  # of the gang within its group
        self.cells: dict[Value, Cell] = {}
        self.partial_mask: Mask = None  # a mask that is known to leave some lane out

    def define(self, value: Value, parts: Sequence[Operand]) -> None:
        self.writer.known[value] = parts

    def parts(self, value: Value) -> Sequence[Operand]:
        """Pure values are computed where they are first needed."""
        parts: Sequence[Operand] | None = self.writer.known.get(value)
        if parts is None:
            self.define(value, parts := self._compute(value))
        return parts

    def scalar(self, value: Value) -> Operand:
        return self.leader(value, 0)

    def leader(self, value: Value, lane: int, wide: bool = False) -> Operand:
        """One lane of a value that does not vary freely. `wide` extends an integer to 64 bits."""
        w, shape = self.writer, self.shapes[value]
        first, step = self.parts(value)[lane // shape.run], shape.pattern[lane]
        if value.type.kind != "int":
            return w.offset(first, step)
        result = w.binary("add", first, step) if step else first
        if not (wide and shape.exact):
            result = w.resize(result, value.type.bits)
        return w.resize(result, 64) if wide else result

    def vectors(self, value: Value) -> Sequence[Operand]:
        shape = self.shapes[value]
        if shape.level == VARYING:
            return self.parts(value)
        if (value, VARYING) not in self.writer.known:
            self.writer.known[value, VARYING] = [self._expand(value, shape, start) for start in self.starts]
        vectors: Sequence[Operand] = self.writer.known[value, VARYING]
        return vectors

    def parts_as(self, value: Value, shape: Shape) -> Sequence[Operand]:
        """The parts of `value` in a shape that covers its own."""
        if shape.level == VARYING:
            return self.vectors(value)
        return [self.leader(value, lane, wide=not shape.flat) for lane in range(0, self.lanes, shape.run)]

    def part_types(self, value: Value) -> list[str]:
        shape, type = self.shapes[value], self.dialect.type_text(value.type)
        if shape.level == VARYING:
            return [vector_of(type, self.width)] * len(self.starts)
        return ["i64" if value.type.kind == "int" and not shape.flat else type] * (self.lanes // shape.run)

    def spread(self, scalars: Sequence[Operand]) -> Operand:
        """One vector, each scalar filling an equal share."""
        return self.writer.concatenate([self.writer.splat(scalar, self.width // len(scalars)) for scalar in scalars])

    def _expand(self, value: Value, shape: Shape, start: int) -> Operand:
        w, steps = self.writer, shape.pattern[start : start + self.width]
        if shape.known:
            return integers([shape.residue + step for step in steps], value.type.bits)
        firsts = [self.leader(value, lane - lane % shape.run) for lane in range(start, start + self.width, shape.run)]
        vector = self.spread(firsts)
        if not any(steps):
            return vector
        offsets = integers(steps, value.type.bits)
        return w.offset(vector, offsets) if value.type.kind == "pointer" else w.binary("add", vector, offsets)

    def _compute(self, value: Value) -> Sequence[Operand]:
        shape = self.shapes[value]
        if shape.known:
            return [integer(shape.residue, value.type.bits if shape.flat else 64)] * (self.lanes // shape.run)
        if isinstance(value, Const | Undef):
            return [self.dialect.constant(value)]
        if isinstance(value, Variable):
            return [self.dialect.variable(value)]
        if value in self.cells:
            return self.cells[value].load()
        if not (isinstance(value, Instr) and value.op.pure):
            raise InternalError(f"{value} is used where it is not available")
        return self.evaluate(value)

    def evaluate(self, instr: Instr) -> Sequence[Operand]:
        shape = self.shapes[instr]
        if instr.op is ops.LOCAL_ID:
            return [self.writer.binary("mul nuw nsw", self.index, self.lanes)]
        if not instr.args:
            result = self.dialect.instruction(instr, [])
            assert result is not None
            return [result]
        if shape.level != VARYING:
            return [self._evaluate_lane(instr, shape, lane) for lane in range(0, self.lanes, shape.run)]
        if instr.op is ops.SELECT and self.shapes[instr.args[0]].uniform:
            test = self.scalar(instr.args[0])
            return [self.writer.select(test, a, b) for a, b in zip(*map(self.vectors, instr.args[1:]), strict=True)]
        return [self.dialect.lower(instr, args) for args in zip(*map(self.vectors, instr.args), strict=True)]

    def _evaluate_lane(self, instr: Instr, shape: Shape, lane: int) -> Operand:
        w, op, args = self.writer, instr.op, instr.args
        sloped = instr.type.kind == "int" and not shape.flat
        if sloped and op in (ops.ADD, ops.SUB, ops.MUL):
            return w.binary(op.name, *(self.leader(arg, lane, wide=True) for arg in args))
        if sloped and op is ops.ASHR:
            count = self.shapes[args[1]].residue % instr.type.bits
            return w.binary("ashr", self.leader(args[0], lane, wide=True), count)
        if sloped and (op in (ops.SEXT, ops.BOUNDED) or (op is ops.TRUNC and "nsw" in instr.attrs)):
            return self.leader(args[0], lane, wide=True)
        if sloped and op is ops.SELECT:
            return w.select(self.leader(args[0], lane), *(self.leader(arg, lane, wide=True) for arg in args[1:]))
        of_active_lane = all(self.shapes[arg].uniform for arg in args)
        result = self.dialect.lower(instr, [self.leader(arg, lane) for arg in args], promises=of_active_lane)
        return w.resize(result, 64) if sloped else result

    def reader(self, value: Value, depth: int = 8) -> Callable[[Operand], Operand]:
        """Prepare to read `value` at lanes chosen at run time, redoing up to `depth` steps on scalars."""
        w, shape = self.writer, self.shapes[value]
        if shape.uniform:
            scalar = self.scalar(value)
            return lambda _: scalar
        at_hand = shape.known or value in self.cells or (shape.level == VARYING and value in w.known)
        if isinstance(value, Instr) and value.op is ops.LOCAL_ID:
            first = self.scalar(value)
            return lambda lane: w.binary("add", first, lane)
        if isinstance(value, Instr) and value.op.pure and value.op not in COSTLY and depth and not at_hand:
            readers = [self.reader(arg, depth - 1) for arg in value.args]
            return lambda lane: self.dialect.lower(value, [read(lane) for read in readers])
        vectors = [w.resize(vector, 8) if value.type is I1 else vector for vector in self.vectors(value)]
        element, spilled = vectors[0].element, self.spill(vectors)

        def read(lane: Operand) -> Operand:
            loaded = w.load(element, self.element_pointer(spilled, element, lane))
            return w.resize(loaded, 1) if value.type is I1 else loaded

        return read

    def spill(self, vectors: Sequence[Operand]) -> Operand:
        memory = self.writer.alloca(f"[{len(vectors)} x {vectors[0].type}]", 64)
        for position, vector in enumerate(vectors):
            self.writer.store(vector, self.element_pointer(memory, vector.type, integer(position)))
        return memory

    def element_pointer(self, array: Operand, element: str, index: Operand) -> Operand:
        return self.writer.pure(vector_of("ptr", index.lanes), f"getelementptr {element}, {array}, {index}")

    @contextmanager
    def each_lane(self, mask: Mask) -> Iterator[Operand]:
        """Run the body for each active lane, lowest first."""
        w = self.writer
        waiting, head, done = w.alloca(f"i{self.mask_bits}"), w.fresh(), w.fresh()
        w.store(self.bits(mask), waiting)
        w.fall_into(head)
        with w.scope():
            bits = w.load(f"i{self.mask_bits}", waiting)
            yield self.first_lane(bits)
            w.store(rest := w.binary("and", bits, w.binary("add", bits, -1)), waiting)
            w.branch(w.compare("icmp ne", rest, 0), head, done)
        w.label(done)

    def first_lane(self, bits: Operand) -> Operand:
        return self.writer.resize(self.writer.intrinsic("cttz", bits, integer(1, 1)), 64)

    def explicit(self, mask: Mask) -> Sequence[Operand]:
        return mask or [repeated(integer(1, 1), self.width)] * len(self.starts)

    def narrowed(self, mask: Mask, test: Sequence[Operand], holds: bool = True) -> Sequence[Operand]:
        """The lanes of `mask` where `test` is `holds`; there may be none."""
        wanted = test if holds else [self.writer.binary("xor", vector, 1) for vector in test]
        return wanted if mask is None else [self.writer.binary("and", a, b) for a, b in zip(mask, wanted, strict=True)]

    def any(self, vectors: Sequence[Operand]) -> Operand:
        return self._reduce("or", vectors)

    def all(self, vectors: Sequence[Operand]) -> Operand:
        return self._reduce("and", vectors)

    def _reduce(self, opcode: str, vectors: Sequence[Operand]) -> Operand:
        merged = reduce(lambda a, b: self.writer.binary(opcode, a, b), vectors)
        return self.writer.call("i1", f"llvm.vector.reduce.{opcode}.{suffix(merged.type)}", merged, pure=True)

    def bits(self, mask: Mask) -> Operand:
        if mask is None:
            return integer((1 << self.lanes) - 1, self.mask_bits)
        return self.writer.resize(
            self.writer.bitcast(self.writer.concatenate(mask), f"i{self.lanes}"), self.mask_bits, "zext"
        )

    def blend(self, mask: Mask, new: Sequence[Operand], old: Sequence[Operand]) -> Sequence[Operand]:
        return new if mask is None else [self.writer.select(*each) for each in zip(mask, new, old, strict=True)]


class Cell:
    """A mutable home for parts. With `gangs`, each gang of the group has its own, which lasts across barriers."""

    def __init__(self, gang: Gang, types: Sequence[str], gangs: int = 1) -> None:
        self.gang, self.types, self.gangs = gang, types, gangs
        self.slots = [gang.writer.alloca(type if gangs == 1 else f"[{gangs} x {type}]") for type in types]

    def load(self) -> list[Operand]:
        return [self.gang.writer.load(type, slot) for type, slot in zip(self.types, self._pointers(), strict=True)]

    def store(self, parts: Sequence[Operand]) -> None:
        for part, slot in zip(parts, self._pointers(), strict=True):
            self.gang.writer.store(part, slot)

    def clear(self) -> None:
        self.store([zero(type) for type in self.types])

    def _pointers(self) -> list[Operand]:
        if self.gangs == 1:
            return self.slots
        return [self.gang.element_pointer(slot, self.types[0], self.gang.index) for slot in self.slots]
