"""CUDA and HIP device code: clang's arguments for it, and how its kernels and our headers appear in LLVM text."""

from __future__ import annotations

import os
import platform
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from ndrange.frontends.builtins import Printer
from ndrange.frontends.clang.cuda.named import lower_header_call
from ndrange.frontends.clang.cuda.options import nvcc_arguments
from ndrange.frontends.clang.cuda.spelling import respell
from ndrange.frontends.clang.driver import HEADERS, ZIG_LIBRARY
from ndrange.frontends.clang.language import Language
from ndrange.frontends.llvm import Call, Kernel, Listing, UnsupportedConstructError
from ndrange.frontends.llvm.debug import DebugInfo
from ndrange.frontends.llvm.tokens import Tokens, symbol_name
from ndrange.ir import I32, Const, Module, Signature, Space, Value, Variable, compile_error, ops

CUDA_HEADERS = f"{HEADERS}cuda"

# How the libc++ that zig builds is configured.
_STANDARD_MACROS = (
    "__GLIBC_MINOR__=28", "_LIBCPP_ABI_VERSION=1", "_LIBCPP_ABI_NAMESPACE=__1", "_LIBCPP_HAS_THREADS=1",
    "_LIBCPP_HAS_MONOTONIC_CLOCK", "_LIBCPP_HAS_TERMINAL", "_LIBCPP_HAS_MUSL_LIBC=0", "_LIBCPP_HAS_FILESYSTEM=1",
    "_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS", "_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS", "_LIBCPP_HAS_RANDOM_DEVICE",
    "_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "_LIBCPP_HAS_LOCALIZATION", "_LIBCPP_HAS_UNICODE",
    "_LIBCPP_HAS_WIDE_CHARACTERS", "_LIBCPP_HAS_NO_STD_MODULES", "_LIBCPP_HAS_TIME_ZONE_DATABASE",
    "_LIBCPP_PSTL_BACKEND_SERIAL", "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)  # fmt: skip
_DIALECT = (
    "-x", "cuda", "-std=c++17", "-fgnuc-version=4.2.1", "-fdeclspec", "-fcxx-exceptions", "-fexceptions",
    "-target-sdk-version=12.0", "-Wno-register", "-Wno-c++11-narrowing", "-Wno-reserved-user-defined-literal",
    "-Wno-pragma-once-outside-header",
)  # fmt: skip
_DEVICE = (
    "-triple", "nvptx64-nvidia-cuda", "-fcuda-is-device", "-target-cpu", "sm_80", "-target-feature", "+ptx80",
    "-ffp-contract=fast-honor-pragmas", "-fno-builtin-printf", "-fno-threadsafe-statics",
    "-fkeep-persistent-storage-variables",
)  # fmt: skip

# Such source expects all that nvcc includes by itself, which takes several times as long to read as the device's part.
_MAY_HAVE_HOST_CODE = re.compile(rb'<<\s*<|\b(?:cuda|hip)(?:[A-Z]|_runtime|\.h)|\bmain\s*\(|#\s*include\s*"')
_TEMPLATE_INSTANCE = re.compile(r"[\w:]+ *<[-+*/&\w:<>(), .\[\]]*>")
_INSTANCE = "__ndrange_instance_"
_CONSTRUCTS = {"__cudaPushCallConfiguration": "launching a kernel from device code"}


def host_triple() -> str:
    return f"{'aarch64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x86_64'}-unknown-linux-gnu"


def header_arguments(cplusplus: bool = True) -> list[str]:
    """Where all headers are, which are ours and zig's."""
    family = host_triple().partition("-")[0].removesuffix("_64")
    libc = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    folders = [*("libcxx/include", "libcxxabi/include") * cplusplus, "include"]
    folders += [f"libc/include/{name}" for name in libc]
    paths = [CUDA_HEADERS, *(os.path.join(ZIG_LIBRARY, folder) for folder in folders)]
    return [*(word for path in paths for word in ("-isystem", path)), *(f"-D{macro}" for macro in _STANDARD_MACROS)]


def shared_arguments() -> list[str]:
    """What the host's and the device's side have in common: the dialect of C++, and the headers."""
    return [*_DIALECT, *header_arguments()]


class Cuda(Language):
    """In the module, a kernel is named as in the source, with its parameters' types if it is overloaded."""

    spaces: ClassVar[Mapping[int, Space]] = {0: "generic", 1: "global", 3: "local", 4: "global", 5: "private"}
    scopes: ClassVar[Mapping[str, str]] = {"": "system", "device": "device", "block": "group", "singlethread": "group"}
    clamps_shifts: ClassVar[bool] = True
    device_header: ClassVar[str] = "ndrange/device.h"
    runtime_header: ClassVar[str] = "cuda_runtime.h"

    def __init__(self) -> None:
        self._printer = Printer()
        self._instances: Sequence[str] = ()
        self._names: dict[str, str] = {}  # by symbol

    def prelude(self, source: bytes) -> list[str]:
        header = self.runtime_header if _MAY_HAVE_HOST_CODE.search(source) else self.device_header
        return ["-include", f"{CUDA_HEADERS}/{header}"]

    def arguments(self, options: str) -> list[str]:
        return [*shared_arguments(), *_DEVICE, "-aux-triple", host_triple(), *self.macros, *nvcc_arguments(options)]

    def respell(self, source: bytes) -> bytes:
        return respell(source)

    def instantiations(self, names: Sequence[str]) -> bytes:
        self._instances, lines = names, ["", ""]
        for number, name in enumerate(names):
            if not _TEMPLATE_INSTANCE.fullmatch(name):
                raise compile_error(None, f"{name!r} is not a template's name followed by its arguments")
            lines += ['#line 1 "<kernel name>"', f"__device__ auto {_INSTANCE}{number} = &{name} ;"]
        return "\n".join(lines).encode()

    def kernel(self, listing: Listing, name: str) -> Kernel | None:
        definition = listing.definitions[name]
        if "ptx_kernel " not in definition.prefix:
            return None
        wanted = {_pointee(listing, f"{_INSTANCE}{number}"): each for number, each in enumerate(self._instances)}
        self._names[name] = wanted.get(name) or DebugInfo(listing, HEADERS).full_name(definition.attachment("dbg"))
        bound = re.search(r'"nvvm\.maxntid"="(\d+)', listing.attributes_of(definition))
        return Kernel(definition, Signature(max_local_size=int(bound[1]) if bound else None, symbol=name))

    def builtin(self, call: Call) -> list[Value] | None:
        if call.name.startswith("_Z4__ndI"):
            return lower_header_call(call)
        if call.name == "llvm.nvvm.barrier.cta.sync.aligned.all":
            call.builder.emit(ops.BARRIER)
            return []
        if call.name == "printf":
            format, *arguments = (argument.values for argument in call.arguments)
            self._printer.print(call.builder, format[0], arguments)
            return [Const(I32, len(arguments))]
        if call.name in _CONSTRUCTS:
            raise UnsupportedConstructError(_CONSTRUCTS[call.name])
        return None

    def assembly(self, call: Call, constraints: str) -> list[Value]:
        from ndrange.frontends.clang.cuda.assembly import lower_assembly

        return lower_assembly(call, constraints)

    def finish(self, module: Module) -> None:
        self._printer.finish(module)
        uses = Counter(self._names.values())
        for symbol, name in self._names.items():
            kernel = module.functions[symbol]
            assert kernel.signature is not None
            types = ", ".join(argument.type_name for argument in kernel.signature.arguments)
            name = name if uses[name] == 1 else f"{name}({types})"
            if name not in module.functions:
                kernel.name = name
                module.functions[name] = module.functions.pop(symbol)
            kernel.signature = replace(kernel.signature, symbol=symbol * (symbol != kernel.name))
        _drop_unused_variables(module)
        _anchor_virtual_tables(module)


class Hip(Cuda):
    """HIP as on NVIDIA's platform: the same code under other names."""

    macros: ClassVar[tuple[str, ...]] = ("-D__HIPCC__",)
    device_header: ClassVar[str] = "hip/device_functions.h"
    runtime_header: ClassVar[str] = "hip/hip_runtime.h"


def _pointee(listing: Listing, variable: str) -> str:
    return next((symbol_name(word) for word in Tokens(listing.globals[variable]) if word.startswith("@")), "")


def _drop_unused_variables(module: Module) -> None:
    """The strings that named built-ins, and the pointers that made instances, have served."""
    blocks = [block for function in module.functions.values() for block in function.blocks]
    used = {value for block in blocks for instr in block.instrs for value in instr.uses()}
    for block in blocks:
        block.instrs = [instr for instr in block.instrs if instr.op is not ops.SPACE_CAST or instr in used]
    used = {value for block in blocks for instr in block.instrs for value in instr.uses()}
    used.update(target for variable in module.variables.values() for _, target, _ in variable.pointers)
    module.variables = {
        name: variable
        for name, variable in module.variables.items()
        if variable in used or (variable.mutable and variable.source_name and not name.startswith(_INSTANCE))
    }


def _anchor_virtual_tables(module: Module) -> None:
    """An object may outlive the kernel that made it. What is pointed to lies in the program's block, which lasts."""
    tables = [variable for name, variable in module.variables.items() if name.startswith("_ZTV")]
    if tables:
        pointers = [(8 * place, table, 0) for place, table in enumerate(tables)]
        module.variables["virtual.tables"] = Variable("virtual.tables", "global", 8 * len(tables), 8, pointers=pointers)
