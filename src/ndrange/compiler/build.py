"""The compiler's entry points. None changes the module it is given; `cached` keeps their results."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from ndrange.analysis.groups import observes_groups
from ndrange.analysis.pointers import follows_pointers, parameter_effects
from ndrange.backends.llvm import amdgpu, nvptx
from ndrange.compiler import for_cpu, for_cuda, llvm
from ndrange.compiler.artifacts import Compiled, Facts, Target, Traits
from ndrange.compiler.pipeline import lower, optimize, prepare
from ndrange.ir import Function, Instr, Module, Signature, ops
from ndrange.ir.clone import clone_module
from ndrange.ir.text import print_module
from ndrange.passes.guard_recursion import guard_recursion
from ndrange.passes.inline import reachable_functions
from ndrange.passes.share_arguments import share_arguments
from ndrange.passes.simplify import simplify
from ndrange.passes.specialize import resolve_features
from ndrange.passes.use_premises import find_premises

# Some analyses recurse once per block. Python-to-Python calls use no C stack, so a high limit is safe.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))


@lru_cache(maxsize=2)
def _prepared(module: Module, name: str) -> Module:
    return prepare(module, [name])


def kernel_traits(module: Module, name: str) -> Traits:
    functions = _prepared(module, name).functions
    kernel, instrs = functions[name], [instr for function in functions.values() for instr in function.instrs()]
    signature = kernel.signature or Signature()
    groups = bool(signature.required_local_size) or observes_groups(functions.values())
    # The library asks about every axis to find an item's lane, and the kernel's own code may ask and not use it.
    own = [module.functions[each] for each in reachable_functions(module, [name])]
    rank = min(_rank(own), _rank(functions.values()))
    cooperative = any(instr.op is ops.PAUSE for instr in instrs)
    is_indirect = any(map(follows_pointers, functions.values()))
    premises = find_premises(kernel, signature.sub_group_size or Facts().sub_group_size)
    return Traits(groups, cooperative, *parameter_effects(kernel), rank, is_indirect, premises)


def _rank(functions: Iterable[Function]) -> int:
    used = (value for function in functions for instr in function.instrs() for value in instr.uses())
    axes = (value.attrs["dim"] for value in used if isinstance(value, Instr) and value.op in ops.POSITIONS)
    return 1 + max(axes, default=0)


def _optimized(module: Module, name: str, target: Target, facts: Facts) -> Module:
    module = clone_module(_prepared(module, name))
    features = for_cpu.machine_of(target).ir_features if target.kind == "cpu" else frozenset()
    optimize(module, {"cuda": nvptx.FEATURES, "hip": amdgpu.FEATURES}.get(target.kind, features), facts)
    return module


def optimized_text(module: Module, name: str, target: Target, facts: Facts) -> str:
    return print_module(_optimized(module, name, target, facts))


def llvm_text(module: Module, name: str, target: Target, facts: Facts) -> tuple[str, Compiled]:
    """The kernel as LLVM text, and all but the code of what that compiles to."""
    optimized = _optimized(module, name, target, facts)
    if target.kind == "cpu":
        guard_recursion(optimized, name)
    share_arguments(optimized.functions[name])
    lowered = lower(optimized, name, facts.disjoint)
    if target.kind == "cuda":
        text, compiled = for_cuda.kernel_text(lowered, facts)
    else:
        text, compiled = for_cpu.kernel_text(lowered, facts, for_cpu.machine_of(target))
    return text, replace(compiled, sites=lowered.sites)


def compile_together(kernels: Sequence[tuple[Module, str, Facts]], target: Target) -> tuple[bytes, list[Compiled]]:
    """One code object or one module of SPIR-V or OpenCL C, and all but the code of what each kernel compiles to."""
    if target.kind == "hip":
        return _compile_for_hip(kernels, target)
    from ndrange.compiler import for_opencl
    from ndrange.passes.remove_recursion import remove_recursion

    results = []
    for module, name, facts in kernels:
        optimized = _optimized(module, name, target, facts)
        remove_recursion(optimized, name)
        parameters = [param.type for param in optimized.functions[name].params]
        results.append(for_opencl.kernel_entry(lower(optimized, name, facts.disjoint), parameters, facts, target))
    return for_opencl.emit([entry for entry, _ in results], target), [compiled for _, compiled in results]


def _compile_for_hip(kernels: Sequence[tuple[Module, str, Facts]], target: Target) -> tuple[bytes, list[Compiled]]:
    from ndrange.compiler import for_hip

    results = [
        for_hip.kernel_entry(lower(_optimized(module, name, target, facts), name, facts.disjoint), facts, target)
        for module, name, facts in kernels
    ]
    return for_hip.emit([entry for entry, _ in results], target), [compiled for _, compiled in results]


def compile_kernel(module: Module, name: str, target: Target, facts: Facts) -> Compiled:
    if target.kind in ("hip", "spirv", "opencl-c"):
        code, (compiled,) = compile_together([(module, name, facts)], target)
        return replace(compiled, code=code)
    text, compiled = llvm_text(module, name, target, facts)
    return replace(compiled, code=llvm.build(text, target, vectorize=compiled.is_scalar))


def compile_host(module: Module, entries: list[str], target: Target) -> bytes:
    """An object file that exports `entries` as C functions."""
    machine, module = for_cpu.machine_of(target), prepare(module, entries)
    for function in module.functions.values():
        resolve_features(function, machine.ir_features)
        simplify(function)
    return llvm.build(for_cpu.host_text(module, entries, machine), target, quick=True)
