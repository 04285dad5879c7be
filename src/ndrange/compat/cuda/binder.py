"""Binds the arguments of a `cuda.jit` kernel, by Numba's rules, for the runtime's one path of a launch."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ndrange.compat.cuda import type_system as types
from ndrange.compat.cuda.arrays import ArgHint, In, as_device_memory
from ndrange.compat.cuda.errors import also_as
from ndrange.compat.cuda.signatures import choose_signature, numba_type, sample
from ndrange.compat.cuda.streams import current_context
from ndrange.compiler.artifacts import Facts, Size, Target
from ndrange.compiler.cached import Unit
from ndrange.errors import CompileError
from ndrange.frontends.python import translate_kernel
from ndrange.frontends.python.arguments import ForeignArrays, Options, Translation, classify
from ndrange.runtime.code import Binding
from ndrange.runtime.geometry import Geometry
from ndrange.runtime.kernel import Kernel, KernelInfo
from ndrange.runtime.layout import address_of, view_memory
from ndrange.runtime.python_kernel import PythonBinder, Types, foreign_types, map_tuple
from ndrange.runtime.queue import Queue

if TYPE_CHECKING:
    from ndrange.compat.cuda.dispatcher import Dispatcher
    from ndrange.runtime.launcher.plan import PlanWriter

USUAL_BLOCK = (128, 1, 1)


class Overload:
    """A kernel for one signature. `frozen` has the values that it captured when it was first compiled."""

    def __init__(self, dispatcher: Dispatcher, argument_types: tuple[types.Type, ...]) -> None:
        self.dispatcher, self.argument_types = dispatcher, argument_types
        self.frozen: dict[Any, Any] = {}
        self.block: Size = USUAL_BLOCK  # the latest one that it was translated for

    def _unit(self) -> tuple[Unit, str]:
        translation = self.dispatcher.kernel(0)[1].translate_for(self.argument_types, self.block)
        return Unit(translation.module), translation.name

    def _specialized(self, block: Size, shared_bytes: int) -> Kernel:
        kernel, queue = self.dispatcher.kernel(shared_bytes)[0], current_context().default.queue
        return kernel.specialize(*map(sample, self.argument_types), local_size=block, queue=queue)

    @property
    def cooperative(self) -> bool:
        unit, name = self._unit()
        return unit.traits(name).cooperative

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        block = (math.prod(blockdim) if isinstance(blockdim, tuple) else blockdim, 1, 1)
        return self._specialized(block, dynsmemsize).max_cooperative_groups(block, dynsmemsize, current_context().nd)

    def info(self) -> KernelInfo:
        return self._specialized(self.block, 0).info(current_context().nd)

    def inspect_asm(self, cc: tuple[int, int] | None = None) -> str:
        """PTX for the current device, or for the compute capability that stands for it."""
        unit, name = self._unit()
        return unit.compile(name, _target(cc), Facts(3, self.block)).code.rstrip(b"\0").decode()

    def inspect_llvm(self) -> str:
        """The LLVM IR that the PTX is made from."""
        from ndrange.compiler.build import llvm_text

        unit, name = self._unit()
        return llvm_text(unit.module, name, _target(None), Facts(3, self.block))[0]


def _target(cc: tuple[int, int] | None) -> Target:
    from ndrange.compiler.targets import parse_target

    major, minor = cc or current_context().device.compute_capability
    return parse_target(f"cuda:sm_{major}{minor}")


class Overloads(dict[tuple[types.Type, ...], Overload]):
    """By argument types. A signature in any other form finds its entry too."""

    def __missing__(self, signature: Any) -> Overload:
        found = self.get(types.read_signature(signature).args)
        if found is None:
            raise KeyError(signature)
        return found


class NumbaBinder(PythonBinder):
    def __init__(self, dispatcher: Dispatcher, options: Options, shared_bytes: int) -> None:
        super().__init__(dispatcher.py_func, options)
        self.dispatcher, self.shared_bytes = dispatcher, shared_bytes

    def translate(self, types: Types, samples: Sequence[Any], local_size: Size, foreign: ForeignArrays) -> Translation:
        given, declared = tuple(map(numba_type, types)), self.dispatcher.declared
        chosen = choose_signature(self.name, declared, given).args if declared else given
        return self._translate(chosen, types, samples, local_size, foreign)

    def translate_for(self, signature: tuple[types.Type, ...], local_size: Size = USUAL_BLOCK) -> Translation:
        samples = tuple(map(sample, signature))
        return self._translate(signature, tuple(map(classify, samples)), samples, local_size, foreign_types(None))

    def _translate(
        self, key: tuple[types.Type, ...], kinds: Types, samples: Sequence[Any], block: Size, foreign: ForeignArrays
    ) -> Translation:
        from ndrange.compat.cuda.dialect import make_dialect

        overloads = self.dispatcher.overloads
        overload = overloads.get(key) or Overload(self.dispatcher, key)
        dialect = make_dialect(key, overload.frozen, self.shared_bytes, debug=self.dispatcher.settings.debug)
        try:
            translation = translate_kernel(
                self.function, kinds, samples, local_size=block, options=self.options, foreign=foreign, dialect=dialect
            )
        except CompileError as error:
            typing_error = getattr(sys.modules.get("numba.core.errors"), "TypingError", CompileError)
            raise also_as(error, typing_error) from None
        # What a failed attempt captured is forgotten, so that the user can mend a helper and launch again.
        overloads.setdefault(key, overload).block = block
        return translation

    def numba_types(self, arguments: tuple[Any, ...]) -> tuple[types.Type, ...]:
        foreign = foreign_types(current_context().default.queue)
        return tuple(numba_type(classify(_adapt(value), foreign)) for value in self.arrange(arguments, {}))

    def bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any], queue: Queue, geometry: Geometry) -> Binding:
        adapted = map_tuple(_adapt, arguments)
        binding = super().bind(adapted, named, queue, geometry)
        if adapted is not arguments:
            binding.guard = _refuse_plan
        return binding


def _adapt(value: Any) -> Any:
    """An argument as the runtime takes it."""
    if isinstance(value, tuple):
        return map_tuple(_adapt, value)
    if isinstance(value, ArgHint):
        inner = _adapt(value.value)
        return inner.copy() if isinstance(value, In) and isinstance(inner, np.ndarray) else inner
    if isinstance(value, np.void) and value.dtype.names:  # the kernel's writes must reach it
        record = view_memory(address_of(np.frombuffer(value.data, np.uint8)), (), value.dtype, owner=value)
        record.flags.writeable = value.flags.writeable
        return record
    if isinstance(value, int) and 2**63 <= value < 2**64:
        return np.uint64(value)
    return as_device_memory(value)


def _refuse_plan(plan: PlanWriter) -> None:
    from ndrange.runtime.launcher.plan import Unplannable

    raise Unplannable
