"""libc++, built from zig's sources in parts, each when a program first needs it.

A part is a few objects, and an object is several sources compiled as one, since reading the headers takes most of the
time. The parts are cached for the compiler and these settings alone, so they outlast an upgrade of ndrange.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ndrange.compat.programs import toolchain
from ndrange.compiler import cache
from ndrange.compiler.cached import clang_identity
from ndrange.frontends.clang.cuda import header_arguments
from ndrange.frontends.clang.driver import ZIG_LIBRARY


class Part(NamedTuple):
    """A symbol that matches `symbols` is sought here, unless an earlier part claims it."""

    title: str
    symbols: str
    objects: tuple[str, ...]  # each lists its sources; `abi/` is libc++abi


_PARTS = (
    Part("demangler", r"__cxa_demangle", ("abi/cxa_demangle",)),
    Part("regular expressions", r".*(regex|__get_classname|__get_collation|__match_any)", ("regex",)),
    Part(
        "file system",
        r".*::filesystem::",
        (
            "filesystem/operations filesystem/path filesystem/filesystem_clock filesystem/filesystem_error",
            "filesystem/directory_entry filesystem/directory_iterator",
        ),
    ),
    Part("number conversion", r".*(to_chars|from_chars|__itoa)", ("charconv", "ryu/d2s ryu/f2s", "ryu/d2fixed")),
    Part(
        "streams",
        r".*(stream|basic_ios|ios_base|filebuf|stringbuf|locale|ctype|codecvt|collate|numpunct|money|_put<|_get<|::w?c(in|out|err|log)$)",
        ("locale", "ios ios.instantiations", "iostream ostream fstream print"),
    ),
    Part("sorting", r".*::__sort<", ("algorithm",)),
    Part(
        "threads",
        r".*(thread|mutex|condition_variable|future|promise|__assoc_sub|atomic|barrier|system_error|_category|error_co"
        r"|random_device|pmr::|valarray|__rs_|placeholders|chrono::)",
        (
            "thread mutex condition_variable future shared_mutex system_error chrono random",
            "atomic barrier memory_resource valarray random_shuffle bind",
            "error_category",
            "mutex_destructor",
            "condition_variable_destructor",
        ),
    ),
    Part("strings", r".*(basic_string|::to_w?string|::sto[dfilu]|::operator\+)", ("string",)),
    Part(
        "core",
        r"__cxa_|__gxx_|__dynamic_cast|operator (new|delete)|typeinfo (name )?for [a-z_]|.*(std|__cxxabiv1)::",
        (
            "abi/abort_message abi/cxa_aux_runtime abi/cxa_default_handlers abi/cxa_exception abi/cxa_exception_storage"
            " abi/cxa_guard abi/cxa_handlers abi/cxa_personality abi/cxa_thread_atexit abi/cxa_vector abi/cxa_virtual"
            " abi/fallback_malloc abi/private_typeinfo abi/stdlib_exception abi/stdlib_stdexcept abi/stdlib_typeinfo",
            "memory exception new_helpers stdexcept verbose_abort hash"
            " vector functional optional variant any call_once",
            "abi/stdlib_new_delete",  # by itself, so that a program's own operators replace these
        ),
    ),
)
_ARGUMENTS = (
    "-O1", "-DNDEBUG", "-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI",
    "-DLIBCXXABI_NON_DEMANGLING_TERMINATE", "-DHAVE___CXA_THREAD_ATEXIT_IMPL", "-DLIBC_NAMESPACE=__llvm_libc_common",
    "-fvisibility-inlines-hidden", f"-I{ZIG_LIBRARY}libcxx/src", f"-I{ZIG_LIBRARY}libcxx/libc",
)  # fmt: skip


def parts_for(symbols: list[str]) -> set[Part]:
    """Those that should have these demangled symbols."""
    found = (next((part for part in _PARTS if re.match(part.symbols, symbol)), None) for symbol in _ours(symbols))
    return {part for part in found if part}


def _ours(symbols: list[str]) -> list[str]:
    """A function of the user's may have library types among its parameters."""
    names = (re.sub(r"\(.*", "", symbol) for symbol in symbols)
    return [name for name in names if re.match(_PARTS[-1].symbols, name)]


def built_parts() -> dict[Part, list[bytes]]:
    return {part: objects for part in _PARTS if (objects := cache.load(_key(part)))}


def build_parts(parts: set[Part]) -> dict[Part, list[bytes]]:
    ordered = [part for part in _PARTS if part in parts]
    titles = ", ".join(part.title for part in ordered)
    print(f"ndrange: building parts of the C++ library, once for this cache: {titles}", file=sys.stderr, flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        pending = {part: threads.map(_compile, part.objects) for part in ordered}
        built = {part: list(objects) for part, objects in pending.items()}
    for part, objects in built.items():
        cache.store(_key(part), objects)
    return built


def _compile(sources: str) -> bytes:
    paths = (f"libcxxabi/src/{name[4:]}" if name[:4] == "abi/" else f"libcxx/src/{name}" for name in sources.split())
    text = "".join(f"#include <{path}.cpp>\n" for path in paths)
    return toolchain.compile_support(text, "<libc++>", [*_ARGUMENTS, "-idirafter", ZIG_LIBRARY])


def _key(part: Part) -> str:
    settings = [word for word in (*_ARGUMENTS, *header_arguments()) if os.sep not in word]
    return hashlib.sha256(ascii((clang_identity(), part.objects, settings)).encode()).hexdigest()
