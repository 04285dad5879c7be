"""Inlining. Every call is inlined, except those to functions that can reach themselves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from ndrange.ir import VOID, Block, Edge, Function, Instr, Module, Param, Value, compile_error, ops
from ndrange.ir.clone import clone_blocks

MOST_INSTRUCTIONS = 500_000


def callees(function: Function) -> list[str]:
    return list(dict.fromkeys(instr.attrs["callee"] for instr in function.instrs() if instr.op is ops.CALL))


def reachable_functions(module: Module, roots: Iterable[str]) -> list[str]:
    """The roots and all that they call within the module, callees first."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen and name in module.functions:
            seen.add(name)
            for callee in callees(module.functions[name]):
                visit(callee)
            order.append(name)

    for root in roots:
        visit(root)
    return order


def inline_calls(
    module: Module, roots: list[str], tidy: Callable[[Function], None], external: Collection[str] = ()
) -> None:
    """Work upwards, calling `tidy` on each function before it is copied. Drop the functions no longer called."""
    inlinable: dict[str, Function] = {}
    defined = {*module.functions, *external}
    for name in reachable_functions(module, roots):
        function = module.functions[name]
        for instr in function.instrs():
            if instr.op is ops.CALL and instr.attrs["callee"] not in defined:
                message = f"`{instr.attrs['callee']}` is declared but never defined"
                raise compile_error(instr.location, message, "define it, or link a program that does")
        _inline_into(function, inlinable)
        tidy(function)
        if name not in callees(function):
            inlinable[name] = function
    module.functions = {name: module.functions[name] for name in reachable_functions(module, roots)}


def _inline_into(function: Function, inlinable: dict[str, Function]) -> None:
    results: dict[Value, list[Param]] = {}
    size = 0
    for block in list(function.blocks):
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            if instr.op is not ops.CALL or instr.attrs["callee"] not in inlinable:
                block.instrs.append(instr)
                continue
            callee = inlinable[instr.attrs["callee"]]
            size += sum(len(part.instrs) for part in callee.blocks)
            if size > MOST_INSTRUCTIONS:
                message = f"`{function.name}` has over {MOST_INSTRUCTIONS:,} instructions once its calls are inlined"
                raise compile_error(instr.location, message, "turn repeated calls into loops")
            block = _splice(function, block, instr, callee)
            results[instr] = block.params
    if results:
        _forward_results(function, results)


def _splice(function: Function, block: Block, call: Instr, callee: Function) -> Block:
    """End `block` with a copy of `callee`, and return the block where the caller goes on."""
    body = list(clone_blocks(callee.blocks, {}, call.location).values())
    after = Block([Param(type) for type in callee.returns])
    block.instrs.append(Instr(ops.JUMP, VOID, [], {}, call.location, [Edge(body[0], call.args)]))
    for part in body:
        if (last := part.terminator).op is ops.RETURN:
            part.instrs[-1] = Instr(ops.JUMP, VOID, [], {}, last.location, [Edge(after, last.args)])
    function.blocks += [*body, after]
    return after


def _forward_results(function: Function, results: dict[Value, list[Param]]) -> None:
    reads = (instr for instr in function.instrs() if instr.op is ops.RESULT and instr.args[0] in results)
    replacements: dict[Value, Value] = {read: results[read.args[0]][read.attrs["index"]] for read in reads}
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if instr not in replacements]
    function.substitute(replacements)
