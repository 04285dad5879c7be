"""Runs the clang inside the `ziglang` package, for LLVM text that no optimisation has touched."""

from __future__ import annotations

import codecs
import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import ziglang

from ndrange.errors import CompileError

HEADERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include", "")
ZIG = os.path.join(os.path.dirname(ziglang.__file__), "zig")
ZIG_LIBRARY = os.path.join(os.path.dirname(ziglang.__file__), "lib", "")

_FOR_IR = (
    "-emit-llvm",
    "-O1",  # At -O0 a C99 `inline` function has no body.
    "-disable-llvm-passes",
    "-funroll-loops",  # Otherwise every loop is marked as if it had `#pragma nounroll`.
    "-disable-llvm-verifier",
    "-disable-lifetime-markers",
    "-debug-info-kind=standalone",
)
_ARGUMENTS = (
    "-disable-free",
    "-relaxed-aliasing",
    "-discard-value-names",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-ferror-limit",
    "20",
)
_ERROR = re.compile(r"^(.*?):(\d+):\d+: (?:fatal error|error|note): ", re.MULTILINE)
_MAKE_WORD = re.compile(r"(?:\\[ #]|\S)+")
_MAKE_ESCAPE = re.compile(r"\\([ #])|\$(\$)")


class Output(NamedTuple):
    text: str
    log: str
    dependencies: tuple[str, ...]


def run_clang(source: bytes, file: str, arguments: Sequence[str], product: Sequence[str] = _FOR_IR) -> Output:
    """Compile `source` as if it were the contents of `file`. `product` says what clang is to write."""
    name = "".join(f"\\{byte:03o}" for byte in os.fsencode(file))
    with tempfile.TemporaryDirectory(prefix="ndrange-") as folder:
        main, rules = os.path.join(folder, ".source"), os.path.join(folder, ".rules")
        with open(main, "wb") as opened:
            opened.write(f'#line 1 "{name}"\n'.encode() + source.removeprefix(codecs.BOM_UTF8))
        beside = os.path.abspath(os.path.dirname(file))
        command = [ZIG, "clang", "-cc1", *product, *_ARGUMENTS, "-iquote", beside, *arguments]
        command += ["-dependency-file", rules, "-MT", "rule", "-sys-header-deps", main, "-o", "-"]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        log = run.stderr.decode(errors="replace").strip()
        if run.returncode:
            raise _failure(log or f"error: clang ended with status {run.returncode}", os.fsdecode(run.stderr), file)
        # zig's own headers, of which libc++ has hundreds, change only with the compiler.
        dependencies = tuple(path for path in _prerequisites(rules) if not path.startswith((main, ZIG_LIBRARY)))
    return Output(run.stdout.decode("latin-1"), log, dependencies)


def _failure(log: str, exact_log: str, file: str) -> CompileError:
    """For an error inside a header of ours or of zig's, a note tells which of the user's lines led there."""
    places = list(itertools.dropwhile(lambda place: place[0].endswith("note: "), _ERROR.finditer(exact_log)))
    first = next((place for place in places if not place[1].startswith((HEADERS, ZIG_LIBRARY))), None)
    first = first or next(iter(places), None)
    return CompileError(log, first[1], int(first[2])) if first else CompileError(log, file)


def _prerequisites(rules: str) -> list[str]:
    with open(rules, "rb") as opened:
        words = _MAKE_WORD.findall(os.fsdecode(opened.read()).replace("\\\n", " "))[1:]
    return [os.path.abspath(_MAKE_ESCAPE.sub(r"\1\2", word)) for word in words]
