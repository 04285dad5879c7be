"""From a recipe to a program that can run. What the cache holds is served without loading a compiler."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ndrange.compat.programs.missing import with_advice
from ndrange.compat.programs.recipe import Recipe
from ndrange.compiler import cache, cached
from ndrange.errors import CompileError
from ndrange.runtime.program import Program

_USES_HIP = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*[<"]hip/hip_runtime\.h', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Executable:
    """`library` is all of the host's code. `programs` has the device's, by the position of its source in the recipe."""

    recipe: Recipe
    library: bytes
    programs: dict[int, Program]


class _Source(NamedTuple):
    number: int
    text: bytes
    file: str
    language: str


def build(recipe: Recipe) -> Executable:
    """Raises `CompileError`. Warnings go to standard error when a file is compiled."""
    try:
        return _build(recipe)
    except CompileError as error:
        raise with_advice(error) from None


def _build(recipe: Recipe) -> Executable:
    sources = _read_sources(recipe)
    on_device = [source for source in sources if source.language in ("cuda", "hip")]
    jobs: list[Callable[[], Any]] = [functools.partial(_host_side, recipe, source) for source in sources]
    jobs += [functools.partial(_device_side, recipe, source) for source in on_device]
    *results, shim = _in_parallel([*jobs, _shim])
    objects = [(file, code) for (file, _), code in zip(recipe.sources, results, strict=False)]
    programs = dict(zip((source.number for source in on_device), results[len(sources) :], strict=True))
    return Executable(recipe, _library([*objects, ("shim", shim)], recipe), _resolved(programs))


def _read_sources(recipe: Recipe) -> list[_Source]:
    """In a program that uses HIP, all C++ is HIP, as it is for hipcc."""
    sources = [_Source(number, _read(file), file, language) for number, (file, language) in enumerate(recipe.sources)]
    if any(source.language == "hip" or _USES_HIP.search(source.text) for source in sources):
        return [source if source.language == "c" else source._replace(language="hip") for source in sources]
    return sources


def _read(file: str) -> bytes:
    with open(file, "rb") as opened:
        return opened.read()


def _in_parallel(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results; or the error of the first job that failed. `concurrent.futures` is slow to import."""
    results: dict[int, Any] = {}
    errors: dict[int, Exception] = {}
    remaining = iter(enumerate(jobs))

    def work() -> None:
        for number, job in remaining:
            try:
                results[number] = job()
            except Exception as error:
                errors[number] = error
            if errors:
                return

    count = min(len(jobs), len(os.sched_getaffinity(0)))
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in range(len(jobs))]


def _host_side(recipe: Recipe, source: _Source) -> bytes:
    def compile() -> tuple[bytes, Sequence[str]]:
        from ndrange.compat.programs.toolchain import compile_source

        output = compile_source(source.text, source.file, source.language, recipe, source.number)
        if output.log:
            print(output.log, file=sys.stderr)
        return output.text.encode("latin-1"), output.dependencies

    return cached.remember_clang(compile, recipe.options, source.file, "host", source, recipe.optimization)


def _device_side(recipe: Recipe, source: _Source) -> Program:
    return Program.from_source(source.text, language=source.language, options=recipe.options, file=source.file)


def _resolved(programs: dict[int, Program]) -> dict[int, Program]:
    """Each file is a program of its own, unless one is incomplete."""
    units = {number: program.unit for number, program in programs.items()}

    def link() -> list[cached.Unit]:
        from ndrange.compat.programs.linking import is_complete, link_units

        files = [program.file for program in programs.values()]
        return [] if all(map(is_complete, units.values())) else [link_units(units, files)]

    linked = cache.remember(link, "linked", {number: unit.digest for number, unit in units.items()})
    return dict.fromkeys(programs, Program(lambda _: (linked[0], ""), "cuda", "<linked>")) if linked else programs


def _shim() -> bytes:
    def compile() -> bytes:
        from ndrange.compat.programs.shim import compile_shim

        return compile_shim()

    return cache.remember(compile, "shim", cached.clang_identity())


def _library(objects: list[tuple[str, bytes]], recipe: Recipe) -> bytes:
    if recipe.libraries:  # any of them may have changed
        return _link(objects, recipe)
    digests = [hashlib.sha256(code).digest() for _, code in objects]
    return cache.remember(lambda: _link(objects, recipe), "library", digests, os.confstr("CS_GNU_LIBC_VERSION"))


def _link(objects: list[tuple[str, bytes]], recipe: Recipe) -> bytes:
    """The linker tells which parts of the C++ library are still to be built."""
    from ndrange.compat.programs import standard_library, toolchain

    parts = standard_library.built_parts()
    while True:
        try:
            return toolchain.link(objects, [code for part in parts.values() for code in part], recipe)
        except CompileError as error:
            wanted = standard_library.parts_for(re.findall(r"undefined symbol: (.*)", error.log)) - parts.keys()
            if not wanted:
                raise
        parts |= standard_library.build_parts(wanted)
