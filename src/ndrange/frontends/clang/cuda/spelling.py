"""Rewrites what nvcc accepts and clang does not. Lines keep their numbers, and other text stays as it is."""

from __future__ import annotations

import re

_OPEN_STRING = rb'"(?:\\\r\n|\\.|[^"\\\n])*+'
_SUSPECT = re.compile(rb"<<\s+<|>>\s+>\s*\(|\basm\b|__asm")
# What is never closed still matches, or fails at the next of its kind, so that the time is linear.
_PIECE = re.compile(
    rb'//[^\n]*|/\*.*?(?:\*/|\Z)|R"(?P<fence>\w*)\(.*?(?:\)(?P=fence)"|\Z)|' + _OPEN_STRING + rb'"?'
    rb"|'(?:\\.|[^'\\\n]){1,16}'|\b\d[\w']*|operator\s*<<"
    rb"|<<(?P<before>\s*)<(?P<configuration>(?:(?!<<\s*<)[^;])*?)>>(?P<after>\s*)>(?=\s*\()"
    rb"|(?P<assembly>\b(?:asm|__asm|__asm__)(?:\s+\w+){0,3}\s*\((?:[\s\\]*" + _OPEN_STRING + rb'")+[\s\\]*:)',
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
