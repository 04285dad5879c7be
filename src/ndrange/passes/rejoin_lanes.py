"""Where lanes may drift apart: makes an `active_mask` that `rejoins` wait for the lanes on its path.

On NVIDIA's GPUs and in state machines, the lanes that happen to be together after a test or a loop may be fewer than
the control flow brings there, which is what OpenCL C and HIP mean. So each block is given its lanes: a branch divides
them by a ballot, and a block where all paths meet again has those from before the branch.
"""

from __future__ import annotations

from ndrange.analysis.loops import Loops
from ndrange.ir import I64, TRUE, Block, Builder, Const, Edge, Function, Instr, Param, Value, ops
from ndrange.ir.graph import Graph
from ndrange.passes.rewrite import rewrite


def rejoin_lanes(kernel: Function) -> None:
    if not any(_rejoins(instr) for instr in kernel.instrs()):
        return
    for loop in Loops(Graph(kernel)).all:
        _gather(kernel, loop.header, loop.entries)
        _gather(kernel, loop.header, loop.back_edges)
    graph = Graph(kernel)
    loops = Loops(graph)
    if not loops.reducible:
        return
    meeting = graph.leading_to(block for block in graph.order if any(i.op.converges for i in block.instrs))
    sources = {block: _meets_again_from(block, graph, loops, meeting) for block in graph.order[1:]}
    needed = _needing_lanes(graph, sources)
    lanes: dict[Block, Value] = {graph.order[0]: Const(I64, -1)}
    for block in filter(needed.__contains__, graph.order[1:]):
        lanes[block] = lanes[source] if (source := sources[block]) else Param(I64)
    for block in lanes:
        if block in sources and sources[block] is None:
            _pass_lanes(kernel, block, graph, lanes)
    masks = {instr: lanes[block] for block in lanes for instr in block.instrs if _rejoins(instr)}
    rewrite(kernel, lambda builder, instr: builder.emit(ops.BALLOT, masks[instr], TRUE) if instr in masks else None)


def _rejoins(instr: Instr) -> bool:
    return instr.op is ops.ACTIVE_MASK and bool(instr.attrs.get("rejoins"))


def _gather(kernel: Function, header: Block, ways: list[tuple[Block, Edge]]) -> None:
    """Leads `ways` to `header` through one block, where their lanes can meet."""
    builder = Builder(kernel)
    builder.block = builder.new_block(*(param.type for param in header.params))
    builder.jump(header, *builder.block.params)
    for _, edge in ways:
        edge.block = builder.block


def _meets_again_from(block: Block, graph: Graph, loops: Loops, meeting: set[Block]) -> Block | None:
    """An earlier block whose lanes all come to `block`, but for those that will never wait for another lane."""
    if loops.headed_by(block):
        return None
    start = graph.dominator[block]
    while (loop := loops.innermost.get(start)) and block not in loop.blocks:
        start = graph.dominator[loop.header]
    between = graph.leading_to([block], start)
    targets = {target for each in between - {block} for target in each.successors}
    return None if (targets - (between - {start})) & meeting else start


def _needing_lanes(graph: Graph, sources: dict[Block, Block | None]) -> set[Block]:
    needed: set[Block] = set()
    waiting = [block for block in graph.order if any(map(_rejoins, block.instrs))]
    while waiting:
        if (block := waiting.pop()) not in needed:
            needed.add(block)
            source = sources.get(block)
            waiting += [source] if source else [before for before, _ in graph.incoming[block]]
    return needed


def _pass_lanes(kernel: Function, block: Block, graph: Graph, lanes: dict[Block, Value]) -> None:
    param = lanes[block]
    assert isinstance(param, Param)
    block.params.append(param)
    for source, edge in graph.incoming[block]:
        edge.args = [*edge.args, _lanes_along(edge, Builder(kernel, source), lanes[source])]


def _lanes_along(edge: Edge, builder: Builder, lanes: Value) -> Value:
    branch = builder.block.terminator
    if branch.op is not ops.BRANCH:
        return lanes
    builder.block.instrs.pop()
    builder.location = branch.location
    test = branch.args[0] if edge is branch.edges[0] else builder.emit(ops.XOR, branch.args[0], TRUE)
    taking = builder.emit(ops.BALLOT, lanes, test)
    builder.block.instrs.append(branch)
    return taking
