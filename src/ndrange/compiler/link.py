"""Adds to a module the built-ins that it calls by name, translated from `ndrange.library`."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any

from ndrange.errors import InternalError
from ndrange.frontends.python import translate_function
from ndrange.ir import Module, ops

_BUILT_IN = re.compile(r"([\w.]+)\.(\w+)\((.*)\)", re.DOTALL)
_TYPE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^,])+""")


def link_library(module: Module) -> None:
    """Define each callee of the form `MODULE.FUNCTION(TYPE,...)`, and those that they call in turn."""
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
