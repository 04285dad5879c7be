"""Puts the dialect in the place of `numba.cuda`, for code that imports that.

Where Numba is installed, the rest of it stays its own. Where it is not, `numba` is a stand-in with the types, and with
decorators that leave a function as plain Python, which kernels can call.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ndrange.errors import CompileError, DeviceError

_DIALECT = "ndrange.compat.cuda"


class NumbaWarning(Warning):
    """Never issued, but programs name it to filter it."""


def _plain_jit(function: Any = None, *signature: Any, **options: Any) -> Any:
    if not hasattr(function, "__code__"):
        return _plain_jit
    function.py_func = function
    return function


def _ours(name: str = "") -> Any:
    return importlib.import_module(f"{_DIALECT}.{name}".rstrip("."))


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def _errors() -> dict[str, Any]:
    warnings = ("NumbaWarning", "NumbaPerformanceWarning", "NumbaDeprecationWarning", "NumbaPendingDeprecationWarning")
    return {"TypingError": CompileError, "NumbaError": CompileError, **dict.fromkeys(warnings, NumbaWarning)}


def _numpy_support() -> dict[str, Any]:
    return {
        "from_dtype": _ours("type_system").from_dtype,
        "as_dtype": _ours("type_system").as_dtype,
        **_pointer_views(),
    }


def _pointer_views() -> dict[str, Any]:
    return {"carray": _ours().carray, "farray": _ours().farray}


def _stand_in() -> dict[str, Any]:
    names = {"jit": _plain_jit, "njit": _plain_jit, "prange": range, "literal_unroll": _ours().literal_unroll}
    return _public(_ours("type_system")) | _numpy_support() | _errors() | names


def _config() -> dict[str, Any]:
    warnings = ("CUDA_LOW_OCCUPANCY_WARNINGS", "CUDA_WARN_ON_IMPLICIT_COPY", "DISABLE_PERFORMANCE_WARNINGS")
    return dict.fromkeys(("ENABLE_CUDASIM", "DISABLE_JIT", *warnings), 0)


def _driver_errors() -> dict[str, Any]:
    return dict.fromkeys(("CudaSupportError", "CudaDriverError", "CudaAPIError"), DeviceError)


# For each module, the one that it is another name for, or a function that gives its contents.
Contents = str | Callable[[], dict[str, Any]]

_CUDA: dict[str, Contents] = {
    "numba.cuda": _DIALECT,
    **{f"numba.cuda.{name}": f"{_DIALECT}.{name}" for name in ("cg", "fp16", "libdevice", "random")},
    "numba.cuda.types": f"{_DIALECT}.type_system",
    **dict.fromkeys(("numba.cuda.core", "numba.cuda.cudadrv", "numba.cuda.np"), dict),
    **dict.fromkeys(("numba.cuda.config", "numba.cuda.core.config"), _config),
    **dict.fromkeys(("numba.cuda.devicearray", "numba.cuda.cudadrv.devicearray"), f"{_DIALECT}.arrays"),
    "numba.cuda.core.errors": _errors,
    "numba.cuda.cudadrv.devices": f"{_DIALECT}.streams",
    "numba.cuda.cudadrv.driver": lambda: _driver_errors() | {"Stream": _ours("streams").Stream, "Event": _ours().Event},
    "numba.cuda.cudadrv.error": _driver_errors,
    "numba.cuda.np.numpy_support": _numpy_support,
}
_BESIDE_NUMBA: dict[str, Contents] = {
    "numba.cuda.types": "numba.core.types",
    "numba.cuda.np.numpy_support": "numba.np.numpy_support",
}
_WITHOUT_NUMBA: dict[str, Contents] = {
    "numba": _stand_in,
    **dict.fromkeys(("numba.core", "numba.np"), dict),
    **dict.fromkeys(("numba.types", "numba.core.types"), f"{_DIALECT}.type_system"),
    **dict.fromkeys(("numba.errors", "numba.core.errors"), _errors),
    **dict.fromkeys(("numba.config", "numba.core.config"), _config),
    "numba.extending": lambda: {"register_jitable": _plain_jit},
    "numba.np.numpy_support": _numpy_support,
}


class _Finder:
    """Imports nothing until it is asked."""

    def __init__(self, modules: dict[str, Contents]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> Any:
        if name in self.modules:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name.rpartition(".")[0] in self.modules:
            raise ModuleNotFoundError(
                f"ndrange stands in for `{name.rpartition('.')[0]}`, and has no `{name}`", name=name
            )
        return None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name, contents = module.__name__, self.modules[module.__name__]
        if isinstance(contents, str):
            sys.modules[name] = importlib.import_module(contents)
            return

        def submodule(attribute: str) -> ModuleType:
            if f"{name}.{attribute}" not in self.modules:
                raise AttributeError(f"ndrange stands in for `{name}`, and has no `{name}.{attribute}`")
            return importlib.import_module(f"{name}.{attribute}")

        vars(module).update(contents(), __getattr__=submodule)


def install() -> None:
    """From now on, `numba.cuda` is ours. Modules that have imported Numba's own keep that."""
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    from importlib.util import find_spec

    from ndrange.frontends.python.texts import keep_executed_text

    has_numba = find_spec("numba") is not None
    for name in [name for name in sys.modules if f"{name}.".startswith("numba.cuda.")]:
        del sys.modules[name]
    vars(sys.modules.get("numba") or ModuleType("")).pop("cuda", None)
    sys.meta_path.insert(0, _Finder(_CUDA | (_BESIDE_NUMBA if has_numba else _WITHOUT_NUMBA)))
    keep_executed_text()
