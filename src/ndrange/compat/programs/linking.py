"""Joins the device code of a program's files, where one uses that of another, as `-rdc=true` allows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ndrange.compiler.cached import Unit
from ndrange.compiler.linker import link_modules, rename_symbols, require_resolved
from ndrange.errors import CompileError
from ndrange.ir import Module


def is_complete(unit: Unit) -> bool:
    try:
        require_resolved(unit.module)
    except CompileError:
        return False
    return True


def link_units(units: Mapping[int, Unit], files: list[str]) -> Unit:
    """What belongs to one file becomes `SYMBOL.NUMBER`, since `static` names may recur and the host needs them all."""
    modules = {number: unit.copy_module() for number, unit in units.items()}
    variables = (variable for module in modules.values() for variable in module.variables.values())
    imported = {variable.name for variable in variables if variable.linkage == "import"}
    for number, module in modules.items():
        _number_symbols(module, number, imported)
    linked = link_modules(list(modules.values()), files)
    require_resolved(linked)
    return Unit(linked)


def _number_symbols(module: Module, number: int, imported: set[str]) -> None:
    own = (name for name, variable in module.variables.items() if variable.mutable and variable.linkage != "weak")
    names = {name: f"{name}.{number}" for name in own if name not in imported}
    for name, function in module.functions.items():
        if function.signature is not None:
            names[name] = f"{function.signature.symbol or name}.{number}"
            function.signature = replace(function.signature, symbol="")
    rename_symbols(module, names)
