"""Joins the modules of separately translated programs into one, by the linkage of their symbols."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ndrange.errors import CompileError
from ndrange.ir import Function, Instr, Location, Module, Value, Variable, compile_error, ops

Symbol = Function | Variable

# How the front ends name the function that stands for a call through a pointer.
_DISPATCHER = "indirect."


def link_modules(modules: Sequence[Module], origins: Sequence[str]) -> Module:
    """Uses up `modules`, which `origins` name in messages. What none of them defines is left for a later link."""
    _refuse_indirect_calls(modules, origins)
    _separate_internals(modules)
    chosen: dict[str, tuple[Symbol, str]] = {}
    for module, origin in zip(modules, origins, strict=True):
        for symbol in _symbols(module):
            chosen[symbol.name] = _choose(chosen.get(symbol.name), symbol, origin)
    linked = Module(
        {name: symbol for name, (symbol, _) in chosen.items() if isinstance(symbol, Function)},
        {name: symbol for name, (symbol, _) in chosen.items() if isinstance(symbol, Variable)},
    )
    declared = (variable for module in modules for variable in module.variables.values())
    replaced: dict[Value, Value] = {old: new for old in declared if (new := linked.variables[old.name]) is not old}
    for function in linked.functions.values():
        function.substitute(replaced)
    for variable in linked.variables.values():
        variable.pointers = [(at, linked.variables[target.name], addend) for at, target, addend in variable.pointers]
    for call in calls(linked):
        _check_call(call, chosen)
    return linked


def require_resolved(module: Module) -> None:
    """Raise a `CompileError` that names each function and variable that the module still lacks."""
    missing: dict[str, Location | None] = {
        name: variable.location for name, variable in module.variables.items() if variable.linkage == "import"
    }
    for call in calls(module):
        if (callee := call.attrs["callee"]) not in module.functions and not is_built_in(callee):
            missing.setdefault(callee, call.location)
    if missing:
        names, several = ", ".join(f"`{name}`" for name in missing), len(missing) > 1
        message = f"unresolved symbol{'s' * several} {names}: declared but never defined"
        raise compile_error(next(iter(missing.values())), message, "link a program that has the definition")


def is_built_in(callee: str) -> bool:
    """Whether the name is of the form that stands for a function of the library."""
    return callee.endswith(")")


def calls(module: Module) -> Iterator[Instr]:
    return (instr for function in module.functions.values() for instr in function.instrs() if instr.op is ops.CALL)


def rename_symbols(module: Module, names: Mapping[str, str]) -> None:
    for call in calls(module):
        if call.attrs["callee"] in names:
            call.attrs = {**call.attrs, "callee": names[call.attrs["callee"]]}
    for symbol in _symbols(module):
        symbol.name = names.get(symbol.name, symbol.name)
    module.functions = {function.name: function for function in module.functions.values()}
    module.variables = {variable.name: variable for variable in module.variables.values()}


class FreshNames:
    """Hands out names that are not yet `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._number = 0

    def like(self, name: str) -> str:
        fresh = name
        while fresh in self.taken:
            self._number += 1
            fresh = f"{name}.{self._number}"
        self.taken.add(fresh)
        return fresh


def _symbols(module: Module) -> list[Symbol]:
    return [*module.functions.values(), *module.variables.values()]


def _is_internal(symbol: Symbol) -> bool:
    return symbol.linkage == "internal" and not (isinstance(symbol, Function) and symbol.signature)


def _refuse_indirect_calls(modules: Sequence[Module], origins: Sequence[str]) -> None:
    """A dispatcher knows only the functions of its own module."""
    for module, origin in zip(modules, origins, strict=True):
        if len(modules) > 1 and any(name.startswith(_DISPATCHER) for name in module.functions):
            raise compile_error(None, f"{origin} calls through a function pointer, so it cannot be linked with others")


def _separate_internals(modules: Sequence[Module]) -> None:
    shared = {symbol.name for module in modules for symbol in _symbols(module) if not _is_internal(symbol)}
    for module in modules:
        shared |= {call.attrs["callee"] for call in calls(module)} - module.functions.keys()
    fresh = FreshNames(shared)
    for module in modules:
        rename_symbols(module, {each.name: fresh.like(each.name) for each in _symbols(module) if _is_internal(each)})


def _choose(earlier: tuple[Symbol, str] | None, symbol: Symbol, origin: str) -> tuple[Symbol, str]:
    """The stronger of two symbols of one name."""
    if earlier is None:
        return symbol, origin
    rival, rival_origin = earlier
    strengths = [{"import": 0, "weak": 1}.get(each.linkage, 2) for each in (rival, symbol)]
    if strengths == [2, 2]:
        message = f"duplicate symbol `{symbol.name}`: both {rival_origin} and {origin} define it"
        raise compile_error(symbol.location, message)
    weaker, stronger = (earlier, (symbol, origin)) if strengths[0] < strengths[1] else ((symbol, origin), earlier)
    if not _can_stand_for(stronger[0], weaker[0]):
        raise _mismatch(symbol.name, weaker[0].location, _describe(weaker[0]), *stronger)
    return stronger


def _can_stand_for(stronger: Symbol, weaker: Symbol) -> bool:
    if isinstance(stronger, Variable) and isinstance(weaker, Variable):
        return stronger.space == weaker.space and (stronger.size >= weaker.size or stronger.linkage == "import")
    return isinstance(stronger, Function) and isinstance(weaker, Function)


def _check_call(call: Instr, chosen: Mapping[str, tuple[Symbol, str]]) -> None:
    name = call.attrs["callee"]
    if name in chosen:
        wanted = _prototype(call.args, call.attrs["returns"])
        if wanted != _describe(chosen[name][0]):
            raise _mismatch(name, call.location, wanted, *chosen[name])


def _prototype(parameters: Sequence[Value], returns: Sequence[object]) -> str:
    taken, given = ", ".join(value.type.name for value in parameters), ", ".join(map(str, returns))
    return f"a function ({taken}) -> {given or 'void'}"


def _describe(symbol: Symbol) -> str:
    if isinstance(symbol, Variable):
        return f"a {symbol.space} variable of {symbol.size} bytes"
    return _prototype(symbol.params, symbol.returns)


def _mismatch(name: str, location: Location | None, wanted: str, found: Symbol, origin: str) -> CompileError:
    return compile_error(location, f"`{name}` is declared as {wanted}, but {origin} has {_describe(found)}")
