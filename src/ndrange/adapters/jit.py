"""Loads object files into this process, through a JIT of our own that shares no symbol or option with other users."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT
from ndrange.compiler.cached import compile_native
from ndrange.compiler.targets import host_target

# An engine keeps some memory for each library that it ever had, so it serves a while and goes with its last library.
LIBRARIES_PER_ENGINE = 64

_library_numbers = itertools.count()


@functools.lru_cache(maxsize=1)
def _engine(generation: int) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker may put a library's sections gigabytes apart, out of its code's reach, and then aborts.
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def keep_forever(value: Any) -> Any:
    """Threads of ours may still run code and read state while the interpreter clears its modules."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def load_object(code: bytes, exports: Iterable[str], imports: Mapping[str, int] | None = None) -> Any:
    """The library, which gives addresses by `[name]` and is unloaded by `close()`."""
    from llvmlite.binding import JITLibraryBuilder

    builder = JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    number = next(_library_numbers)
    engine = _engine(number // LIBRARIES_PER_ENGINE)
    library = builder.link(engine, f"ndrange{number}")
    library.engine = engine
    return library


def load_native(functions: Mapping[Callable[..., Any], int], imports: Mapping[str, int] | None = None) -> list[int]:
    """The addresses, good for the life of the process, of `functions`; see `compile_native`."""
    names = [function.__name__ for function in functions]
    library = keep_forever(load_object(compile_native(functions, host_target()), names, imports))
    return [library[name] for name in names]


class Records:
    """Zeroed structs that native code shares, starting on a cache line. `fields` is the first of `all`."""

    def __init__(self, layout: np.dtype[Any], count: int = 1, *, immortal: bool = False, **values: Any) -> None:
        nbytes = layout.itemsize * count
        memory = np.zeros(nbytes + ALLOCATION_ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % ALLOCATION_ALIGNMENT
        self.all = memory[start : start + nbytes].view(layout)
        self.fields = self.all[0]
        self.address: int = self.all.ctypes.data
        self.update(**values)
        if immortal:
            keep_forever(memory)

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            self.fields[name] = value
