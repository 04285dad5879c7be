"""A gang's loads and stores. No access touches, or can fault on, the element of an idle lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from math import gcd

from ndrange.analysis.shapes import VARYING
from ndrange.backends.llvm.scalar import INVARIANT, aligned
from ndrange.backends.llvm.writer import LIKELY, Operand, integer, integers, suffix, vector_of, zero
from ndrange.backends.simd.addressing import Address, Term, Windows, accessed_type, decompose, windows_of
from ndrange.backends.simd.effects import lane_by_lane
from ndrange.backends.simd.gang import Cell, Gang, Mask
from ndrange.ir import Instr, ops

Vectors = Sequence[Operand]


def access(gang: Gang, instr: Instr, mask: Mask) -> Vectors:
    """Load or store; return the parts loaded."""
    return _Access(gang, instr, mask).emit()


class _Access:
    def __init__(self, gang: Gang, instr: Instr, mask: Mask) -> None:
        self.gang, self.instr, self.mask = gang, instr, mask
        self.writer, self.machine = gang.writer, gang.dialect.machine
        self.pointer, self.loads = instr.args[0], instr.op is ops.LOAD
        self.size = accessed_type(instr).size
        self.element = gang.dialect.type_text(accessed_type(instr))
        self.align = min(instr.attrs["align"], self.size)
        self.extra = INVARIANT * ("unchanging" in instr.attrs)

    def emit(self) -> Vectors:
        gang, shape = self.gang, self.gang.shapes[self.pointer]
        if self.loads and gang.shapes[self.instr].level != VARYING:
            run = gang.shapes[self.instr].run
            return [
                self._load_one(gang.leader(self.pointer, at), at, run, self.mask) for at in range(0, gang.lanes, run)
            ]
        if shape.uniform:
            self._store_one()
            return ()
        if self.instr.attrs.get("volatile") and self.pointer.type.space not in ("local", "private"):
            return lane_by_lane(gang, self.instr, self.mask)
        self.values = () if self.loads else gang.vectors(self.instr.args[1])
        windows = windows_of(self.instr, gang.shapes, gang.width)
        if windows and shape.level != VARYING:
            firsts: Vectors = [gang.leader(self.pointer, lane) for lane in range(0, gang.lanes, windows.segment)]
            return self._through(windows, firsts)
        if windows and self.address:
            holds, firsts = self._test_guess(self.address, windows)
            return self._either(holds, lambda: self._through(windows, firsts), self._scattered)
        return self._scattered()

    @cached_property
    def address(self) -> Address | None:
        return decompose(self.pointer, self.gang.shapes, self.gang.width, self.gang.cells)

    def _either(self, test: Operand, usual: Callable[[], Vectors], otherwise: Callable[[], Vectors]) -> Vectors:
        w, end = self.writer, self.writer.fresh()
        result = Cell(self.gang, self.gang.part_types(self.instr) if self.loads else ())
        labels = w.fresh(), w.fresh()
        w.branch(test, *labels, LIKELY)
        for label, emit in zip(labels, (usual, otherwise), strict=True):
            w.label(label)
            with w.scope():
                result.store(emit())
            w.jump(end)
        w.label(end)
        return result.load()

    def _load_one(self, pointer: Operand, first: int, lanes: int, mask: Mask) -> Operand:
        """One element for a run of lanes. If they may all be idle, it then comes from a harmless place."""
        w, extra = self.writer, self.extra
        if mask is not None and lanes < self.gang.lanes:
            wanted = w.compare("icmp ne", w.binary("and", self.gang.bits(mask), (1 << lanes) - 1 << first), 0)
            pointer, extra = w.select(wanted, pointer, self.gang.dialect.hidden[0]), ""
        return w.load(self.element, pointer, self.align, not self.instr.removable, extra)

    def _store_one(self) -> None:
        gang, value = self.gang, self.instr.args[1]
        stored = gang.reader(value)(gang.first_lane(gang.bits(self.mask)))
        self.writer.store(stored, gang.scalar(self.pointer), self.align, bool(self.instr.attrs.get("volatile")))

    def _through(self, windows: Windows, firsts: Vectors) -> Vectors:
        def emit(mask: Mask) -> Vectors:
            return self._windows(windows, firsts, mask)

        masks_are_cheap = self.machine.avx512 or (self.machine.width == 8 and self.loads and self.size >= 4)
        # Masked loads do not train AMD's prefetchers, which makes streaming through memory nearly three times slower.
        masks_are_cheap &= self.pointer.type.space in ("local", "private")
        if self.mask is None or windows.span == 1 or (masks_are_cheap and windows.dense):
            return emit(self.mask)
        partial: Callable[[], Vectors] = (lambda: emit(self.mask)) if windows.dense else self._scattered
        if self.mask is self.gang.partial_mask:
            return partial()
        return self._either(self.gang.all(self.mask), lambda: emit(None), partial)

    def _windows(self, windows: Windows, firsts: Vectors, mask: Mask) -> Vectors:
        w, width, segment, pieces = self.writer, self.gang.width, windows.segment, []
        for start, first in zip(range(0, self.gang.lanes, segment), firsts, strict=True):
            steps = windows.steps[start : start + segment]
            if self.loads and not any(steps):
                pieces.append(w.splat(self._load_one(first, start, segment, mask), segment))
                continue
            lanes = range(start % width, start % width + segment)
            places = [step - min(steps) for step in steps]
            window = w.offset(first, min(steps) * self.size)
            active = None if mask is None else w.shuffle(mask[start // width], lanes)
            if self.loads:
                pieces.append(self._load_window(window, places, active))
            else:
                self._store_window(window, places, active, w.shuffle(self.values[start // width], lanes))
        count = width // segment
        return [w.concatenate(pieces[at : at + count]) for at in range(0, len(pieces), count)]

    def _load_window(self, window: Operand, places: list[int], active: Operand | None) -> Operand:
        w, length = self.writer, _window_length(places)
        type = vector_of(self.element, length)
        if active is None and max(places) == length - 1:
            return w.shuffle(w.load(type, window, self.align, extra=self.extra), places)
        # What lies between two elements of active lanes can be read safely, but not what lies past the last.
        wanted = (
            integers([at <= max(places) for at in range(length)], 1) if active is None else self._placed(active, places)
        )
        loaded = w.call(type, f"llvm.masked.load.{suffix(type)}.p0", aligned(window, self.align), wanted, zero(type))
        return w.shuffle(loaded, places)

    def _store_window(self, window: Operand, places: list[int], active: Operand | None, value: Operand) -> None:
        w, length = self.writer, _window_length(places)
        placed = w.shuffle(value, [places.index(at) if at in places else 0 for at in range(length)])
        if active is None and length == len(places):
            w.store(placed, window, self.align)
            return
        wanted = integers([at in places for at in range(length)], 1) if active is None else self._placed(active, places)
        w.call("void", f"llvm.masked.store.{suffix(placed.type)}.p0", placed, aligned(window, self.align), wanted)

    def _placed(self, active: Operand, places: list[int]) -> Operand:
        """A mask over the window's elements, from one over the lanes."""
        w, nobody = self.writer, len(places)
        users = [[lane for lane, place in enumerate(places) if place == at] for at in range(_window_length(places))]
        layers = ([lanes[k] if k < len(lanes) else nobody for lanes in users] for k in range(max(map(len, users))))
        return reduce(lambda a, b: w.binary("or", a, b), (w.shuffle(active, layer) for layer in layers))

    def _test_guess(self, address: Address, windows: Windows) -> tuple[Operand, Vectors]:
        """Whether the active lanes follow `windows`, and the address of each segment if they do."""
        w, gang, segment = self.writer, self.gang, windows.segment
        scale, signed = self._index_kind(address)
        steps = [step * self.size // scale for step in windows.steps]
        only = address.own[0].value
        if len(address.own) == 1 and gang.shapes[only].level != VARYING:
            leaders, tests = [gang.leader(only, lane) for lane in range(0, gang.lanes, segment)], []
        else:
            leaders, differ = [], []
            for start, index in zip(gang.starts, self._indices(address), strict=True):
                own = [w.extract(index, lane) for lane in range(0, gang.width, segment)]
                offsets = integers(steps[start : start + gang.width], int(index.element[1:]))
                differ.append(w.compare("icmp ne", index, w.binary("add", gang.spread(own), offsets)))
                leaders += own
            tests = [w.binary("xor", gang.any(gang.narrowed(self.mask, differ)), 1)]
        firsts = []
        for start, leader in zip(range(0, gang.lanes, segment), leaders, strict=True):
            wide, own_steps = w.resize(leader, 64, "sext" if signed else "zext"), steps[start : start + segment]
            firsts.append(w.offset(self._base(address, start), w.binary("mul", wide, scale)))
            bits = int(leader.type[1:])
            lowest = -(1 << bits - 1) if signed else 0
            tests += [w.compare("icmp sge", wide, lowest - min(own_steps))] * (bits < 64 and min(own_steps) < 0)
            tests += [w.compare("icmp slt", wide, lowest + (1 << bits) - max(own_steps))] * (
                bits < 64 and max(own_steps) > 0
            )
        consistent = all(step * self.size % scale == 0 for step in windows.steps)
        return reduce(lambda a, b: w.binary("and", a, b), tests, integer(consistent, 1)), firsts

    def _index_kind(self, address: Address) -> tuple[int, bool]:
        """The scale and signedness of `_indices`."""
        if len(address.own) == 1 and address.own[0].scale:
            return address.own[0].scale, address.own[0].signed
        return gcd(*(term.scale for term in address.own)) or 1, True

    def _indices(self, address: Address) -> Vectors:
        w, scale = self.writer, self._index_kind(address)[0]
        if len(address.own) == 1 and address.own[0].scale:
            return self.gang.vectors(address.own[0].value)
        bits = 32 if self.pointer.type.space in ("local", "private") else 64

        def scaled(term: Term) -> list[Operand]:
            extended = (w.resize(v, bits, "sext" if term.signed else "zext") for v in self.gang.vectors(term.value))
            return [w.binary("mul", vector, term.scale // scale) for vector in extended]

        columns = zip(*map(scaled, address.own), strict=True)
        return [reduce(lambda a, b: w.binary("add", a, b), column) for column in columns]

    def _base(self, address: Address, lane: int) -> Operand:
        w, base = self.writer, self.gang.leader(address.base, lane)
        for term in address.shared:
            wide = w.resize(self.gang.leader(term.value, lane), 64, "sext" if term.signed else "zext")
            base = w.offset(base, w.binary("mul", wide, term.scale))
        return base

    def _pointers(self) -> Vectors:
        """In the form that lets the hardware take a scalar base and 32-bit indices."""
        w, gang, shape = self.writer, self.gang, self.gang.shapes[self.pointer]
        if shape.level != VARYING and shape.run >= gang.width and max(map(abs, shape.pattern)) < 1 << 30:
            steps = [[s - shape.pattern[at] for s in shape.pattern[at : at + gang.width]] for at in gang.starts]
            return [
                w.offset(gang.leader(self.pointer, at), integers(s, 32))
                for at, s in zip(gang.starts, steps, strict=True)
            ]
        if not self.address or not self.address.own:
            return gang.vectors(self.pointer)
        (scale, signed), pointers = self._index_kind(self.address), []
        for start, index in zip(gang.starts, self._indices(self.address), strict=True):
            if scale < 0 or not signed:
                index = w.resize(
                    index, 64 if scale < 0 or index.element in ("i32", "i64") else 32, "sext" if signed else "zext"
                )
            pointers.append(
                w.offset(
                    self._base(self.address, start), w.binary("mul", index, -1) if scale < 0 else index, abs(scale)
                )
            )
        return pointers

    def _scattered(self) -> Vectors:
        in_hardware = self.size >= 4 and (self.machine.avx512 or (self.machine.width == 8 and self.loads))
        if self.mask is None or in_hardware:
            return self._gather(self.mask)
        if not self.loads:
            return lane_by_lane(self.gang, self.instr, self.mask)
        return self._either(
            self.gang.all(self.mask), lambda: self._gather(None), lambda: lane_by_lane(self.gang, self.instr, self.mask)
        )

    def _gather(self, mask: Mask) -> Vectors:
        w, type, loaded = self.writer, vector_of(self.element, self.gang.width), []
        for position, (pointers, active) in enumerate(zip(self._pointers(), self.gang.explicit(mask), strict=True)):
            types, places = f"{suffix(type)}.{suffix(pointers.type)}", aligned(pointers, self.align)
            if self.loads:
                loaded.append(w.call(type, f"llvm.masked.gather.{types}", places, active, zero(type)))
            else:
                w.call("void", f"llvm.masked.scatter.{types}", self.values[position], places, active)
        return loaded


def _window_length(places: Sequence[int]) -> int:
    return -(-(max(places) + 1) // len(places)) * len(places)
