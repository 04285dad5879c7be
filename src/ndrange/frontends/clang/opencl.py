"""OpenCL C: clang's arguments for it, and how its kernels and built-ins appear in LLVM text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from ndrange.frontends.builtins import Invocation, Operand, Printer, lower_builtin
from ndrange.frontends.clang.driver import HEADERS
from ndrange.frontends.clang.language import Language
from ndrange.frontends.clang.mangling import Parameter, demangle
from ndrange.frontends.clang.options import COMMON_FLAGS, Flags, clang_arguments, split_options
from ndrange.frontends.llvm import Call, Kernel, Listing, UnsupportedConstructError
from ndrange.ir import I32, Const, Module, Signature, Space, Value

_EXTENSIONS = (
    "cl_khr_fp16", "cl_khr_fp64", "cl_khr_byte_addressable_store", "cl_khr_subgroups",
    "cl_khr_global_int32_base_atomics", "cl_khr_global_int32_extended_atomics", "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics",
    "cl_clang_storage_class_specifiers", "__cl_clang_function_pointers", "__cl_clang_bitfields",
    "__cl_clang_non_portable_kernel_param_types", "__opencl_c_fp64", "__opencl_c_generic_address_space",
    "__opencl_c_program_scope_global_variables", "__opencl_c_subgroups", "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst", "__opencl_c_int64", "__cl_clang_variadic_functions",
)  # fmt: skip
_FORWARDED = (
    "-cl-std=CL1.0", "-cl-std=CL1.1", "-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0",
    "-cl-single-precision-constant", "-cl-finite-math-only", "-cl-no-signed-zeros", "-cl-mad-enable",
    "-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math",
)  # fmt: skip
# Each of these asks for what always holds, or allows what we never do.
_WITHOUT_EFFECT = (
    "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-kernel-arg-info", "-cl-no-subgroup-ifp",
    "-cl-opt-disable", "-cl-strict-aliasing", "-cl-uniform-work-group-size",
)  # fmt: skip
_FLAGS: Flags = {
    **COMMON_FLAGS,
    **{flag: (flag,) for flag in _FORWARDED},
    **dict.fromkeys(_WITHOUT_EFFECT, ()),
    "-cl-denorms-are-zero": ("-fdenormal-fp-math-f32=preserve-sign",),
}

# Clang makes each kernel a stub that calls a function with this prefix, as other kernels do.
_BODY = "__clang_ocl_kern_imp_"
_UNMANGLED = {f"__{name}": (name, (Parameter(""),)) for name in ("to_global", "to_local", "to_private")}


class OpenCL(Language):
    spaces: ClassVar[Mapping[int, Space]] = {0: "private", 1: "global", 2: "constant", 3: "local", 4: "generic"}
    scopes: ClassVar[Mapping[str, str]] = {
        "": "system",
        "device": "device",
        "workgroup": "group",
        "subgroup": "sub_group",
        "singlethread": "sub_group",
    }

    def __init__(self) -> None:
        self._printer = Printer()

    def arguments(self, options: str) -> list[str]:
        return [
            *("-triple", "spir64-unknown-unknown", "-x", "cl", "-cl-std=CL1.2", "-fdeclare-opencl-builtins"),
            "-cl-ext=-all,+" + ",+".join(_EXTENSIONS),
            "-Wno-error=incompatible-pointer-types",  # Other OpenCL compilers only warn.
            "-Wno-ignored-pragmas",  # Clang does not know the extensions that our header declares.
            *("-include", f"{HEADERS}opencl.h"),
            *clang_arguments(split_options(options), _FLAGS),
        ]

    def exports(self, name: str) -> bool:
        return not name.startswith(_BODY)

    def kernel(self, listing: Listing, name: str) -> Kernel | None:
        stub = listing.definitions[name]
        if "spir_kernel " not in stub.prefix:
            return None
        size = [int(extent) for extent in listing.items(stub.attachment("reqd_work_group_size"))]
        sub_group = [int(lanes) for lanes in listing.items(stub.attachment("intel_reqd_sub_group_size"))]
        signature = Signature(
            required_local_size=(size[0], size[1], size[2]) if size else None,
            sub_group_size=sub_group[0] if sub_group else None,
        )
        return Kernel(listing.definitions.get(_BODY + name, stub), signature)

    def finish(self, module: Module) -> None:
        self._printer.finish(module)

    def builtin(self, call: Call) -> list[Value] | None:
        if call.name == "printf":
            format, *arguments = (argument.values for argument in call.arguments)
            self._printer.print(call.builder, format[0], arguments)
            return [Const(I32, 0)]
        if call.name.startswith(("__enqueue_kernel", "__get_kernel_")):
            raise UnsupportedConstructError("enqueueing from the device")
        name, parameters = _UNMANGLED.get(call.name) or demangle(call.name) or ("", ())
        if len(parameters) != len(call.arguments):
            return None
        operands = [Operand(given.values, *type) for given, type in zip(call.arguments, parameters, strict=True)]
        return lower_builtin(Invocation(call.builder, name, operands, call.result.types, call.fast))
