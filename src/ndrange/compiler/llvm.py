"""Optimises LLVM text and turns it into machine code or PTX, touching no state that other users of llvmlite share."""

from __future__ import annotations

from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ndrange.backends.llvm.ptx import mend
from ndrange.compiler.artifacts import Target
from ndrange.errors import InternalError

_LONG_TEXT = 4200  # lines
_NVPTX_TRIPLE, _AMDGPU_TRIPLE = "nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"
_WITH_OLD_PTX = {f"sm_{number}" for number in (70, 72, 75, 80, 86, 87, 89, 90)}


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def _machine(target: Target) -> Any:
    _initialize()
    if target.kind == "cuda":
        # An old PTX version keeps old drivers working; newer chips need their own minimum, which LLVM knows.
        features = "+ptx78" * (target.processor in _WITH_OLD_PTX)
        return llvm.Target.from_triple(_NVPTX_TRIPLE).create_target_machine(target.processor, features, opt=3)
    if target.kind == "hip":
        amdgpu = llvm.Target.from_triple(_AMDGPU_TRIPLE)
        return amdgpu.create_target_machine(target.processor, opt=3, reloc="pic", codemodel="small")
    host = llvm.Target.from_triple(target.triple)
    return host.create_target_machine(target.processor, target.features, opt=2, reloc="pic", codemodel="small")


def _quick_passes() -> Any:
    manager = llvm.create_new_module_pass_manager()
    manager.add_sroa_pass()
    manager.add_always_inliner_pass()
    manager.add_simplify_cfg_pass()
    manager.add_instruction_combine_pass()
    manager.add_simplify_cfg_pass()
    return manager


def build(text: str, target: Target, *, assembly: bool = False, quick: bool = False, vectorize: bool = False) -> bytes:
    """`quick` takes half as long, for CPU code that is a few percent slower. Long texts always get it."""
    quick = target.kind == "cpu" and (quick or text.count("\n") > _LONG_TEXT)
    machine, context = _machine(target), llvm.create_context()
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    try:
        module = llvm.parse_assembly(header + text, context)
        module.verify()
    except RuntimeError as error:
        raise InternalError(f"LLVM rejects the generated code: {error}") from None
    with module:
        options = llvm.create_pipeline_tuning_options(speed_level=2 if target.kind == "cpu" else 3)
        options.loop_vectorization = options.slp_vectorization = vectorize
        options.loop_interleaving = options.loop_unrolling = False
        builder = llvm.create_pass_builder(machine, options)
        manager = _quick_passes() if quick else builder.getModulePassManager()
        manager.run(module, builder)
        # llvmlite 0.50 never frees a pass manager, because a base class hides this method.
        llvm.newpassmanagers.NewPassManager._dispose(manager)
        manager.detach()
        if target.kind == "cuda":
            return mend(machine.emit_assembly(module)).encode()
        return str(machine.emit_assembly(module)).encode() if assembly else bytes(machine.emit_object(module))
