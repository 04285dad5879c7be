"""A gang's atomics, sub-group operations and checks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ndrange.analysis.shapes import VARYING, split
from ndrange.backends.llvm.writer import Operand, constant_like, integer, integers, suffix, vector_of, zero
from ndrange.backends.simd.gang import Gang, Mask
from ndrange.ir import I1, VOID, Instr, Value, ops
from ndrange.ir.nodes import made_by

_REDUCTIONS = {name: name for name in ("add", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd")}
_REDUCTIONS["sub"] = "add"


def lane_by_lane(gang: Gang, instr: Instr, mask: Mask) -> Sequence[Operand]:
    """The slow way, which serves any instruction."""
    w = gang.writer
    if gang.lanes == 1 or (gang.shapes[instr].uniform and instr.type is not VOID) or not instr.args:
        result = gang.dialect.instruction(instr, [gang.scalar(arg) for arg in instr.args])
        return [result] if result and instr.type is not VOID else []
    readers, element = [gang.reader(arg) for arg in instr.args], gang.dialect.type_text(instr.type)
    type = vector_of(element, gang.width)
    results = None if instr.type is VOID or "deferred" in instr.attrs else gang.spill([zero(type)] * len(gang.starts))
    with gang.each_lane(mask) as lane:
        result = gang.dialect.instruction(instr, [read(lane) for read in readers])
        if results and result:
            w.store(result, gang.element_pointer(results, element, lane))
    if results is None:
        return []
    return [w.load(type, gang.element_pointer(results, type, integer(k))) for k in range(len(gang.starts))]


def combines(instr: Instr, address_is_uniform: bool, is_used: bool) -> bool:
    """Whether a gang's atomic updates become one."""
    update = instr.attrs.get("update")
    return address_is_uniform and (update == "add" if is_used else update in _REDUCTIONS)


def combined_update(gang: Gang, instr: Instr, mask: Mask, is_used: bool) -> Sequence[Operand]:
    w, kind = gang.writer, _REDUCTIONS[instr.attrs["update"]]
    values = gang.vectors(instr.args[1])
    top = 1 << instr.type.bits - 1
    neutral = constant_like(values[0], {"and": -1, "umin": -1, "smin": top - 1, "smax": top, "fadd": -0.0}.get(kind, 0))
    joined = w.concatenate(gang.blend(mask, values, [neutral] * len(values)))
    name = f"llvm.vector.reduce.{kind}.{suffix(joined.type)}"
    if kind == "fadd":
        total = w.call(joined.element, name, w.extract(neutral, 0), joined, flags="reassoc ")
    else:
        total = w.call(joined.element, name, joined)
    old = gang.dialect.atomic(instr, [gang.scalar(instr.args[0]), total])
    if not (is_used and old):
        return []
    running, distance = joined, 1
    while distance < gang.lanes:
        earlier = [lane - distance if lane >= distance else gang.lanes for lane in range(gang.lanes)]
        running, distance = w.binary("add", running, w.shuffle(running, earlier)), 2 * distance
    before = w.binary("add", w.splat(old, gang.lanes), w.binary("sub", running, joined))
    return [w.shuffle(before, range(start, start + gang.width)) for start in gang.starts]


def ballot(gang: Gang, instr: Instr, mask: Mask, size: int) -> Sequence[Operand]:
    """Of all active lanes: `passes.lower_collectives` has moved the instruction's own mask out."""
    w, shape = gang.writer, gang.shapes[instr]
    bits = gang.bits(gang.narrowed(mask, gang.vectors(instr.args[1])))
    if shape.level != VARYING:
        return [w.binary("and", w.binary("lshr", bits, first), (1 << size) - 1) for first in range(0, gang.lanes, size)]
    firsts = (integers([lane - lane % size for lane in range(at, at + gang.width)], 64) for at in gang.starts)
    return [w.binary("and", w.binary("lshr", w.splat(bits, gang.width), first), (1 << size) - 1) for first in firsts]


