"""For GPUs: starts the loads of a row of short branches together, such as those that fetch the halo of a tile.

Before:  if a: s[0] = x[i - 1]
         if b: s[5] = x[i + 1]
After:   u = *(&x[i - 1] if a else harmless);  v = *(&x[i + 1] if b else harmless)
         if a: s[0] = u
         if b: s[5] = v
"""

from __future__ import annotations

from ndrange.ir import Block, Builder, Edge, Function, Instr, Value, ops
from ndrange.passes.control_flow import incoming_edges
from ndrange.passes.flatten import is_cheap

_MOST_LOADS = 8


def speculate_loads(function: Function) -> None:
    """The blocks must be in reverse postorder."""
    incoming = incoming_edges(function)
    arms = {block: arm for block in function.blocks if (arm := _short_arm(block, incoming))}
    while arms:
        row = [next(iter(arms))]
        while len(row) < _MOST_LOADS and (join := arms[row[-1]].successors[0]) in arms and _only_moves_data(join):
            if len(incoming[join]) != 2 or join in row:
                break
            row.append(join)
        branches = {block: arms.pop(block) for block in row}
        if len(branches) > 1:
            _load_first(function, branches)


def _only_moves_data(block: Block) -> bool:
    return all(instr.op.pure or instr.op in (ops.LOAD, ops.STORE) for instr in block.instrs[:-1])


def _loads(block: Block) -> list[Instr]:
    return [instr for instr in block.instrs if instr.op is ops.LOAD and "unchanging" in instr.attrs]


def _short_arm(block: Block, incoming: dict[Block, list[Edge]]) -> Block | None:
    for arm, join in (block.successors, block.successors[::-1]) if block.terminator.op is ops.BRANCH else ():
        is_side_road = arm.successors == [join] and len(incoming[arm]) == 1 and _only_moves_data(arm)
        if is_side_road and len(_loads(arm)) == 1 and is_cheap(instr for instr in arm.instrs if instr.op.pure):
            return arm
    return None


def _load_first(function: Function, branches: dict[Block, Block]) -> None:
    first, builder = next(iter(branches)), Builder(function, Block())
    later = [block for pair in branches.items() for block in pair][1:]
    homes = {value: block for block in later for value in (*block.params, *block.instrs)}

    def lift(value: Value) -> bool:
        if value not in homes:
            return True
        if not (isinstance(value, Instr) and value.op.pure and all(map(lift, value.args))):
            return False
        homes.pop(value).instrs.remove(value)
        builder.block.instrs.append(value)
        return True

    for block, arm in branches.items():
        (load,), test = _loads(arm), block.terminator.args[0]
        if load.args[0].type.space == "global" and lift(test) and lift(load.args[0]):
            choices = load.args[0], builder.emit(ops.CONTEXT, field="control")
            load.args = [builder.emit(ops.SELECT, test, *choices[:: 1 if block.successors[0] is arm else -1])]
            load.attrs = {**load.attrs, "align": min(load.attrs["align"], load.type.size)}
            arm.instrs.remove(load)
            builder.block.instrs.append(load)
    first.instrs[-1:-1] = builder.block.instrs
