"""A gang's loads and stores. No access changes, or can fault on, the element of an idle lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from itertools import pairwise, product

from ndrange.analysis.pointers import accessed_type
from ndrange.analysis.shapes import VARYING
from ndrange.backends.llvm.scalar import INVARIANT, aligned
from ndrange.backends.llvm.writer import LIKELY, Operand, Writer, integer, integers, suffix, vector_of, zero
from ndrange.backends.simd.addressing import Windows, shared_run
from ndrange.backends.simd.bundles import BLOCK, Bundle
from ndrange.backends.simd.effects import lane_by_lane
from ndrange.backends.simd.gang import Cell, Gang, Mask
from ndrange.backends.simd.nearby import Nearby
from ndrange.backends.simd.pointers import Indexed, Places, Vectors, places_of
from ndrange.backends.simd.prefetch import Prefetcher
from ndrange.ir import ops

Loaded = Sequence[Vectors]  # the parts of each member; nothing, for stores


def access(gang: Gang, bundle: Bundle, mask: Mask, prefetcher: Prefetcher) -> None:
    """Load and define the members, or store them."""
    for member, parts in zip(bundle.members, _Access(gang, bundle, mask, prefetcher).emit(), strict=False):
        element = gang.dialect.type_text(member.type)
        gang.define(member, [gang.writer.cast("bitcast", part, element) for part in parts])


def _maskable(length: int) -> int:
    """LLVM takes the masks of other lengths apart."""
    return 1 << (length - 1).bit_length()


class _Access:
    """Works in the type of the first member; the others have its size."""

    def __init__(self, gang: Gang, bundle: Bundle, mask: Mask, prefetcher: Prefetcher) -> None:
        self.gang, self.bundle, self.mask, self.prefetcher = gang, bundle, mask, prefetcher
        self.writer, self.machine, self.first = gang.writer, gang.dialect.machine, bundle.members[0]
        self.pointer, self.loads = self.first.args[0], self.first.op is ops.LOAD
        self.in_scratch = self.pointer.type.space in ("local", "private")
        self.size = accessed_type(self.first).size
        self.element = gang.dialect.type_text(accessed_type(self.first))
        self.align = min(self.size, *(member.attrs["align"] for member in bundle.members))
        self.extra = INVARIANT * all("unchanging" in member.attrs for member in bundle.members)
        self.values: Loaded = ()

    def emit(self) -> Loaded:
        w, gang, shape = self.writer, self.gang, self.gang.shapes[self.pointer]
        if self.loads and gang.shapes[self.first].level != VARYING:
            run = gang.shapes[self.first].run
            return [
                [self._load_one(gang.leader(self.pointer, at), at, run, self.mask) for at in range(0, gang.lanes, run)]
            ]
        if not self.loads and (run := shared_run(shape, gang.width)):
            self._store_once_per(run)
            return ()
        if self.first.attrs.get("volatile") and not self.in_scratch:
            return self._lane_by_lane()
        stores = () if self.loads else self.bundle.members
        self.values = [[w.cast("bitcast", v, self.element) for v in gang.vectors(store.args[1])] for store in stores]
        windows = self.bundle.windows(gang.shapes, gang.width)
        if windows and shape.level != VARYING:
            return self._through(
                windows, [gang.leader(self.pointer, at) for at in range(0, gang.lanes, windows.segment)]
            )
        if windows and (indexed := Indexed.of(gang, self.pointer)):
            holds, firsts = indexed.follows(windows, self.size, self.mask)
            return self._either(holds, lambda: self._through(windows, firsts), self._nearby)
        return self._scattered()

    def _nearby(self) -> Loaded:
        # In a loop, the registers that it takes cost the usual path more than it saves.
        suits = len(self.bundle.members) == 1 and self.machine.avx512 and not self.prefetcher.is_in_loop
        nearby = suits and Nearby.of(self.gang, places_of(self.gang, self.pointer), self.element, self.align)
        if not nearby:
            return self._scattered()

        def permuted() -> Loaded:
            if self.loads:
                return [nearby.load()]
            nearby.store(self.values[0])
            return ()

        return self._either(nearby.holds(self.mask, not self.loads), permuted, self._scattered)

    def _store_once_per(self, run: int) -> None:
        w, gang = self.writer, self.gang
        read, active = gang.reader(self.first.args[1]), gang.bits(self.mask)
        for first in range(0, gang.lanes, run):
            own = w.binary("and", active, (1 << run) - 1 << first)
            with w.when(w.compare("icmp ne", own, 0)) if run < gang.lanes else nullcontext():
                pointer = gang.leader(self.pointer, first)
                w.store(read(gang.first_lane(own)), pointer, self.align, bool(self.first.attrs.get("volatile")))

    def _either(self, test: Operand, usual: Callable[[], Loaded], otherwise: Callable[[], Loaded]) -> Loaded:
        w, end, types = self.writer, self.writer.fresh(), self.gang.part_types(self.first) if self.loads else ()
        results, labels = [Cell(self.gang, types) for _ in self.bundle.members if self.loads], (w.fresh(), w.fresh())
        w.branch(test, *labels, LIKELY)
        for label, emit in zip(labels, (usual, otherwise), strict=True):
            w.label(label)
            with w.scope():
                for result, parts in zip(results, emit(), strict=True):
                    result.store(parts)
            w.jump(end)
        w.label(end)
        return [result.load() for result in results]

    def _load_one(self, pointer: Operand, first: int, lanes: int, mask: Mask) -> Operand:
        """One element for a run of lanes. If they may all be idle, it then comes from a harmless place."""
        w, extra = self.writer, self.extra
        if mask is not None and lanes < self.gang.lanes:
            wanted = w.compare("icmp ne", w.binary("and", self.gang.bits(mask), (1 << lanes) - 1 << first), 0)
            pointer, extra = w.select(wanted, pointer, self.gang.dialect.hidden[0]), ""
        return w.load(self.element, pointer, self.align, not self.first.removable, extra)

    def _through(self, windows: Windows, firsts: Vectors) -> Loaded:
        def masked() -> Loaded:
            if not self.in_scratch:
                self.prefetcher.fetch_onward(firsts, windows.span * self.size)
            is_full = windows.span <= windows.segment * len(self.bundle.offsets)
            return self._windows(windows, firsts, self.mask) if is_full else self._scattered()

        if windows.span > 1:
            self.prefetcher.fetch_beyond(self.first, firsts, windows.span * self.size)
        masks_are_cheap = self.machine.avx512 or (self.machine.width == 8 and self.loads and self.size >= 4)
        if self.mask is None or windows.span == 1:
            return self._windows(windows, firsts, self.mask)
        # Masked loads do not train AMD's prefetchers, which makes streaming through memory nearly three times slower.
        if self.mask is self.gang.partial_mask or (masks_are_cheap and windows.dense and self.in_scratch):
            return masked()
        return self._either(self.gang.all(self.mask), lambda: self._windows(windows, firsts, None), masked)

    def _windows(self, windows: Windows, firsts: Vectors, mask: Mask) -> Loaded:
        w, width, segment, pieces = self.writer, self.gang.width, windows.segment, []
        for start, first in zip(range(0, self.gang.lanes, segment), firsts, strict=True):
            steps = [offset + step for offset in self.bundle.offsets for step in windows.steps[start : start + segment]]
            if self.loads and not any(steps):
                pieces.append([w.splat(self._load_one(first, start, segment, mask), segment)])
                continue
            lowest, lanes = min(steps), range(start % width, start % width + segment)
            places, window = [step - lowest for step in steps], w.offset(first, lowest * self.size)
            active = None if mask is None else w.shuffle(mask[start // width], lanes)
            length = -(-(max(places) + 1) // segment) * segment
            if self.loads:
                loaded = self._load_window(window, length, places, active)
                pieces.append([w.shuffle(loaded, places[at : at + segment]) for at in range(0, len(places), segment)])
            else:
                values = [w.shuffle(vectors[start // width], lanes) for vectors in self.values]
                values += [zero(values[0].type)] * ((1 << (len(values) - 1).bit_length()) - len(values))
                self._store_window(window, length, places, active, w.concatenate(values))
        count = width // segment
        return [
            [w.concatenate(own[at : at + count]) for at in range(0, len(own), count)]
            for own in zip(*pieces, strict=True)
        ]

    def _load_window(self, window: Operand, length: int, places: list[int], active: Operand | None) -> Operand:
        """What lies between elements of active lanes can be read safely; what lies past the last, only in scratch."""
        length = _maskable(length) if active else length
        w, type, end = self.writer, vector_of(self.element, length), max(places) + 1
        if active is None and (end == length or self.in_scratch):
            return w.load(type, window, self.align, extra=self.extra)
        wanted = self._placed(active, length, places) if active else integers([at < end for at in range(length)], 1)
        return w.call(type, f"llvm.masked.load.{suffix(type)}.p0", aligned(window, self.align), wanted, zero(type))

    def _store_window(
        self, window: Operand, length: int, places: list[int], active: Operand | None, value: Operand
    ) -> None:
        w, source = self.writer, {place: position for position, place in enumerate(places)}
        length = _maskable(length) if active else length
        placed = w.shuffle(value, [source.get(at, 0) for at in range(length)])
        if active is None and length == len(places):
            w.store(placed, window, self.align)
            return
        wanted = self._placed(active, length, places) if active else integers([at in source for at in range(length)], 1)
        if self.machine.avx512 and self.element in ("i8", "i16", "i32") and length * self.size <= 64:
            placed, wanted = self._opaque(placed, wanted)
        w.call("void", f"llvm.masked.store.{suffix(placed.type)}.p0", placed, aligned(window, self.align), wanted)

    def _opaque(self, value: Operand, wanted: Operand) -> tuple[Operand, Operand]:
        """In a whole register that LLVM cannot see into. Were the value a truncation and the mask one constant lane,
        LLVM 22 would store that lane at its old width. See `test_a_lone_last_item_stores_no_more_than_its_element`.
        """
        w, length = self.writer, max(_maskable(value.lanes), 16 // self.size)
        if length > value.lanes:
            padded = [min(at, value.lanes) for at in range(length)]
            value, wanted = w.shuffle(value, padded), w.shuffle(wanted, padded)
        return w.pure(value.type, f'call {value.type} asm "", "=v,0"({value}) nounwind memory(none)'), wanted

    def _placed(self, active: Operand, length: int, places: list[int]) -> Operand:
        """A mask over the window's elements, from one over the lanes."""
        w, nobody = self.writer, active.lanes
        members = [places[at : at + nobody] for at in range(0, len(places), nobody)]
        rises = all(a < b for own in members for a, b in pairwise(own))
        if self.machine.avx512 and rises and nobody < length and length >= 16:
            return self._deposited(active, length, members)
        users = [[user % nobody for user, place in enumerate(places) if place == at] for at in range(length)]
        layers = ([lanes[k] if k < len(lanes) else nobody for lanes in users] for k in range(max(map(len, users))))
        return reduce(lambda a, b: w.binary("or", a, b), (w.shuffle(active, layer) for layer in layers))

    def _deposited(self, active: Operand, length: int, members: list[list[int]]) -> Operand:
        """`_placed` by spreading the mask's bits, which LLVM would move one at a time."""
        w, whole = self.writer, integer(0, length)
        bits = w.resize(w.bitcast(active, f"i{active.lanes}"), 64, "zext")
        for start, places in product(range(0, length, 64), members):
            wanted = sum(1 << at - start for at in places if start <= at < start + 64)
            rest = w.binary("lshr", bits, sum(at < start for at in places))
            word = w.call("i64", "llvm.x86.bmi.pdep.64", rest, integer(wanted), pure=True)
            whole = w.binary("or", whole, w.binary("shl", w.resize(word, length, "zext"), start))
        return w.bitcast(whole, vector_of("i1", length))

    def _scattered(self) -> Loaded:
        in_hardware = self.size >= 4 and (self.machine.avx512 or (self.machine.width == 8 and self.loads))
        if self.mask is None or in_hardware:
            return self._gather(self.mask)
        if not self.loads:
            return self._lane_by_lane()
        return self._either(self.gang.all(self.mask), lambda: self._gather(None), self._lane_by_lane)

    def _lane_by_lane(self) -> Loaded:
        results = [lane_by_lane(self.gang, member, self.mask) for member in self.bundle.members]
        return [[self.writer.cast("bitcast", part, self.element) for part in parts] for parts in results if self.loads]

    def _gather(self, mask: Mask) -> Loaded:
        gang, offsets, loaded = self.gang, self.bundle.offsets, dict[int, Vectors]()
        for start in self.bundle.blocks() if gang.width >= BLOCK else ():
            loaded.update(enumerate(self._by_block(start, mask), start))
        for position, (member, offset) in enumerate(zip(self.bundle.members, offsets, strict=True)):
            if offset not in loaded:
                values = self.values[position] if self.values else [None] * len(gang.starts)
                vectors = zip(places_of(gang, member.args[0]), gang.explicit(mask), values, strict=True)
                loaded[offset] = [self._gather_vector(*vector) for vector in vectors]
        return [loaded[offset] for offset in offsets if self.loads]

    def _gather_vector(self, places: Places, active: Operand, stored: Operand | None) -> Operand:
        """Or scatter `stored`."""
        w, type = self.writer, vector_of(self.element, self.gang.width)
        base, indices, scale = places
        if indices and indices.type == "<16 x i32>" and self.element in ("float", "i32") and scale in (1, 2, 4, 8):
            # In the portable form, LLVM may hoist the addresses and so widen them to 64 bits.
            kind = "dpi" if self.element == "i32" else "dps"
            name = f"llvm.x86.avx512.mask.{'scatter' if stored else 'gather'}.{kind}.512"
            if stored:
                return w.call("void", name, base, active, indices, stored, integer(scale, 32))
            return w.call(type, name, zero(type), base, indices, active, integer(scale, 32))
        pointers = places.pointers(w)
        types = f"{suffix(type)}.{suffix(pointers.type)}"
        if stored:
            return w.call("void", f"llvm.masked.scatter.{types}", stored, aligned(pointers, self.align), active)
        return w.call(type, f"llvm.masked.gather.{types}", aligned(pointers, self.align), active, zero(type))

    def _by_block(self, offset: int, mask: Mask) -> Loaded:
        """Each lane loads or stores a short vector. An idle one has a spare place for that."""
        w, gang, results = self.writer, self.gang, []
        type = vector_of(self.element, BLOCK)
        stored = [self.values[self.bundle.offsets.index(offset + at)] for at in range(BLOCK) if not self.loads]
        for own, active, *columns in zip(places_of(gang, self.pointer), gang.explicit(mask), *stored, strict=True):
            pointers = w.offset(own.pointers(w), offset * self.size)
            if mask is not None:
                pointers = w.select(active, pointers, w.splat(w.alloca(type, 64), gang.width))
            # Volatile, or LLVM would pick the lanes out of registers, which is slower than loading them.
            w.store(pointers, spilled := w.alloca(pointers.type, 64), volatile=True)
            places = (w.load("ptr", w.offset(spilled, 8 * lane), volatile=True) for lane in range(gang.width))
            if self.loads:
                rows = [w.load(type, place, self.align) for place in places]
                results.append(_transposed(w, *(w.concatenate(rows[lane::BLOCK]) for lane in range(BLOCK))))
                continue
            rows = _transposed(w, *columns)
            for lane, place in enumerate(places):
                first = lane - lane % BLOCK
                w.store(w.shuffle(rows[lane % BLOCK], range(first, first + BLOCK)), place, self.align)
        return list(zip(*results, strict=True)) or [()] * BLOCK


def _transposed(w: Writer, a: Operand, b: Operand, c: Operand, d: Operand) -> list[Operand]:
    """Within each four lanes, which costs least."""

    def interleave(x: Operand, y: Operand, picks: Sequence[int]) -> Operand:
        quads = range(0, x.lanes, BLOCK)
        return w.shuffle(x, [quad + pick % BLOCK + pick // BLOCK * x.lanes for quad in quads for pick in picks], y)

    halves = [(interleave(a, b, picks), interleave(c, d, picks)) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [interleave(*pair, picks) for pair in halves for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]