def shuffle(gang: Gang, instr: Instr, size: int) -> Sequence[Operand]:
    w, (_, value, source), shape = gang.writer, instr.args, gang.shapes[instr]
    if shape.level != VARYING:
        read, firsts = gang.reader(value, depth=0), range(0, gang.lanes, shape.run)
        offsets = [w.resize(w.binary("and", gang.leader(source, lane), size - 1), 64) for lane in firsts]
        return [read(w.binary("add", offset, lane - lane % size)) for lane, offset in zip(firsts, offsets, strict=True)]
    sources, vectors = gang.shapes[source], gang.vectors(value)
    if sources.level != VARYING and sources.modulus >= size:
        picks = [lane - lane % size + (sources.residue + step) % size for lane, step in enumerate(sources.pattern)]
        return [w.shuffle(w.concatenate(vectors), picks[start : start + gang.width]) for start in gang.starts]
    results, words = [], [w.resize(vector, 8) if value.type is I1 else vector for vector in vectors]
    for start, lanes in zip(gang.starts, gang.vectors(source), strict=True):
        first = integers([lane - lane % size for lane in range(start, start + gang.width)], 32)
        moved = _permuted(gang, words, w.binary("or", w.binary("and", lanes, size - 1), first))
        results.append(w.resize(moved, 1) if value.type is I1 else moved)
    return results


def _permuted(gang: Gang, vectors: Sequence[Operand], picks: Operand) -> Operand:
    w, type, element = gang.writer, vectors[0].type, vectors[0].element
    if gang.width == 16 and len(vectors) <= 2 and element in ("i32", "float"):
        name = f"llvm.x86.avx512.vpermi2var.{'d' if element == 'i32' else 'ps'}.512"
        return w.call(type, name, vectors[0], picks, vectors[-1], pure=True)
    pointers = gang.element_pointer(gang.spill(vectors), element, picks)
    name = f"llvm.masked.gather.{suffix(type)}.{suffix(pointers.type)}"
    return w.call(type, name, pointers, gang.explicit(None)[0], zero(type))


def for_all_lanes(gang: Gang, tests: Sequence[Value]) -> Operand:
    """A test may be one that no lane would have come to, and so be poison."""
    w, verdicts, vectors = gang.writer, [], list[Operand]()
    for test in tests:
        if sure := surely_holds(gang, test):
            verdicts.append(w.pure("i1", f"freeze {sure}"))
        else:
            vectors += (w.pure(vector.type, f"freeze {vector}") for vector in gang.vectors(test))
    return reduce(lambda a, b: w.binary("and", a, b), [*verdicts, *([gang.all(vectors)] if vectors else [])])


def surely_holds(gang: Gang, test: Value) -> Operand | None:
    """A scalar condition that implies `test` on every lane, from the ends of each run; None if there is none."""
    w, shape = gang.writer, gang.shapes[test]
    tests: list[Operand | None] = []
    if shape.level != VARYING:
        tests += gang.parts(test)
    elif test in gang.cells:
        return None
    elif made_by(test, ops.AND):
        tests += [surely_holds(gang, part) for part in test.args]
    elif made_by(test, ops.SLT, ops.SLE, ops.ULT, ops.ULE) and test.args[0].type.kind == "int":
        sides = [gang.shapes[arg] for arg in test.args]
        if any(side.level == VARYING or not side.exact for side in sides):
            return None
        run = min(side.run for side in sides)
        for first in range(0, gang.lanes, run):
            ends = []
            for arg, side in zip(test.args, sides, strict=True):
                leader, steps = gang.leader(arg, first, wide=True), split(side, run).pattern[first : first + run]
                ends.append([w.binary("add", leader, step) if step else leader for step in (min(steps), max(steps))])
            tests += [w.compare(f"icmp {test.op.name[0]}le", low, high) for low, high in ends if low != high]
            tests.append(w.compare(f"icmp {test.op.name}", ends[0][1], ends[1][0]))
    found = [each for each in tests if each is not None]
    return reduce(lambda a, b: w.binary("and", a, b), found) if found and len(found) == len(tests) else None
