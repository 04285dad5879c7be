"""Turns a string of build options into arguments for clang. Only options on a language's list get through."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping

from ndrange.ir import compile_error

# Each option, and what clang is told.
Flags = Mapping[str, tuple[str, ...]]

COMMON_FLAGS: Flags = {
    **{flag: (flag,) for flag in ("-w", "-Werror", "-Wall")},
    **dict.fromkeys(("-g", "-O0", "-O1", "-O2", "-O3"), ()),  # Lines are always kept, and our passes always run.
}

MAX_BYTES = 100_000  # Linux passes a program no argument of over 128 KiB

_WITH_VALUE = {"-D": "a macro", "-U": "a macro", "-I": "a folder"}


def split_options(options: str) -> list[str]:
    """Options are split as a POSIX shell would split them."""
    if "\0" in options:
        raise compile_error(None, "the build options contain a null character")
    try:
        if len(os.fsencode(options)) > MAX_BYTES:
            raise compile_error(None, f"the build options have over {MAX_BYTES:,} bytes", "put macros in the source")
        return shlex.split(options)
    except ValueError as error:
        raise compile_error(None, f"cannot read the build options {options!r}: {str(error).lower()}") from None


def clang_arguments(options: list[str], flags: Flags) -> list[str]:
    words = iter(options)
    arguments: list[str] = []
    for word in words:
        option = word[:2]
        if word in flags:
            arguments += flags[word]
        elif option not in _WITH_VALUE:
            known = " ".join([*_WITH_VALUE, *flags])
            raise compile_error(None, f"unknown build option {word!r}", f"the options are {known}")
        elif value := word[2:] or next(words, ""):
            arguments.append(option + (os.path.abspath(value) if option == "-I" else value))
        else:
            raise compile_error(None, f"the build option {option} needs {_WITH_VALUE[option]}")
    return arguments
