"""The shadows of SSA values.

A value that may be partly undefined has a shadow of its own width, with a tag in each undefined byte. Any other has an
`i32` summary, which is zero or has a tag in some byte. Summaries combine by their maximum, so a tag stays whole.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ndrange.ir import I1, I32, I64, INT, Builder, Const, Edge, Instr, Param, Type, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.sanitize.memory.taint import MOVES, Taint, constant_shift
from ndrange.sanitize.subject import Subject

_DEFINED = Const(I32, 0)


def bytes_type(type: Type) -> Type:
    return INT[max(type.bits, 8)]


def _each_byte(type: Type, byte: int) -> Const:
    return Const(type, byte * 0x0101010101010101)


def summarize(builder: Builder, shadow: Value) -> Value:
    if shadow.type is not I64:
        return builder.resize(shadow, I32, signed=False)
    halves = shadow, builder.emit(ops.LSHR, shadow, Const(I64, 32))
    return builder.emit(ops.UMAX, *(builder.emit(ops.TRUNC, half, type=I32) for half in halves))


def spread(builder: Builder, summary: Value, type: Type) -> Value:
    """Every byte with one of the summary's tags."""
    emit = builder.emit
    half = emit(ops.UMAX, emit(ops.AND, summary, Const(I32, 0xFFFF)), emit(ops.LSHR, summary, Const(I32, 16)))
    tag = emit(ops.UMAX, emit(ops.AND, half, Const(I32, 0xFF)), emit(ops.LSHR, half, Const(I32, 8)))
    return emit(ops.MUL, builder.resize(tag, type, signed=False), _each_byte(type, 1))


def _undefined_bytes(builder: Builder, shadow: Value) -> Value:
    """All ones in each byte that is not zero."""
    emit, type = builder.emit, shadow.type
    carried = emit(ops.OR, emit(ops.ADD, emit(ops.AND, shadow, _each_byte(type, 0x7F)), _each_byte(type, 0x7F)), shadow)
    return emit(ops.MUL, emit(ops.AND, emit(ops.LSHR, carried, Const(type, 7)), _each_byte(type, 1)), Const(type, 0xFF))


