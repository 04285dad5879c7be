"""Reads the unoptimised LLVM text that clang writes, with debug information, into the IR.

All that depends on the source language is asked of a `Dialect`. What the IR cannot express is a `CompileError` at the
user's line.
"""

from ndrange.errors import InternalError
from ndrange.frontends.llvm.dialect import Call, Dialect, Kernel, Passed
from ndrange.frontends.llvm.listing import Listing
from ndrange.frontends.llvm.module import ModuleReader
from ndrange.frontends.llvm.tokens import UnsupportedConstructError
from ndrange.ir import Module, compile_error

__all__ = ["Call", "Dialect", "Kernel", "Listing", "Passed", "UnsupportedConstructError", "read_module"]


def read_module(text: str, dialect: Dialect, *, hidden: str) -> Module:
    """Code from files under the folder `hidden` gets no locations, as befits our own headers."""
    try:
        return ModuleReader(text, dialect, hidden).read()
    except RecursionError:
        raise compile_error(None, "a type or a constant is nested too deeply") from None
    except (LookupError, ValueError, OverflowError, TypeError, AssertionError) as error:
        raise InternalError(f"cannot read the LLVM text that clang wrote: {error!r}") from error
