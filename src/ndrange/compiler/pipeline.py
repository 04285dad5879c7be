"""The passes that every target shares, in order."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from ndrange.analysis.pointers import unchanging_loads
from ndrange.compiler.artifacts import SMALL_ID_LIMIT, Facts, Site
from ndrange.compiler.link import link_library
from ndrange.ir import I32, Function, Instr, Module, abi, ops
from ndrange.ir.clone import clone_function
from ndrange.ir.verify import verify
from ndrange.passes.address_spaces import resolve_address_spaces
from ndrange.passes.count_from_zero import count_from_zero
from ndrange.passes.defer_atomics import defer_atomics
from ndrange.passes.expand_copies import expand_copies
from ndrange.passes.flatten import flatten_branches
from ndrange.passes.hoist_loads import hoist_loads
from ndrange.passes.index_pointers import index_pointers
from ndrange.passes.inline import inline_calls, reachable_functions
from ndrange.passes.lower_launch import lower_parameters, lower_variables
from ndrange.passes.lower_reports import RECORD_FAULT, fault_recorder, lower_prints, number_checks
from ndrange.passes.merge_sincos import merge_sincos
from ndrange.passes.promote import promote_variables
from ndrange.passes.share_addresses import share_addresses
from ndrange.passes.simplify import simplify
from ndrange.passes.specialize import Grid, resolve_features, specialize_positions
from ndrange.passes.unroll import unroll_loops
from ndrange.passes.use_premises import use_premises
from ndrange.passes.use_ranges import use_ranges

Pass = Callable[[Function], Any]


def run(module: Module, function: Function, *passes: Pass) -> None:
    for apply in passes:
        apply(function)
        if os.environ.get("NDRANGE_VERIFY"):
            verify(Module({function.name: function}, module.variables), after=apply.__name__)


def prepare(source: Module, roots: list[str], external: Collection[str] = ()) -> Module:
    """A copy of what `roots` need, with the library linked, calls inlined and variables in SSA form."""
    module = copy_reachable(source, roots)
    for function in module.functions.values():
        merge_sincos(function)
    link_library(module)
    inline_and_promote(module, roots, external)
    return module


def copy_reachable(source: Module, roots: list[str]) -> Module:
    functions = {name: clone_function(source.functions[name]) for name in reachable_functions(source, roots)}
    return Module(functions, dict(source.variables))


def inline_and_promote(module: Module, roots: list[str], external: Collection[str] = ()) -> None:
    inline_calls(module, roots, lambda function: run(module, function, promote_variables), external)
    for function in module.functions.values():
        run(module, function, resolve_address_spaces, simplify, index_pointers)


def optimize(module: Module, features: Collection[str], facts: Facts | None) -> None:
    for function in module.functions.values():
        given = use_premises(function, facts.sub_group_size, facts.premises) if facts and function.signature else {}
        resolve_features(function, features)
        if facts:
            limit = SMALL_ID_LIMIT if facts.small_ids else 2**63 - 2**16
            grid = Grid(facts.rank, facts.local_size, facts.sub_group_size, facts.has_offset, limit)
            specialize_positions(function, grid)
        if given:
            use_ranges(function, given)
        run(module, function, simplify, flatten_branches, simplify, use_ranges, simplify)
        if count_from_zero(function):
            run(module, function, simplify, use_ranges, simplify)
        while unroll_loops(function):
            run(module, function, promote_variables, resolve_address_spaces, use_ranges, simplify)
        if any(instr.op is ops.ZEXT and instr.args[0].type is I32 for instr in function.instrs()):
            run(module, function, use_ranges, simplify)  # folding may just have brought an unsigned index to light
        if hoist_loads(function, disjoint=bool(facts and facts.disjoint)):
            run(module, function, promote_variables)
        run(module, function, expand_copies, flatten_branches, share_addresses, simplify)


@dataclass
class Lowered:
    """A kernel without parameters, mutable variables or prints, whose checks hold the words of their records."""

    kernel: Function
    callees: list[Function]  # left only by recursion
    block_bytes: int
    recorder: Function | None = None
    sites: dict[int, Site] = field(default_factory=dict)

    @property
    def helpers(self) -> list[Function]:
        return [self.recorder] if self.recorder else []

    @property
    def flush_subnormals(self) -> bool:
        return bool(self.kernel.signature and self.kernel.signature.flush_subnormals)

    @property
    def fault_words(self) -> int:
        return len(self.recorder.params) if self.recorder else 0

    def site_key(self, instr: Instr) -> int:
        attrs = instr.attrs
        if instr.op is ops.PRINT:
            site = Site("print", attrs["format"], instr.location, tuple(attrs["dtypes"]), attrs["style"])
        else:
            site = Site(
                attrs["kind"], attrs["message"], instr.location, ("i8",) * len(instr.args[1:][: abi.FAULT_DETAILS])
            )
        key = int.from_bytes(hashlib.blake2b(ascii(site).encode(), digest_size=7).digest()) + 1
        self.sites[key] = site
        return key


def lower(module: Module, name: str, disjoint: bool) -> Lowered:
    functions = [module.functions[each] for each in reachable_functions(module, [name])]
    kernel = module.functions[name]
    lowered = Lowered(kernel, functions[:-1], abi.parameter_offsets(param.type for param in kernel.params)[1])
    for load in unchanging_loads(kernel) if disjoint else ():
        load.attrs = {**load.attrs, "unchanging": True}
    if disjoint:
        defer_atomics(kernel)
    lower_parameters(kernel)
    offsets, words = abi.variable_offsets(module)[0], 0
    for function in functions:
        lower_variables(function, offsets)
        lower_prints(function, lowered.site_key)
        words = max(words, number_checks(function, lowered.site_key))
    if words:
        lowered.recorder = module.functions[RECORD_FAULT] = fault_recorder(words)
    return lowered
