"""The ways to run a suite's kernels. Each imports its library when first used, and puts the data on its device.

    ndrange:DEVICE          the suite's OpenCL C on ndrange
    python:DEVICE           its Python kernels
    numba:DEVICE            those in the `numba.cuda` dialect
    cuda-source:DEVICE      the OpenCL C, turned into CUDA by macros
    spirv:DEVICE            the OpenCL C, compiled to SPIR-V by clang
    opencl:PLATFORM[+wide]  PyOpenCL; `+wide` makes the ids 64-bit, which Intel's runtime vectorizes far better
    cupy                    the same CUDA through NVRTC
    numba-cuda              the same dialect on Numba itself
    framework:NAME          `numba`, `taichi` or `warp` on the CPU, for the few kernels in frameworks/

A DEVICE may end in sanitizers, as in `cpu+race`. Settings of the environment may come first, as they do in a shell:
"NDRANGE_CPU=avx2 ndrange:cpu".
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import linecache
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import translations
from suites import Case, load

# Launch a number of times and wait; read the output back.
Prepared = tuple[Callable[[int], None], Callable[[], np.ndarray]]


def prepare(engine: str, folder: Path, name: str, case: Case) -> Prepared:
    """Libraries read the environment once, so an engine with settings needs a process of its own."""
    *settings, choice = engine.split()
    os.environ.update(setting.split("=", 1) for setting in settings)
    kind, _, where = choice.partition(":")
    return ENGINES[kind](where, folder, name, case)


def opencl_source(folder: Path) -> str:
    return (folder / "kernels.cl").read_text()


def _placed(case: Case, to_device: Callable[[np.ndarray], Any]) -> list[Any]:
    return [to_device(argument) if isinstance(argument, np.ndarray) else argument for argument in case.args]


def on_ndrange(where: str, folder: Path, name: str, case: Case) -> Prepared:
    return _on_queue(where, _program(folder, "opencl").kernel(name), case)


def on_cuda_source(where: str, folder: Path, name: str, case: Case) -> Prepared:
    return _on_queue(where, _program(folder, "cuda").kernel(name), case)


def on_spirv(where: str, folder: Path, name: str, case: Case) -> Prepared:
    kernel = _program(folder, "spirv").kernel(name)
    # LLVM infers a pointer's type from its uses, so floats that are read as structs must be passed as structs.
    pairs = zip(case.args, kernel.signature.arguments, strict=True)
    args = [given.view(wanted.dtype) if "struct" in wanted.type_name else given for given, wanted in pairs]
    launch, read = _on_queue(where, kernel, dataclasses.replace(case, args=args))
    return launch, lambda: read().view(case.args[case.output].dtype)


def on_python(where: str, folder: Path, name: str, case: Case) -> Prepared:
    return _on_queue(where, getattr(load(folder / "kernels.py"), name), case)


@functools.cache
def _program(folder: Path, language: str) -> Any:
    import ndrange as nd

    if language == "spirv":
        return nd.Program.from_il(translations.as_spirv(opencl_source(folder)))
    if language == "cuda":
        return nd.Program.from_source(translations.as_cuda(opencl_source(folder)), language="cuda")
    return nd.Program.from_file(folder / "kernels.cl")


def _on_queue(where: str, kernel: Callable[..., object], case: Case) -> Prepared:
    import ndrange as nd

    device, _, sanitize = where.partition("+")
    queue = nd.Queue(device, sanitize=sanitize or None)
    args = _placed(case, lambda array: nd.asarray(array, queue=queue, copy=True))

    def launch(times: int) -> None:
        for _ in range(times):
            kernel(*args, global_size=case.global_size, local_size=case.local_size, queue=queue)
        queue.wait()

    return launch, args[case.output].numpy


def on_dialect(where: str, folder: Path, name: str, case: Case) -> Prepared:
    from ndrange.compat import substitute

    os.environ["NDRANGE_DEVICE"], _, os.environ["NDRANGE_SANITIZE"] = where.partition("+")
    substitute.install()
    return on_numba_cuda(where, folder, name, case)


def on_numba_cuda(where: str, folder: Path, name: str, case: Case) -> Prepared:
    kernels = numba_kernels(folder)
    kernel, cuda, groups = kernels[name], kernels["cuda"], case.groups
    args = _placed(case, cuda.to_device)

    def launch(times: int) -> None:
        for _ in range(times):
            kernel[groups, case.local_size](*args)
        cuda.synchronize()

    return launch, args[case.output].copy_to_host


@functools.cache
def numba_kernels(folder: Path) -> dict[str, Any]:
    np.row_stack = np.vstack  # numba-cuda 0.30 needs it, and NumPy 2.4 has dropped it.
    warnings.filterwarnings("ignore", r"(?s).*Grid size")
    source, file = translations.as_numba((folder / "kernels.py").read_text()), f"<{folder.name} for Numba>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names = {"__name__": __name__}
    exec(compile(source, file, "exec"), names)
    return names


def on_opencl(where: str, folder: Path, name: str, case: Case) -> Prepared:
    import pyopencl as cl
    import pyopencl.array

    platform, _, wide = where.partition("+")
    context, queue = opencl_queue(platform)
    kernel = cl.Kernel(_opencl_program(context, folder, bool(wide)), name)
    args = _placed(case, lambda array: pyopencl.array.to_device(queue, array))
    kernel.set_args(*(argument if isinstance(argument, np.generic) else argument.data for argument in args))

    def launch(times: int) -> None:
        for _ in range(times):
            cl.enqueue_nd_range_kernel(queue, kernel, case.global_size, case.local_size)
        queue.finish()

    return launch, lambda: args[case.output].get()


@functools.cache
def opencl_queue(platform: str) -> tuple[Any, Any]:
    import pyopencl as cl

    warnings.simplefilter("ignore", cl.CompilerWarning)
    context = cl.Context(next(each for each in cl.get_platforms() if platform in each.name).get_devices()[:1])
    return context, cl.CommandQueue(context)


@functools.cache
def _opencl_program(context: Any, folder: Path, wide: bool) -> Any:
    import pyopencl as cl

    source = opencl_source(folder)
    return cl.Program(context, translations.with_wide_ids(source) if wide else source).build()


def on_cupy(where: str, folder: Path, name: str, case: Case) -> Prepared:
    import cupy

    kernel = cupy.RawKernel(translations.as_cuda(opencl_source(folder)), name)
    args, groups = tuple(_placed(case, cupy.asarray)), case.groups

    def launch(times: int) -> None:
        for _ in range(times):
            kernel(groups, case.local_size, args)
        cupy.cuda.runtime.deviceSynchronize()

    return launch, args[case.output].get


def on_framework(where: str, folder: Path, name: str, case: Case) -> Prepared:
    module = importlib.import_module(f"frameworks.with_{where}")
    return module.prepare(getattr(module, name), case)


ENGINES = {
    "ndrange": on_ndrange,
    "python": on_python,
    "numba": on_dialect,
    "cuda-source": on_cuda_source,
    "spirv": on_spirv,
    "opencl": on_opencl,
    "cupy": on_cupy,
    "numba-cuda": on_numba_cuda,
    "framework": on_framework,
}
