"""The compiler behind the disk cache. What the cache holds is served without importing or parsing anything more."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ndrange.compiler import cache
from ndrange.compiler.artifacts import Compiled, Facts, Target, Traits
from ndrange.errors import Source
from ndrange.ir import Module, Signature, Type, abi, ops

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Interface:
    """What a launch needs to know of a kernel's IR."""

    signature: Signature
    parameters: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """Where a mutable variable lies in its block, and how the host may see it."""

    offset: int
    size: int
    source_name: str
    dtype: np.dtype[Any] | None


@dataclass(frozen=True, slots=True)
class VariableBlock:
    """The first state of a program's variables: zeros, `data` by offset, and `pointers` from offset to offset."""

    size: int
    align: int
    data: dict[int, bytes]
    pointers: dict[int, int]
    places: dict[str, Place]  # by symbol
    extents: dict[int, int]  # the size of every variable, by offset


class Unit:
    """A module, known by its printed text. One that comes from the cache is parsed only if it must be compiled."""

    def __init__(self, module: Module, source: Source | None = None) -> None:
        """`source` is what it was translated from, for errors to quote."""
        from ndrange.ir.text import print_module

        self.module, self.source = module, source
        self.text = print_module(module)
        self.digest = hashlib.sha256(self.text.encode(errors="surrogatepass")).hexdigest()
        self.variables = _variable_block(module)
        self.imports_variables = any(variable.linkage == "import" for variable in module.variables.values())
        self.kernels = {
            name: Interface(function.signature, tuple(param.type for param in function.params))
            for name, function in module.functions.items()
            if function.signature is not None
        }

    @functools.cached_property
    def module(self) -> Module:
        return self.copy_module()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "module"}

    def traits(self, name: str) -> Traits:
        def build() -> Traits:
            from ndrange.compiler.build import kernel_traits

            return kernel_traits(self._quotable_module(), name)

        return cache.remember(build, "traits", self.digest, name)

    def compile(self, name: str, target: Target, facts: Facts) -> Compiled:
        def build() -> Compiled:
            from ndrange.compiler.build import compile_kernel

            return compile_kernel(self._quotable_module(), name, target, facts)

        return cache.remember(build, "kernel", self.digest, name, target, facts)

    @functools.cached_property
    def observes_offset(self) -> bool:
        """Whether any of the code asks for the launch's global offset."""
        from ndrange.compiler.link import link_library

        module = self.copy_module()
        link_library(module)
        instrs = (instr for function in module.functions.values() for instr in function.instrs())
        return any(instr.op is ops.GLOBAL_OFFSET for instr in instrs)

    def require_resolved(self) -> None:
        from ndrange.compiler.linker import require_resolved

        require_resolved(self._quotable_module())

    def _quotable_module(self) -> Module:
        if self.source:
            self.source.prefer()
        return self.module

    def copy_module(self) -> Module:
        """One that shares nothing with `module`, and so may be changed."""
        from ndrange.ir.text import parse_module

        return parse_module(self.text)


def _variable_block(module: Module) -> VariableBlock:
    offsets, size = abi.variable_offsets(module)
    variables = {offset: module.variables[name] for name, offset in offsets.items()}
    return VariableBlock(
        size,
        max((variable.align for variable in variables.values()), default=1),
        {offset: variable.data for offset, variable in variables.items() if variable.data},
        {
            offset + place: offsets[target.name] + addend
            for offset, variable in variables.items()
            for place, target, addend in variable.pointers
        },
        {v.name: Place(offset, v.size, v.source_name, v.dtype) for offset, v in variables.items() if v.mutable},
        {offset: variable.size for offset, variable in variables.items()},
    )


def translate_source(source: Source, language: str, options: str, names: Sequence[str] = ()) -> tuple[Unit, str]:
    """Clang's reading of `source`, and its log."""

    def build() -> tuple[tuple[Unit, str], Sequence[str]]:
        from ndrange.frontends import clang

        translation = clang.translate(source.content, language=language, options=options, file=source.name, names=names)
        return (Unit(translation.module, source), translation.log), translation.dependencies

    source.prefer()
    return remember_clang(build, options, source.name, source.content, language, tuple(names))