class Shadows:
    def __init__(self, subject: Subject, taint: Taint) -> None:
        self.subject, self.taint = subject, taint
        self._shadows: dict[Value, Value] = {}
        self._passed: dict[int, list[tuple[Value, int, int]]] = defaultdict(list)  # by the id of an edge or a call
        self._users: dict[Value, list[Instr]] = defaultdict(list)
        for function in subject.functions:
            for instr in function.instrs():
                for arg in instr.args if instr in subject.original else ():
                    if made_by(arg, ops.AND):
                        self._users[arg].append(instr)
        for param, (params, position, sources) in subject.regions.joins.items():
            if param in taint.values:
                self._shadows[param] = shadow = Param(self._type(param))
                params.append(shadow)
                for _, source in sources:
                    self._passed[id(source)].append((param, position, len(source.args)))
                    source.args = [*source.args, shadow]

    def pass_on(self, builder: Builder, instr: Instr) -> None:
        """Fill in the shadows that go along the edges of a terminator, or to a recursive function."""
        sources: list[Instr | Edge] = [instr, *instr.edges]
        for source in sources:
            for param, position, place in self._passed.get(id(source), ()):
                source.args[place] = self._like(builder, source.args[position], param)

    def _type(self, value: Value) -> Type:
        return bytes_type(value.type) if value in self.taint.partial else I32

    def _like(self, builder: Builder, value: Value, model: Value) -> Value:
        return self.bytewise(builder, value) if model in self.taint.partial else self.summary(builder, value)

    def summary(self, builder: Builder, *values: Value) -> Value:
        return self._combine(builder, (summarize(builder, self._shadows[v]) for v in values if v in self.taint.values))

    def _combine(self, builder: Builder, summaries: Iterable[Value]) -> Value:
        total: Value = _DEFINED
        for summary in summaries:
            total = summary if total is _DEFINED else builder.emit(ops.UMAX, total, summary)
        return total

    def bytewise(self, builder: Builder, value: Value) -> Value:
        if value not in self.taint.values:
            return Const(bytes_type(value.type), 0)
        shadow = self._shadows[value]
        return shadow if value in self.taint.partial else spread(builder, shadow, bytes_type(value.type))

    def define(self, value: Value, shadow: Value) -> None:
        self._shadows[value] = shadow

    def propagate(self, builder: Builder, instr: Instr) -> None:
        """For a pure instruction or a shuffle."""
        if instr.op is ops.SELECT:
            shadow = self._select(builder, instr)
        elif instr.op is ops.SHUFFLE:
            mask, value, lane = instr.args
            moved = builder.emit(ops.SHUFFLE, mask, self._like(builder, value, instr), lane)
            shadow = self._unless_undefined(builder, instr, moved, mask, lane)
        elif instr in self.taint.partial:
            shadow = self._move_bytes(builder, instr)
        elif instr.op in (ops.AND, ops.OR) and instr.type is I1:
            first, second = instr.args
            shadow = self._combine(
                builder, (self._decides(builder, instr, a, b) for a, b in ((first, second), (second, first)))
            )
        else:
            shadow = self.summary(builder, *instr.args)
        self.define(instr, shadow)

    def _select(self, builder: Builder, instr: Instr) -> Value:
        test, *options = instr.args
        chosen = builder.emit(ops.SELECT, test, *(self._like(builder, option, instr) for option in options))
        return self._unless_undefined(builder, instr, chosen, test)

    def _unless_undefined(self, builder: Builder, instr: Instr, shadow: Value, *choosers: Value) -> Value:
        if (doubt := self.summary(builder, *choosers)) is _DEFINED:
            return shadow
        whole = spread(builder, doubt, shadow.type) if instr in self.taint.partial else doubt
        return builder.emit(ops.SELECT, builder.emit(ops.EQ, doubt, _DEFINED), shadow, whole)

    def _decides(self, builder: Builder, instr: Instr, operand: Value, other: Value) -> Value:
        """The summary of `operand`, unless `other` is defined and settles an `and` or an `or` by itself."""
        if operand not in self.taint.values:
            return _DEFINED
        return builder.emit(ops.SELECT, self._settles(builder, instr, other), _DEFINED, self.summary(builder, operand))

    def _settles(self, builder: Builder, instr: Instr, operand: Value) -> Value:
        absorbs = builder.emit(ops.EQ, operand, Const(operand.type, 0 if instr.op is ops.AND else -1))
        return builder.emit(ops.AND, absorbs, builder.emit(ops.EQ, self.summary(builder, operand), _DEFINED))

    def _move_bytes(self, builder: Builder, instr: Instr) -> Value:
        type, first = bytes_type(instr.type), self.bytewise(builder, instr.args[0])
        if instr.op in MOVES:
            return builder.resize(first, type, signed=False)
        if (shift := constant_shift(instr)) is not None:
            return _shift(builder, first, shift)
        second = self.bytewise(builder, instr.args[1])
        if instr.op is ops.AND:
            first = self._masked(builder, instr, first, instr.args[1], second)
            second = self._masked(builder, instr, second, instr.args[0], self.bytewise(builder, instr.args[0]))
        if not all(arg in self.taint.values for arg in instr.args):
            return builder.emit(ops.OR, first, second)
        free = builder.emit(ops.XOR, _undefined_bytes(builder, first), Const(type, -1))
        return builder.emit(ops.OR, first, builder.emit(ops.AND, second, free))

    def _masked(self, builder: Builder, instr: Instr, shadow: Value, mask: Value, mask_shadow: Value) -> Value:
        """A byte that a defined mask clears is defined. So is one that it makes room in for a bit field."""
        emit, ones = builder.emit, Const(shadow.type, -1)
        if isinstance(shadow, Const):
            return shadow
        if self._inserts(instr):
            kept: Value = emit(ops.XOR, _undefined_bytes(builder, emit(ops.XOR, mask, ones)), ones)
        else:
            kept = _undefined_bytes(builder, mask)
        return emit(ops.AND, shadow, emit(ops.OR, kept, _undefined_bytes(builder, mask_shadow)))

    def _inserts(self, instr: Instr) -> bool:
        """Whether an `and` clears some bits of a word that is then put back."""
        source = instr.args[0]
        home = source.args[0] if made_by(source, ops.LOAD) else None
        return any(user.op is ops.OR or (user.op is ops.STORE and user.args[0] is home) for user in self._users[instr])


def _shift(builder: Builder, shadow: Value, bits: int) -> Value:
    """A byte that is made of two is undefined if both were, so that a bit field is readable beside undefined ones."""
    type, op = shadow.type, ops.SHL if bits > 0 else ops.LSHR
    near, far = abs(bits) // 8 * 8, abs(bits) // 8 * 8 + 8
    moved = builder.emit(op, shadow, Const(type, near))
    if near == abs(bits) or far == type.bits:
        return moved
    defined = builder.emit(ops.XOR, _undefined_bytes(builder, shadow), Const(type, -1))
    return builder.emit(
        ops.AND, moved, builder.emit(ops.XOR, builder.emit(op, defined, Const(type, far)), Const(type, -1))
    )
