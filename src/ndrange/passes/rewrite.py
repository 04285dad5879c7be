"""The loop that most lowering passes share."""

from __future__ import annotations

from collections.abc import Callable

from ndrange.ir import Builder, Function, Instr, Value


def rewrite(function: Function, lower: Callable[[Builder, Instr], Value | None]) -> None:
    """Offer each instruction to `lower`, which returns its replacement, or None to keep it.

    `lower` emits before the instruction. It may add blocks, and move the builder to the one where the code goes on.
    """
    builder = Builder(function)
    replacements: dict[Value, Value] = {}
    for block in list(function.blocks):
        instrs, block.instrs, builder.block = block.instrs, [], block
        for instr in instrs:
            builder.location = instr.location
            replacement = lower(builder, instr)
            if replacement is None:
                builder.block.instrs.append(instr)
            else:
                replacements[instr] = replacement
    function.substitute(replacements)
