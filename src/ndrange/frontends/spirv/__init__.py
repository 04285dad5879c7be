"""Reads SPIR-V of the kernel flavour into the IR.

The input is not trusted. Any bytes give a verified module or a `CompileError`, within the limits in `words` and
`shapes`. Values are split into scalars as the LLVM reader splits them, with its helpers.
"""

from __future__ import annotations

from collections.abc import Mapping

from ndrange.frontends.spirv import arithmetic, atomics, extended, groups, memory  # noqa: F401 (register handlers)
from ndrange.frontends.spirv.listing import Listing
from ndrange.frontends.spirv.module import ModuleReader
from ndrange.ir import Module

__all__ = ["read_module", "specializable_constants"]


def read_module(binary: bytes, constants: Mapping[int, bytes] | None = None) -> Module:
    """`constants` has, by id, the little-endian bytes of the specialisation constants that are to change."""
    return ModuleReader(Listing(binary), constants or {}).read()


def specializable_constants(binary: bytes) -> dict[int, str]:
    """The NumPy code of each specialisation constant, by id. Integers count as signed."""
    reader = ModuleReader(Listing(binary), {})
    reader.read_declarations()
    return reader.constants.specializable
