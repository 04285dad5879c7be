"""For the CPU: an item that uses all the bytes, or both halves, of a word makes one access and shifts.

Before:  %r = load i8 %p;  %g = load i8 (%p + 1);  %b = load i8 (%p + 2);  %a = load i8 (%p + 3)
After:   %w = load i32 %p;  %r = trunc %w;  %g = trunc (%w >> 8);  ...
"""

from __future__ import annotations

from ndrange.analysis.pointers import accessed_type, base_and_offset, lie_apart
from ndrange.analysis.sums import as_sum
from ndrange.ir import I8, I16, I32, Block, Builder, Const, Function, Instr, Undef, Value, ops
from ndrange.passes.rewrite import rewrite

_MOST_WAITING = 16


def merge_narrow(function: Function) -> bool:
    """Returns whether it did."""
    words = {instr: parts for block in function.blocks for parts in _words(block) for instr in parts}
    order = {instr: position for position, instr in enumerate(function.instrs())} if words else {}
    loaded: dict[Instr, Value] = {}

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if (parts := words.get(instr)) is None:
            return None
        size, attrs = accessed_type(instr).size, parts[0].attrs
        offset = parts.index(instr) * size
        if instr.op is ops.LOAD:
            if parts[0] not in loaded:
                loaded[parts[0]] = builder.emit(ops.LOAD, builder.offset(instr.args[0], -offset), type=I32, **attrs)
            shifted = builder.emit(ops.LSHR, loaded[parts[0]], Const(I32, 8 * offset))
            return builder.resize(shifted, instr.type, signed=False)
        if instr is max(parts, key=order.__getitem__):
            word: Value = Const(I32, 0)
            for position, part in enumerate(parts):
                wide = builder.resize(part.args[1], I32, signed=False)
                word = builder.emit(ops.OR, word, builder.emit(ops.SHL, wide, Const(I32, 8 * size * position)))
            builder.emit(ops.STORE, builder.offset(instr.args[0], -offset), word, **attrs)
        return Undef(instr.type)

    if words:
        rewrite(function, lower)
    return bool(words)


def _words(block: Block) -> list[list[Instr]]:
    """The parts of each word, lowest first. Only loads stand between loads, and nothing between stores."""
    words: list[list[Instr]] = []
    waiting: dict[tuple[Value, int], Instr] = {}
    for instr in (instr for instr in block.instrs if not instr.op.pure):
        if not _is_narrow(instr):
            waiting = {key: load for key, load in waiting.items() if load.op is instr.op is ops.LOAD}
            continue
        (base, offset), type = base_and_offset(instr.args[0]), accessed_type(instr)
        recent = list(waiting.items())[-_MOST_WAITING:]
        waiting = {} if any(_parts_from(instr, earlier) for _, earlier in recent) else dict(recent)
        waiting[base, offset] = instr
        keys = [(base, at) for at in range(offset + type.size - 4, offset + 1, type.size)]
        if all(key in waiting and accessed_type(waiting[key]) is type for key in keys) and _moves_by_words(base):
            words.append([waiting.pop(key) for key in keys])
    return words


def _is_narrow(instr: Instr) -> bool:
    is_plain = instr.op in (ops.LOAD, ops.STORE) and not instr.attrs.get("volatile")
    return is_plain and accessed_type(instr) in (I8, I16) and instr.args[0].type.space != "private"


def _parts_from(access: Instr, earlier: Instr) -> bool:
    return access.op is not earlier.op or (access.op is ops.STORE and not lie_apart(access, earlier))


def _moves_by_words(base: Value) -> bool:
    """The neighbours of a stencil on bytes overlap from item to item, and are better loaded side by side."""
    terms, _ = as_sum((base, 1))
    return all(scale % 4 == 0 for value, scale in terms.items() if value.type.kind != "pointer")
