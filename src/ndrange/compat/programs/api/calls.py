"""What all functions of the API share: their table, their errors, and the program's memory."""

from __future__ import annotations

import ctypes
import enum
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., None])

FUNCTIONS: list[Callable[..., None]] = []  # the shim knows them by their positions
ALWAYS: set[Callable[..., None]] = set()  # those that work after a kernel's fault

# All of the process, from ORIGIN on, since a buffer cannot start at null.
ORIGIN = 8
MEMORY = memoryview((ctypes.c_char * (sys.maxsize // 2)).from_address(ORIGIN)).cast("B")


class Code(enum.IntEnum):
    """Those of `cudaError` that are raised here."""

    InvalidValue = 1
    MemoryAllocation = 2
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidMemcpyDirection = 21
    InvalidDeviceFunction = 98
    InvalidDevice = 101
    UnsupportedLimit = 215
    InvalidResourceHandle = 400
    IllegalState = 401
    NotReady = 600
    IllegalAddress = 700
    Assert = 710
    HostMemoryAlreadyRegistered = 712
    HostMemoryNotRegistered = 713
    LaunchFailure = 719
    CooperativeLaunchTooLarge = 720
    NotPermitted = 800
    NotSupported = 801
    StreamCaptureUnsupported = 900
    StreamCaptureInvalidated = 901
    StreamCaptureMerge = 902
    StreamCaptureUnmatched = 903
    StreamCaptureUnjoined = 904
    StreamCaptureIsolation = 905
    StreamCaptureImplicit = 906
    CapturedEvent = 907
    GraphExecUpdateFailure = 910


class Failure(Exception):
    """Ends a call with an error code."""

    def __init__(self, code: Code = Code.InvalidValue) -> None:
        self.code = code


def api(function: Function) -> Function:
    FUNCTIONS.append(function)
    return function


def always(function: Function) -> Function:
    ALWAYS.add(function)
    return api(function)


def require(condition: object, code: Code = Code.InvalidValue) -> None:
    if not condition:
        raise Failure(code)


def store(address: int, format: str, *values: Any) -> None:
    """Write a result, in the notation of `struct`, where the program asked for it."""
    require(address >= ORIGIN)
    struct.pack_into(format, MEMORY, address - ORIGIN, *values)


def load_words(address: int, count: int) -> Sequence[int]:
    require(count == 0 or (address >= ORIGIN and count > 0))
    return struct.unpack_from(f"{count}q", MEMORY, address - ORIGIN) if count else ()


def load_text(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace")
