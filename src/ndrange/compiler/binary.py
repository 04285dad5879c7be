"""A program's binary: its IR as text, for any device. Later releases must open every version; see docs/programs.md.

The library's functions are linked in before saving, so a binary depends on the IR alone. Reading one only parses.
"""

from __future__ import annotations

import hashlib
import json
import struct
from typing import NamedTuple

from ndrange.compiler.linker import FreshNames, calls, is_built_in, rename_symbols
from ndrange.errors import CompileError, InternalError
from ndrange.ir import Function, Module, abi, compile_error, ops
from ndrange.ir.text import parse_module, print_module
from ndrange.ir.verify import verify

MAGIC = b"\x89ndrange"
VERSION = 1
MAX_BYTES = 256 << 20

_HEADER = struct.Struct("<8sIQ32s")  # the magic, the version, and the length and SHA-256 of all that follows
_NOT_PORTABLE = frozenset({ops.HOST_CALL, ops.HOST_SYMBOL, ops.ARGUMENT, ops.POLL})


class Saved(NamedTuple):
    module: Module
    language: str
    options: str
    file: str


def write_binary(saved: Saved) -> bytes:
    """Uses up the module."""
    _embed_library(saved.module)
    about = json.dumps({"language": saved.language, "options": saved.options, "file": saved.file})
    body = f"{about}\n{print_module(saved.module)}".encode("ascii")
    return _HEADER.pack(MAGIC, VERSION, len(body), hashlib.sha256(body).digest()) + body


def read_binary(binary: bytes) -> Saved:
    body = _unwrap(binary)
    try:
        heading, _, text = body.decode("ascii").partition("\n")
        match json.loads(heading):
            case {"language": str(language), "options": str(options), "file": str(file)}:
                module = parse_module(text)
            case _:
                raise ValueError("it does not say where it came from")
        verify(module)
        _check_contents(module)
    except (ValueError, InternalError, RecursionError) as error:
        raise _refusal(f"is malformed: {str(error).splitlines()[0]}") from None
    return Saved(module, language, options, file)


def _embed_library(module: Module) -> None:
    """Under new names, so that a later release's library never takes one of these for its own."""
    from ndrange.compiler.link import link_library

    own = {*module.functions, *module.variables}
    link_library(module)
    fresh = FreshNames({*module.functions, *module.variables})
    added = (name for name in (*module.functions, *module.variables) if name not in own)
    rename_symbols(module, {name: fresh.like(f"saved.{name.partition('(')[0]}") for name in added})


def _unwrap(binary: bytes) -> bytes:
    if not binary:
        raise _refusal("is empty")
    if not MAGIC.startswith(binary[: len(MAGIC)]):
        raise _refusal(f"was not made by `Program.binary`: it starts with {binary[: len(MAGIC)]!r}")
    if len(binary) < _HEADER.size:
        raise _refusal(f"is truncated: it has {len(binary)} bytes, and its header alone takes {_HEADER.size}")
    _, version, length, digest = _HEADER.unpack_from(binary)
    if version != VERSION:
        raise _refusal(f"is in version {version} of the format, and this release reads version {VERSION}")
    if len(binary) > MAX_BYTES:
        raise _refusal(f"has more than {MAX_BYTES >> 20} MiB")
    if (expected := _HEADER.size + length) != len(binary):
        fault = "is truncated" if len(binary) < expected else "has bytes after its end"
        raise _refusal(f"{fault}: it has {len(binary)} bytes, and should have {expected}")
    if hashlib.sha256(body := binary[_HEADER.size :]).digest() != digest:
        raise _refusal("is damaged: its checksum does not match")
    return body


def _check_contents(module: Module) -> None:
    """What the verifier allows, but no saved program has."""
    for call in calls(module):
        if is_built_in(call.attrs["callee"]):
            raise ValueError(f"it lacks the built-in `{call.attrs['callee']}`")
    for variable in module.variables.values():
        if variable.size > abi.MAX_OBJECT_BYTES:
            raise ValueError(f"the variable `{variable.name}` is too large")
    for function in module.functions.values():
        for instr in function.instrs():
            if instr.op in _NOT_PORTABLE or "deferred" in instr.attrs:
                raise ValueError(f"it has a form of `{instr.op}` that only the compiler may write")
            if instr.op is ops.ALLOCA and instr.attrs["size"] > abi.MAX_OBJECT_BYTES:
                raise ValueError(f"a variable of `{function.name}` is too large")
        _check_signature(function)


def _check_signature(function: Function) -> None:
    if function.signature is None:
        return
    params = iter(function.params)
    for argument in function.signature.arguments:
        if argument.kind == "value":
            ends = [offset + next(params).type.size for offset in argument.offsets]
            fits = argument.dtype is not None and max(ends, default=0) <= argument.dtype.itemsize
        else:
            fits = next(params).type.space in (("local",) if argument.kind == "local" else ("global", "constant"))
        if not fits or argument.align < 1:
            raise ValueError(f"the argument `{argument.name}` of `{function.name}` does not match its parameters")
    if next(params, None) is not None or 0 in (function.signature.required_local_size or ()):
        raise ValueError(f"the signature of `{function.name}` is invalid")


def _refusal(problem: str) -> CompileError:
    return compile_error(None, f"the binary {problem}")
