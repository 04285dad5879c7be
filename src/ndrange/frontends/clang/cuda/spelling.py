"""Rewrites what nvcc accepts and clang does not. Lines keep their numbers, and other text stays as it is."""

from __future__ import annotations

import re

_STRING = rb'"(?:\\.|[^"\\\n])*"'
_SUSPECT = re.compile(rb"<<\s+<|>>\s+>\s*\(|\basm\b|__asm")
_PIECE = re.compile(
    rb'//[^\n]*|/\*.*?\*/|R"(?P<fence>\w*)\(.*?\)(?P=fence)"|' + _STRING + rb"|'(?:\\.|[^'\\\n])+'|\b\d[\w']*"
    rb"|operator\s*<<"
    rb"|<<(?P<before>\s*)<(?P<configuration>[^;]*?)>>(?P<after>\s*)>(?=\s*\()"
    rb"|(?P<assembly>\b(?:asm|__asm|__asm__)\b[\s\w]*\((?:\s*" + _STRING + rb")+\s*:)",
    re.DOTALL,
)


def respell(source: bytes) -> bytes:
    """Editors break a launch's brackets into `<< <` and `>> >`. PTX may write `%laneid` for `%%laneid`."""
    return _PIECE.sub(_respell, source) if _SUSPECT.search(source) else source


def _respell(piece: re.Match[bytes]) -> bytes:
    if piece["assembly"]:
        return re.sub(rb"%%|%(?=[a-z]{2})", b"%%", piece[0])
    if piece["configuration"]:
        return b"<<<" + piece["before"] + piece["configuration"] + b">>>" + piece["after"]
    return piece[0]
