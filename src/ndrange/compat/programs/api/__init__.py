"""CUDA's runtime API over the runtime's public objects.

A function here has the name and the parameters of its declaration in cuda_runtime_api.h, after the `Session`. Each
argument is a signed 64-bit integer, and a struct is its members, as `Words` in shim.cpp lists them.
"""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Callable

from ndrange.compat.programs.api import copies, devices, graphs, launches, life, memory, streams  # noqa: F401
from ndrange.compat.programs.api.calls import ALWAYS, FUNCTIONS, MEMORY, ORIGIN, Code, Failure
from ndrange.compat.programs.api.session import Session
from ndrange.errors import CompileError, DeviceError, KernelError, OutOfMemoryError, UnsupportedError

__all__ = ["FUNCTIONS", "dispatcher"]

_READERS = [struct.Struct(f"<{count}q").unpack_from for count in range(32)]


def dispatcher(session: Session) -> Callable[[int], int]:
    """What the shim calls, with the address of a function's number, a count and that many arguments."""
    read_head = _READERS[2]

    def dispatch(address: int) -> int:
        number, count = read_head(MEMORY, address - ORIGIN)
        function = FUNCTIONS[number]
        if session.lasting_error and function not in ALWAYS:
            return session.lasting_error
        try:
            function(session, *_READERS[count](MEMORY, address + 16 - ORIGIN))
        except BaseException as error:  # ctypes would return garbage
            return _code_for(session, error)
        return session.lasting_error and session.lasting_error * (function not in ALWAYS)

    return dispatch


def _code_for(session: Session, error: BaseException) -> int:
    if isinstance(error, Failure):
        return error.code
    if isinstance(error, OutOfMemoryError):
        return Code.MemoryAllocation
    if isinstance(error, KernelError | DeviceError):
        session.note_fault(error)
        return session.lasting_error
    if isinstance(error, ValueError):
        return Code.InvalidValue
    # The program is right, and we cannot run it. It might not look at a code, and carry on with wrong results.
    sys.stdout.flush()
    if isinstance(error, CompileError | UnsupportedError):
        print(error if isinstance(error, CompileError) else f"error: {error}", file=sys.stderr, flush=True)
    else:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)
