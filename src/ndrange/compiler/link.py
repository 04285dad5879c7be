"""Adds to a module the built-ins that it calls by name, translated from `ndrange.library`."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any

from ndrange.errors import InternalError
from ndrange.frontends.python import translate_function
from ndrange.ir import POINTER, Block, Builder, Function, Module, ops
from ndrange.passes.inline import reachable_functions

_BUILT_IN = re.compile(r"([\w.]+)\.(\w+)\((.*)\)", re.DOTALL)
_GRID_BARRIER, _JOIN_GRID = "collectives.grid_barrier()", "collectives.join_grid()"
_LEAVE_GRID = "collectives.leave_grid(local*i4)"
_TYPE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^,])+""")


def link_library(module: Module) -> None:
    """Define each callee of the form `MODULE.FUNCTION(TYPE,...)`, and those that they call in turn."""
    _define_callees(module)
    if _GRID_BARRIER in module.functions:
        for name, kernel in module.kernels().items():
            reached = reachable_functions(module, [name])
            if _GRID_BARRIER in reached and _JOIN_GRID not in reached:
                _count_returns(kernel)
        _define_callees(module)


def _count_returns(kernel: Function) -> None:
    """Keep a group that ends early from holding up the grid barriers of the others."""
    start = Builder(kernel, Block())
    (returned,) = start.call(_JOIN_GRID, [], [POINTER["local"]])
    kernel.blocks[0].instrs[:0] = start.block.instrs
    for block in kernel.blocks:
        if block.terminator.op is ops.RETURN:
            end = Builder(kernel, Block())
            end.call(_LEAVE_GRID, [returned])
            block.instrs[-1:-1] = end.block.instrs


def _define_callees(module: Module) -> None:
    waiting = list(module.functions.values())
    while waiting:
        for instr in waiting.pop().instrs():
            if instr.op is not ops.CALL or (callee := instr.attrs["callee"]) in module.functions:
                continue
            if match := _BUILT_IN.fullmatch(callee):
                function, types = _find(match[1], match[2]), _TYPE.findall(match[3])
                waiting.append(translate_function(module, function, types, callee, instr.attrs["returns"]))


def _find(module_name: str, name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(f"ndrange.library.{module_name}"), name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise InternalError(f"the library has no built-in `{module_name}.{name}`") from error
    return function