def remember_clang(build: Callable[[], tuple[T, Sequence[str]]], options: str, file: str, *parts: object) -> T:
    """`build` gives a value and the files that clang included for it. A cached one serves while they are unchanged."""
    key = cache.make_key("clang", clang_identity(), options, file, parts, os.getcwd())
    value: T
    if entry := cache.load(key):
        value, digests = entry
        if all(cache.file_digest(path) == digest for path, digest in digests.items()):
            return value
    started = time.time_ns()
    value, dependencies = build()
    included = [os.path.abspath(path) for path in dependencies]
    digests = {path: cache.file_digest(path) for path in (*included, *_rivals(included, options, file))}
    # A header saved while clang ran may not be the one that it read.
    is_settled = not any(digest and started <= os.stat(path).st_ctime_ns for path, digest in digests.items())
    # Clang's list garbles a path with a backslash or a tab, and a change to such a file would go unseen.
    if is_settled and all(digests[path] for path in included):
        cache.store(key, (value, digests))
    return value


def check_options(options: str) -> None:
    """Code that is past its front end takes OpenCL's build options, which then change nothing."""
    if options:
        from ndrange.frontends.clang.opencl import OpenCL

        OpenCL().arguments(options)


def translate_il(il: bytes, constants: Mapping[int, bytes]) -> Unit:
    """A SPIR-V module, with the given bytes for some of its specialisation constants."""

    def build() -> Unit:
        from ndrange.frontends import spirv

        return Unit(spirv.read_module(il, constants))

    return cache.remember(build, "il", hashlib.sha256(il).digest(), sorted(constants.items()))


def specializable_constants(il: bytes) -> dict[int, str]:
    """The NumPy code of each specialisation constant of a SPIR-V module, by id."""

    def build() -> dict[int, str]:
        from ndrange.frontends import spirv

        return spirv.specializable_constants(il)

    return cache.remember(build, "il constants", hashlib.sha256(il).digest())


def _rivals(included: Sequence[str], options: str, file: str) -> set[str]:
    """The paths where a new file could take the place of an included one."""
    import shlex

    words = shlex.split(options)
    named = {word.removeprefix("-I") for word in words if word.startswith("-I") or not word.startswith("-")}
    named |= {word.partition("=")[2] for word in words if not word.startswith("-D")} - {""}  # `--include-path=DIR`
    folders = {os.path.abspath(folder) + os.sep for folder in (*named, os.path.dirname(file))}
    names = {path.removeprefix(folder) for path in included for folder in folders if path.startswith(folder)}
    return {folder + name for folder in folders for name in names}


@functools.cache
def clang_folder() -> str:
    """That of the `ziglang` package; empty if it is not installed."""
    spec = importlib.util.find_spec("ziglang")
    return os.path.dirname(spec.origin) if spec and spec.origin else ""


@functools.cache
def clang_identity() -> list[tuple[str, int]]:
    """The sizes of the files at the top of the `ziglang` package, among them the compiler itself."""
    if not clang_folder():
        return []
    with os.scandir(clang_folder()) as listing:
        return sorted((entry.name, entry.stat().st_size) for entry in listing if entry.is_file())


def compile_native(functions: Mapping[Callable[..., Any], int], target: Target) -> bytes:
    """An object file of our own Python `functions`, each given with its number of 64-bit integer parameters."""
    names = [function.__name__ for function in functions]

    def build() -> bytes:
        from ndrange.compiler.build import compile_host
        from ndrange.frontends.python import translate_function

        module = Module()
        for function, count in functions.items():
            translate_function(module, function, ["i8"] * count, function.__name__)
        return compile_host(module, names, target)

    return cache.remember(build, "native", [function.__module__ for function in functions], names, target)
