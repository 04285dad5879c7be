"""Has clang hold our idea of a C interface against its header."""

import ctypes
import subprocess

from ndrange.frontends.clang.driver import ZIG, ZIG_LIBRARY

# Of a call, what matters on 64-bit targets: each parameter's size, and that none is a float or a struct.
_PRELUDE = """
template <int...> struct Sizes {};
template <class T> constexpr int size_of() { return __is_scalar(T) && !__is_floating_point(T) ? sizeof(T) : -1; }
template <class Result, class... Parameters> Sizes<size_of<Parameters>()...> sizes_of(Result (*)(Parameters...));
"""


def takes(function, parameters):
    sizes = ", ".join(str(ctypes.sizeof(parameter)) for parameter in parameters)
    return f"__is_same(decltype(sizes_of({function})), Sizes<{sizes}>)"


def assert_holds(preamble, folder, conditions):
    lines = [preamble, _PRELUDE, *(f"static_assert({condition});" for condition in conditions)]
    command = [ZIG, "clang", "-fsyntax-only", "-std=c++17", "-w", "-ferror-limit=0", "-x", "c++", "-"]
    command += ["-I", str(folder), "-isystem", f"{ZIG_LIBRARY}include"]
    run = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert not run.returncode, run.stderr
