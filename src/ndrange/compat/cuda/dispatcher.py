"""`cuda.jit`, and the launches of what it returns."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, overload

from ndrange.compat.cuda import type_system as types
from ndrange.compat.cuda.binder import NumbaBinder, Overload, Overloads
from ndrange.compat.cuda.errors import as_python_error
from ndrange.compat.cuda.streams import Stream, current, current_context, resolve_stream
from ndrange.errors import KernelError, UnsupportedError
from ndrange.frontends.python.arguments import Options
from ndrange.runtime.code import recall
from ndrange.runtime.kernel import Kernel
from ndrange.runtime.launch import NeedsCooperation
from ndrange.runtime.pickling import Portable

MAX_CONFIGURATIONS = 64  # each may keep a stream alive
MAX_SHARED_SIZES = 64
FORALL_BLOCK = 256

# These change how Numba compiles or what it tells a debugger, and never a result.
_WITHOUT_EFFECT = frozenset(
    {"boundscheck", "cache", "forceinline", "inline", "launch_bounds", "lineinfo", "lto", "max_registers", "opt"}
    | {"shared_memory_carveout"}
)

Launcher = Callable[..., None]
Sizes = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Settings:
    declared: tuple[types.Signature, ...]
    device: bool
    debug: bool
    fast_math: bool


@overload
def jit(func_or_sig: FunctionType, device: bool = False, **options: Any) -> Dispatcher: ...
@overload
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any: ...
def jit(
    func_or_sig: Any = None, device: bool = False, *, debug: bool | None = None, fastmath: Any = False, **options: Any
) -> Any:
    """Make a kernel or a device function. With a signature, or a list of them, a kernel is checked at once."""
    for name, value in options.items():
        if name in ("link", "extensions") and value:
            raise UnsupportedError(f"`cuda.jit` has no `{name}`; write the code as a device function")
        if name not in _WITHOUT_EFFECT and name not in ("link", "extensions"):
            raise TypeError(f"`cuda.jit` has no option `{name}`")
    is_function = hasattr(func_or_sig, "__code__")
    given = (
        [] if is_function or func_or_sig is None else func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    )
    settings = Settings(tuple(map(types.read_signature, given)), device, bool(debug), bool(fastmath))

    def decorate(function: Any) -> Dispatcher:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise TypeError(f"`cuda.jit` takes a Python function, not a `{type(function).__name__}`")
        dispatcher = Dispatcher(function, settings)
        for signature in () if device else settings.declared:
            dispatcher.compile(signature)
        return dispatcher

    return decorate(func_or_sig) if is_function else decorate


class Dispatcher(Portable):
    """A `cuda.jit` function. Launch it as `kernel[blocks, threads, stream, shared_bytes](*arguments)`."""

    __name__: str

    def __init__(self, function: FunctionType, settings: Settings) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.settings, self.declared = function, settings, settings.declared
        self.overloads = Overloads()
        self._options = Options(sub_group_size=32, fast_math=settings.fast_math)
        self.is_cooperative = False
        self._kernels: dict[int, tuple[Kernel, NumbaBinder]] = {}
        self._launchers: dict[Any, Launcher] = {}
        self.kernel(0)

    def kernel(self, shared_bytes: int) -> tuple[Kernel, NumbaBinder]:
        """The size of dynamic shared memory is an array's shape, so each size has its own code."""

        def make() -> tuple[Kernel, NumbaBinder]:
            binder = NumbaBinder(self, self._options, shared_bytes)
            return Kernel(binder), binder

        return recall(self._kernels, shared_bytes, make, MAX_SHARED_SIZES)

    def __getitem__(self, configuration: Any) -> Launcher:
        try:
            return self._launchers[configuration]
        except KeyError:
            if len(self._launchers) >= MAX_CONFIGURATIONS:
                self._launchers.clear()
            return self._launchers.setdefault(configuration, self._configure(configuration))
        except TypeError:  # a size is a list or an array
            return self._configure(configuration)

    def _configure(self, configuration: Any) -> Launcher:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError("a launch is configured as `[blocks, threads]`, then optionally a stream and shared bytes")
        return self.configure(*configuration)

    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Launcher:
        sizes = _read_dim(griddim, "griddim"), _read_dim(blockdim, "blockdim")
        return Configured(self, *sizes, resolve_stream(stream) if stream else None, operator.index(sharedmem or 0))

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Launcher:
        """A launch with at least `ntasks` threads, in one dimension."""
        if ntasks < 0:
            raise ValueError(f"`forall` cannot take a negative number of tasks: {ntasks}")
        if ntasks == 0:
            return lambda *arguments: None
        threads = tpb or FORALL_BLOCK
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Only another `cuda.jit` function can call it."""
        name = self.__name__
        raise ValueError(f"Kernel launch configuration was not specified: write `{name}[blocks, threads](...)`")

    def arrange(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        return self.kernel(0)[1].arrange(tuple(arguments), named)

    def compile(self, sig: Any) -> Overload:
        """Translate a kernel for a signature, which raises its errors and fixes the values that it captures."""
        signature = types.read_signature(sig)
        if signature.return_type not in (None, types.void):
            raise TypeError("CUDA kernel must have void return type; use `device=True` for a device function")
        if len(signature.args) != (count := len(inspect.signature(self.py_func).parameters)):
            raise TypeError(f"`{self.__name__}` has {count} parameters, and its signature {len(signature.args)}")
        self.kernel(0)[1].translate_for(signature.args)
        return self.overloads[signature.args]

    def specialize(self, *arguments: Any) -> Dispatcher:
        """The kernel for the types of these arguments alone."""
        signature = types.Signature(None, self.kernel(0)[1].numba_types(arguments))
        specialized = Dispatcher(self.py_func, replace(self.settings, declared=(signature,)))
        specialized.compile(signature)
        return specialized

    @property
    def specialized(self) -> bool:
        return len(self.declared) == 1

    @property
    def signatures(self) -> list[tuple[types.Type, ...]]:
        return list(self.overloads)

    def _ask(self, question: Callable[[Overload], Any], signature: Any, *, single: bool = True) -> Any:
        if signature is not None:
            return question(self.overloads[signature])
        answers = {key: question(each) for key, each in list(self.overloads.items())}
        return next(iter(answers.values())) if single and self.specialized else answers

    def inspect_asm(self, signature: Any = None) -> Any:
        """The PTX for one signature, or for each."""
        return self._ask(Overload.inspect_asm, signature, single=False)

    inspect_lto_ptx = inspect_asm  # a kernel is always optimised whole

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._ask(Overload.inspect_llvm, signature, single=False)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        return self._ask(lambda each: each.info().local_memory, signature)

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        return self._ask(lambda each: each.info().private_memory, signature)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._ask(lambda each: each.info().max_group_size, signature)

    def recipe(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return Dispatcher, (self.py_func, self.settings)

    def __repr__(self) -> str:
        return f"<cuda.jit {'device function' if self.settings.device else 'kernel'} {self.__name__}>"


class Configured:
    """`kernel[blocks, threads, stream, shared_bytes]`. With no stream, each launch takes the current default one."""

    __slots__ = ("blocks", "dispatcher", "kernel", "shared_bytes", "stream", "threads", "waits")

    def __init__(
        self, dispatcher: Dispatcher, blocks: Sizes, threads: Sizes, stream: Stream | None, shared_bytes: int
    ) -> None:
        self.dispatcher, self.kernel = dispatcher, dispatcher.kernel(shared_bytes)[0]
        self.blocks, self.threads, self.stream, self.shared_bytes = blocks, threads, stream, shared_bytes
        self.waits = dispatcher.settings.debug

    def __call__(self, *arguments: Any) -> None:
        stream = self.stream or (current.context or current_context()).default
        if stream.context.latest is not stream:
            stream.take_turn()
        try:
            self.kernel(
                *arguments,
                num_groups=self.blocks,
                local_size=self.threads,
                local_memory=self.shared_bytes,
                cooperative=self.dispatcher.is_cooperative,
                queue=stream.queue,
            )
            if self.waits:
                stream.synchronize()
            return
        except NeedsCooperation:
            self.dispatcher.is_cooperative = True
        except KernelError as fault:
            if not self.waits:
                raise
            raise as_python_error(fault, self.dispatcher.py_func.__globals__) from None
        self(*arguments)

    def __reduce__(self) -> Any:
        return Configured, (self.dispatcher, self.blocks, self.threads, self.stream, self.shared_bytes)

    def __repr__(self) -> str:
        return f"<{self.dispatcher.__name__}[{self.blocks}, {self.threads}]>"


def compile_ptx(
    pyfunc: Any, sig: Any, *, device: bool = False, cc: tuple[int, int] | None = None, **options: Any
) -> tuple[str, types.Type]:
    """A kernel's PTX, and its result type. It takes ndrange's block of arguments, so it is for reading."""
    if device:
        raise UnsupportedError("`compile_ptx` takes kernels; device functions are always inlined into them")
    return jit(pyfunc, **options).compile(sig).inspect_asm(cc), types.void


def _read_dim(value: Any, name: str) -> Sizes:
    try:
        sizes = tuple(map(operator.index, value if hasattr(value, "__len__") else (value,)))
    except TypeError:
        raise TypeError(f"{name} must be an integer or a sequence of integers, not {value!r}") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"{name} must be one to three positive integers, not {value!r}")
    return sizes
