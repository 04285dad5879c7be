"""Makes the checked form of a kernel, before any pass that could move an access."""

from __future__ import annotations

import importlib
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Protocol, cast

import ndrange.compiler.build  # noqa: F401  # for its recursion limit
from ndrange.analysis.pointers import addresses, base_of
from ndrange.compiler.cached import Unit
from ndrange.compiler.link import link_library
from ndrange.compiler.pipeline import copy_reachable, inline_and_promote
from ndrange.ir import Function, Instr, Module, Variable, ops
from ndrange.ir.graph import reverse_postorder
from ndrange.passes.inline import reachable_functions
from ndrange.sanitize import SANITIZERS
from ndrange.sanitize.checked import Bounds, Checked
from ndrange.sanitize.subject import Subject


class Passes(Protocol):
    """The module `NAME.passes` of a sanitizer."""

    def mark(self, function: Function, is_library: bool) -> None:
        """See each function before it is inlined and its variables promoted, and keep what that would lose."""

    def instrument(self, subject: Subject, variant: Any) -> object:
        """Add the checks, and remove the marks. `variant` is from the host half, which gets the result as notes."""


def instrument(source: Module, name: str, bounds: Bounds, variants: Mapping[str, Hashable]) -> Checked:
    """`variants` has an entry for each sanitizer to apply, and always one for `address`."""
    chosen = {
        sanitizer: cast(Passes, importlib.import_module(f"ndrange.sanitize.{sanitizer}.passes"))
        for sanitizer in SANITIZERS
        if sanitizer in variants
    }
    module = copy_reachable(source, [name])
    link_library(module)
    arithmetic = _take_arithmetic(module, name, source)
    for function in module.functions.values():
        for passes in chosen.values():
            passes.mark(function, function.name not in source.functions)
    inline_and_promote(module, [name], arithmetic)
    kernel = module.functions[name]
    kernel.signature = kernel.signature and replace(kernel.signature, arguments=())  # they would lack the words
    subject, notes = Subject(module, name, bounds, module.variables.keys() - source.variables.keys()), {}
    for subject.sanitizer, passes in chosen.items():
        notes[subject.sanitizer] = passes.instrument(subject, variants[subject.sanitizer])
        subject.settle()
        for function in subject.functions:
            function.blocks = reverse_postorder(function)
    module.functions |= arithmetic
    _declare_variables(module)
    words, roots, sites = tuple(subject.words), tuple(subject.regions.roots), tuple(subject.sites)
    return Checked(Unit(module), words, roots, sites, notes, is_recursive=len(subject.functions) > 1)


def _take_arithmetic(module: Module, name: str, source: Module) -> dict[str, Function]:
    """Remove the library functions that only compute. Each call of one then stays a single operation."""
    taken: dict[str, Function] = {}

    def computes(instr: Instr) -> bool:
        if instr.op is ops.CALL:
            return instr.attrs["callee"] in taken
        if pointers := addresses(instr):
            return all(p.type.space == "private" or _is_constant(base_of(p)) for p in pointers)
        return instr.op.pure or instr.op.edges is not None or instr.op in (ops.ALLOCA, ops.PTX)

    for callee in reachable_functions(module, [name]):
        function = module.functions[callee]
        takes_pointers = any(type.kind == "pointer" for type in (*(p.type for p in function.params), *function.returns))
        if callee not in source.functions and not takes_pointers and all(map(computes, function.instrs())):
            taken[callee] = module.functions.pop(callee)
    return taken


def _is_constant(value: object) -> bool:
    return isinstance(value, Variable) and value.space != "local" and not value.mutable


def _declare_variables(module: Module) -> None:
    """Give the variables that passes made names of their own."""
    for function in module.functions.values():
        for value in (value for instr in function.instrs() for value in instr.uses()):
            if isinstance(value, Variable) and module.variables.get(value.name) is not value:
                value.name += f".{len(module.variables)}"
                module.variables[value.name] = value
