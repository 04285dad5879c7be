"""Compiles host code to object files, and links them against this process's C library. Nothing here is cached."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence

from ndrange.compat.programs.recipe import Recipe
from ndrange.errors import CompileError, UnsupportedError
from ndrange.frontends.clang import LANGUAGES
from ndrange.frontends.clang.cuda import header_arguments, host_triple, shared_arguments
from ndrange.frontends.clang.cuda.options import nvcc_arguments
from ndrange.frontends.clang.driver import ZIG, Output, run_clang

_OBJECT = (
    "-emit-obj", "-triple", host_triple(), "-mrelocation-model", "pic", "-pic-level", "2", "-funwind-tables=2",
    "-ffunction-sections", "-fdata-sections", "-fgnuc-version=4.2.1", "-disable-llvm-verifier", "-pthread",
    "-fhalf-no-semantic-interposition", "-mconstructor-aliases",
)  # fmt: skip
_OF_USERS = (
    "-debug-info-kind=line-tables-only", "-dwarf-version=4", "-fno-optimize-sibling-calls", "-fmath-errno",
    "-ffp-contract=off", "-vectorize-loops", "-vectorize-slp",
    "-fno-strict-return", "-fwrapv",  # nvcc does not optimise the host's code unless asked, and programs count on that
)  # fmt: skip
_CPLUSPLUS = ("-x", "c++", "-fcxx-exceptions", "-fexceptions")
_DIALECTS = {
    "c++": (*_CPLUSPLUS, "-std=gnu++17", "-Wno-register", "-Wno-c++11-narrowing", "-Wno-reserved-user-defined-literal"),
    # What GCC long allowed in C.
    "c": (
        "-x", "c", "-std=gnu17", "-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int",
        "-Wno-error=int-conversion", "-Wno-error=incompatible-pointer-types", "-Wno-error=return-mismatch",
    ),
}  # fmt: skip
_NEEDS_CUDA = "this header is for CUDA source"  # such as cuda_fp16.h, which nvcc lets plain C++ include
_RELOCATABLE = re.compile(r"-(dc|fgpu-rdc|(rdc|relocatable-device-code)[= ]true)( |$)")
_REGISTRATION = re.compile(rb"__cudaRegisterLinkedBinary__nv_[0-9a-f]+")  # which clang calls for such a file
_FOR_THE_DEVICE = ("-U__CUDA_ARCH__", "-D__CUDA_ARCH__=", "-fdenormal-fp-math")

# The shim runs constructors and destructors itself, once it can reach Python, so the loader must not find them.
_SCRIPT = """SECTIONS {
    .ndrange.constructors : {
        ndrange_constructors = .; KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
        ndrange_destructors = .; KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))
        ndrange_destructors_end = .;
    }
} INSERT AFTER .data;
VERSION { { global: ndrange_*; local: *; }; }
"""
_SYSTEM_LIBRARIES = ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libgcc_s.so.1")
_LOADED = re.compile(r"/.*/(?:lib(?:c|m|pthread|dl|rt|gcc_s)|ld|ld-linux[\w-]*)(?:-[\d.]+)?\.so[\d.]*$", re.MULTILINE)


def compile_source(source: bytes, file: str, language: str, recipe: Recipe, number: int) -> Output:
    """The host's side of a user's file. Its kernels register under `number`."""
    options = [word for word in nvcc_arguments(recipe.options) if not word.startswith(_FOR_THE_DEVICE)]
    product = [*_OBJECT, *_OF_USERS, f"-O{recipe.optimization or 2}"]
    if language in _DIALECTS:
        options = [word for word in options if language != "c" or not word.startswith("-std=")]
        arguments = [*_DIALECTS[language], *header_arguments(language != "c"), *options]
        try:
            return run_clang(source, file, arguments, product)
        except CompileError as error:
            if language == "c" or _NEEDS_CUDA not in error.log:
                raise
            language = "cuda"
    dialect = LANGUAGES[language]()
    with tempfile.NamedTemporaryFile("w", prefix="ndrange-") as device_code:
        print(number, file=device_code, flush=True)
        arguments = [*dialect.prelude(b"<<<"), *shared_arguments(), *dialect.macros, *options]
        sides = ["-aux-triple", "nvptx64-nvidia-cuda", "-fcuda-include-gpubinary", device_code.name]
        sides += ["-fgpu-rdc", f"-cuid={number}"] * bool(_RELOCATABLE.search(recipe.options))
        return run_clang(dialect.respell(source), file, [*sides, *arguments], product)


def compile_support(source: str, name: str, arguments: Sequence[str]) -> bytes:
    """C++ of ours, or of libc++'s."""
    arguments = [*_CPLUSPLUS, "-std=c++23", "-w", *header_arguments(), *arguments]
    return run_clang(source.encode(), name, arguments, _OBJECT).text.encode("latin-1")


def link(objects: Sequence[tuple[str, bytes]], optional: Sequence[bytes], recipe: Recipe) -> bytes:
    """A shared library of `objects`, each with a name for messages, and of those in `optional` that they need."""
    with tempfile.TemporaryDirectory(prefix="ndrange-") as folder:

        def save(name: str, content: bytes) -> str:
            with open(os.path.join(folder, name), "wb") as file:
                file.write(content)
            return name

        command = [ZIG, "ld.lld", "-shared", "-z", "defs", "--gc-sections", "--eh-frame-hdr", "--error-limit=0"]
        command += ["-z", "norelro", "--wrap=exit", "-T", save("script", _SCRIPT.encode()), "-o", "program"]
        command += [
            save(f"{number}-{os.path.basename(name)[-60:]}.o", code) for number, (name, code) in enumerate(objects)
        ]
        command += ["--start-lib", *(save(f"{number}.o", code) for number, code in enumerate(optional)), "--end-lib"]
        registrations = {name.decode() for _, code in objects for name in _REGISTRATION.findall(code)}
        command += [f"--defsym={name}=ndrange_register_linked" for name in registrations]
        system = _system_libraries()
        command += [f"{flag}{path}" for path in recipe.library_folders for flag in ("-L", "-rpath=")]
        command += [*{f"-L{os.path.dirname(path)}" for path in system}, *(f"-l{name}" for name in recipe.libraries)]
        run = subprocess.run(
            [*command, "--as-needed", *system], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        if run.returncode:
            log = re.sub(
                r"(?m)^ld\.lld: |^>>> ( {10,}.*|referenced by \.source.*)\n", "", run.stderr.decode(errors="replace")
            )
            raise CompileError(log.strip().replace("undefined hidden symbol", "undefined symbol"))
        with open(os.path.join(folder, "program"), "rb") as file:
            return file.read()


def _system_libraries() -> list[str]:
    """The files that this process has loaded, so that the program gets the versions of their symbols that exist."""
    for name in _SYSTEM_LIBRARIES:
        try:
            ctypes.CDLL(name)
        except OSError as error:
            raise UnsupportedError(f"whole programs need Linux with glibc and libgcc: {error}") from None
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return sorted(set(_LOADED.findall(maps.read())))
