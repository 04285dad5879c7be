"""Joins separately compiled kernels into one file that the target's own tools accept."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ndrange.compiler.artifacts import Compiled, Target

_PTX_HEADER = re.compile(r"^\.(?:version|target|address_size)\b.*\n", re.MULTILINE)
_PTX_DEFINITION = re.compile(
    r"^(?:\.(?:visible|weak|extern) )?\.(?:entry|func|global|const|shared)\b"
    r"(?:\s+\([^)]*\)|\s+\.\w+(?: \d+)?)*\s+([\w$]+)",
    re.MULTILINE,
)
_PTX_WORD = re.compile(r"(?<![\w$.%])[A-Za-z_$][\w$]*")


def bundle(kernels: Sequence[Compiled], target: Target) -> bytes:
    """One PTX module, or one object file, or an `ar` archive of several."""
    if len(kernels) == 1:
        return kernels[0].code
    return _join_ptx([kernel.code.decode() for kernel in kernels]) if target.kind == "cuda" else _archive(kernels)


def _join_ptx(modules: Sequence[str]) -> bytes:
    """A name that an earlier module has taken gets the later one's number."""
    pieces, taken = _PTX_HEADER.findall(modules[0]), set[str]()
    for number, module in enumerate(modules):
        names = set(_PTX_DEFINITION.findall(module))
        renamed = {name: f"{name}${number}" for name in names & taken}
        taken |= names
        pieces.append(_rename(_PTX_HEADER.sub("", module), renamed))
    return "".join(pieces).encode()


def _rename(text: str, names: dict[str, str]) -> str:
    return _PTX_WORD.sub(lambda word: names.get(word[0], word[0]), text)


def _archive(kernels: Sequence[Compiled]) -> bytes:
    members = [b"!<arch>\n"]
    for number, kernel in enumerate(kernels):
        header = f"{f'{number}.o/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(kernel.code):<10}`\n"
        members.append(header.encode() + kernel.code + b"\n" * (len(kernel.code) % 2))
    return b"".join(members)
