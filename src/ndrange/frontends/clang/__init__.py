"""Translates the C-like languages to the IR, through clang."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ndrange.errors import keep_source
from ndrange.frontends.clang.cuda import Cuda, Hip
from ndrange.frontends.clang.driver import HEADERS, run_clang
from ndrange.frontends.clang.language import Language
from ndrange.frontends.clang.opencl import OpenCL
from ndrange.frontends.llvm import read_module
from ndrange.ir import Module

__all__ = ["LANGUAGES", "Translation", "translate"]

LANGUAGES: dict[str, type[Language]] = {"opencl": OpenCL, "cuda": Cuda, "hip": Hip}


@dataclass(frozen=True, slots=True)
class Translation:
    """`log` holds the compiler's warnings, and `dependencies` the absolute paths of the files that were included."""

    module: Module
    log: str
    dependencies: tuple[str, ...]


def translate(
    source: str | bytes, *, language: str, options: str = "", file: str = "<source>", names: Sequence[str] = ()
) -> Translation:
    """Translate `source`, which is known as `file` in messages and finds its quoted includes beside it.

    `names` are the instances of templates to make. Relative paths are taken from the working directory.
    """
    if language not in LANGUAGES:
        raise ValueError(f"unknown language {language!r}: choose from {', '.join(map(repr, LANGUAGES))}")
    dialect = LANGUAGES[language]()
    kept = keep_source(source, file)
    arguments = [*dialect.prelude(kept.content), *dialect.arguments(options)]
    output = run_clang(dialect.respell(kept.content) + dialect.instantiations(names), file, arguments)
    return Translation(read_module(output.text, dialect, hidden=HEADERS), output.log, output.dependencies)
