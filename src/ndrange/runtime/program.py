"""`Program`: kernels from source in a C-like language, from SPIR-V, from a saved binary, or from other programs."""

from __future__ import annotations

import copy
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ndrange.compiler import cached
from ndrange.compiler.cached import Unit
from ndrange.errors import Error, Source, keep_source
from ndrange.ir import Signature
from ndrange.runtime.array import Array
from ndrange.runtime.building import BuildInfo, Properties, encode_constants, read_properties, with_properties
from ndrange.runtime.c_kernel import CBinder
from ndrange.runtime.code import Code, Variant
from ndrange.runtime.device import Device, find_device
from ndrange.runtime.kernel import Kernel
from ndrange.runtime.names import find_name
from ndrange.runtime.queue import Queue, checked_queue
from ndrange.runtime.resource import Resource, read_handle
from ndrange.runtime.variables import Variables

LANGUAGES = {".cl": "opencl", ".cu": "cuda", ".cuh": "cuda", ".hip": "hip", ".spv": "spirv"}

# From build options to a unit and the compiler's warnings.
Translator = Callable[[str], tuple[Unit, str]]


class Translation:
    """A program under one set of options, with the state that its kernels share."""

    def __init__(self, unit: Unit, log: str) -> None:
        self.unit, self.log = unit, log
        self.variables = Variables(unit.variables)
        self.binders: dict[str, CBinder] = {}
        self.failures: dict[Device, str | None] = {}  # for each device that was built for


class Program(Resource):
    """Translated to the IR when it is made, and compiled for a device by `build` or by each kernel's first launch.

    With `defer=True` even the translation waits, for `compile`, `build` or the first use. `properties` adds to what
    kernels require, as in `{"k": {"required_local_size": (8, 8), "sub_group_size": 16}}`.
    """

    def __init__(
        self,
        translator: Translator,
        language: str,
        file: str | os.PathLike[str],
        options: str = "",
        properties: Properties | None = None,
        defer: bool = False,
    ) -> None:
        self.language, self.file, self.options = language, os.fsdecode(file), _checked_options(options)
        self._translator, self._properties = translator, read_properties(properties)
        self._translation: Translation | None = None
        self._source: Source | None = None  # kept where there may be templates to instantiate
        self._failure: str | None = None
        self._binders: weakref.WeakSet[CBinder] = weakref.WeakSet()  # also of earlier translations
        self._modules: dict[tuple[Unit, Device], Variant] = {}  # whose handles were given out
        self.closed = False
        if not defer:
            self.compile()

    @classmethod
    def from_source(
        cls,
        source: str | bytes,
        language: str = "opencl",
        *,
        options: str = "",
        properties: Properties | None = None,
        defer: bool = False,
        file: str | os.PathLike[str] | None = None,
    ) -> Program:
        """`file` names the source in messages, and quoted includes are found beside it."""
        if not isinstance(source, str | bytes):
            raise TypeError(f"the source must be text, not a `{type(source).__name__}`")
        kept = keep_source(source, file)

        def translate(options: str) -> tuple[Unit, str]:
            return cached.translate_source(kept, language, options)

        program = cls(translate, language, kept.name, options, properties, defer)
        program._source = kept if language in ("cuda", "hip") else None
        return program

    @classmethod
    def from_il(
        cls,
        il: bytes | bytearray | memoryview,
        *,
        spec_constants: Mapping[int, Any] | None = None,
        options: str = "",
        properties: Properties | None = None,
        defer: bool = False,
        file: str | os.PathLike[str] = "<il>",
    ) -> Program:
        """From a SPIR-V module. `spec_constants` maps ids to numbers, or to bytes of the constant's size."""
        module = _checked_bytes(il, "IL")
        constants = encode_constants(module, spec_constants)

        def translate(options: str) -> tuple[Unit, str]:
            cached.check_options(options)
            return cached.translate_il(module, constants), ""

        return cls(translate, "spirv", file, options, properties, defer)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, language: str | None = None, **keywords: Any) -> Program:
        """The language follows from the suffix unless it is given. Takes `from_source`'s or `from_il`'s keywords."""
        file = os.fsdecode(path)
        language = language or LANGUAGES.get(os.path.splitext(file)[1].lower())
        if language is None:
            raise ValueError(f"cannot tell the language of {file!r}: use {', '.join(LANGUAGES)}, or give `language`")
        with open(file, "rb") as opened:
            content = opened.read()
        if language == "spirv":
            return cls.from_il(content, file=file, **keywords)
        return cls.from_source(content, language=language, file=file, **keywords)

    @classmethod
    def from_binary(cls, binary: bytes | bytearray | memoryview, *, properties: Properties | None = None) -> Program:
        """From what `binary` returned, in this release or an earlier one, for whichever device."""
        from ndrange.compiler.binary import read_binary

        saved = read_binary(_checked_bytes(binary, "a binary"))
        translator = _already_translated(Unit(saved.module), saved.options)
        return cls(translator, saved.language, saved.file, saved.options, properties)

    @classmethod
    def link(
        cls,
        programs: Iterable[Program],
        *,
        options: str = "",
        properties: Properties | None = None,
        library: bool = False,
    ) -> Program:
        """A new program with the kernels of all, and variables of its own. A `library` may leave symbols unresolved."""
        from ndrange.compiler.linker import link_modules, require_resolved

        parts = list(programs) if isinstance(programs, Iterable) else None
        if parts is None or not all(isinstance(part, Program) for part in parts):
            raise TypeError("`link` takes a list of programs")
        if not parts:
            raise ValueError("`link` needs at least one program")
        cached.check_options(_checked_options(options))
        origins = [f"{part.file} (program {number})" for number, part in enumerate(parts)]
        module = link_modules([part.unit.copy_module() for part in parts], origins)
        if not library:
            require_resolved(module)
        language = "+".join(dict.fromkeys(part.language for part in parts))
        return cls(_already_translated(Unit(module), options), language, "<linked>", options, properties)

    @classmethod
    def from_native(cls, handle: int, device: Device | str | None = None, *, owned: bool = False) -> Program:
        """From a `CUmodule`, which goes with the result if `owned`; or from the handle of an open program of ours."""
        from ndrange.runtime.native import ForeignProgram, exported_programs, find_program

        known = find_program(read_handle(handle))
        if known is None:
            return ForeignProgram(handle, find_device(device), owned)
        program = cls(known._translator, known.language, known.file, known.options, known._properties, defer=True)
        program._source, program._modules = known._source, dict(known._modules)
        program._translation = copy.copy(known._compile())
        program._translation.binders, exported_programs[program] = {}, {handle}
        return program

    @property
    def native_handle(self) -> int:
        """That on the default device."""
        return self.native_handle_on()

    def native_handle_on(self, device: Device | str | None = None) -> int:
        """On CUDA, a `CUmodule` with every kernel. On the CPU, a number that is good only for `from_native`."""
        from ndrange.runtime.native import exported_programs, load_whole

        device, unit = find_device(device), self.unit
        if (unit, device) not in self._modules:
            self._modules.setdefault((unit, device), load_whole(unit, device))
        handle = device.adapter.module_of(self._modules[unit, device].function)
        exported_programs.setdefault(self, set()).add(handle)
        return handle

    def compile(self, options: str | None = None) -> Program:
        """Translate for all devices, anew if `options` differ from the last. Symbols may stay unresolved."""
        self._compile(options)
        return self

    def build(self, options: str | None = None, device: Device | str | None = None) -> Program:
        """`compile`, then require every symbol and compile every kernel for the device."""
        device, translation = find_device(device), self._compile(options)
        try:
            translation.unit.require_resolved()
            for name in translation.unit.kernels:
                self.kernel(name).info(device)
        except (Error, ValueError) as error:
            translation.failures[device] = str(error)
            raise
        translation.failures[device] = None
        return self

    def _compile(self, options: str | None = None) -> Translation:
        self._require_open()
        options = self.options if options is None else _checked_options(options)
        if self._translation is None or options != self.options:
            self.options, self._translation = options, None
            try:
                unit, log = self._translator(options)
                self._translation = Translation(with_properties(unit, self._properties), log)
            except (Error, ValueError) as error:
                self._failure = getattr(error, "log", str(error))
                raise
        return self._translation

    def build_info(self, device: Device | str | None = None) -> BuildInfo:
        self._require_open()
        device, translation = find_device(device), self._translation
        if translation is None:
            return BuildInfo("none" if self._failure is None else "error", self.log, self.options)
        if (failure := translation.failures.get(device)) is not None:
            return BuildInfo("error", f"{self.log}\n{failure}".lstrip(), self.options)
        return BuildInfo("built" if device in translation.failures else "compiled", self.log, self.options)

    @property
    def log(self) -> str:
        """The warnings of the latest translation, or its errors."""
        return self._translation.log if self._translation else self._failure or ""

    @property
    def unit(self) -> Unit:
        return self._compile().unit

    @property
    def variables(self) -> Variables:
        return self._compile().variables

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self.unit.kernels)

    @property
    def signatures(self) -> dict[str, Signature]:
        """Each kernel's arguments, and what it requires of a launch."""
        return {name: interface.signature for name, interface in self.unit.kernels.items()}

    def kernel(self, name: str, parameters: Sequence[Any] | None = None) -> Kernel:
        """A C++ name may lack its namespaces. One such as `reduce<float, 256>` instantiates a template.

        `parameters` is for a module that others built; see `Kernel.from_native`.
        """
        if parameters is not None:
            raise TypeError("this program knows its kernels' parameters, so give none")
        return Kernel(self._binder(name), self)

    def code(self, name: str) -> Code:
        """What `kernel(name)` compiles and launches."""
        return self._binder(name).code

    def _binder(self, name: str) -> CBinder:
        translation = self._compile()
        symbols = {full: interface.signature.symbol for full, interface in translation.unit.kernels.items()}
        name = find_name(name, symbols, "kernel") or name
        if name not in translation.binders:
            binder = CBinder(name, Code(self._unit_with(name, translation), name, translation.variables))
            self._binders.add(translation.binders.setdefault(name, binder))
        return translation.binders[name]

    def variable(self, name: str, *, queue: Queue | None = None) -> Array:
        """A view of a `__device__`, `__constant__` or program-scope `global` variable on the queue's device."""
        variables = self._compile().variables
        symbols = {place.source_name: symbol for symbol, place in variables.block.places.items() if place.source_name}
        found = find_name(name, symbols, "variable")
        if found is None:
            known = ", ".join(symbols) or "none"
            raise ValueError(f"no variable {name!r} in {self.file}; apart from `const` ones, it has {known}")
        return variables.view(variables.block.places[symbols[found]], checked_queue(queue))

    def _unit_with(self, name: str, translation: Translation) -> Unit:
        unit = translation.unit
        if name not in unit.kernels and self._source is not None and "<" in name:
            instance, _ = cached.translate_source(self._source, self.language, self.options, [name])
            unit = translation.variables.admit(instance)
        if name not in unit.kernels:
            hint = "; name a template with its arguments, as in `k<float>`" * (self._source is not None)
            known = ", ".join(translation.unit.kernels) or "none"
            raise ValueError(f"no kernel {name!r} in {self.file}; it has {known}{hint}")
        if unit.imports_variables:
            unit.require_resolved()
        return unit

    def binary(self, device: Device | str | None = None) -> bytes:
        """For `from_binary`. The bytes are the same for every device, and work on all."""
        from ndrange.compiler.binary import Saved, write_binary

        if device is not None:
            find_device(device)
        return write_binary(Saved(self.unit.copy_module(), self.language, self.options, self.file))

    def close(self) -> None:
        """Refuse further use of the program and its kernels."""
        self.closed, self._translation, self._modules = True, None, {}
        for binder in list(self._binders):
            binder.closed = True
            binder.plans.clear()

    def _require_open(self) -> None:
        if self.closed:
            raise ValueError("the program is closed")

    def __reduce__(self) -> Any:
        """The copy has the same code, and variables of its own in their first state."""
        return _restore, (self.unit, self.language, self.file, self.options, self._source)

    def __repr__(self) -> str:
        return f"<Program {self.file} ({self.language})>"


def _restore(unit: Unit, language: str, file: str, options: str, source: Source | None) -> Program:
    program = Program(_already_translated(unit, options), language, file, options)
    program._source = source
    return program


def _already_translated(unit: Unit, own_options: str) -> Translator:
    def translate(options: str) -> tuple[Unit, str]:
        if options != own_options:
            cached.check_options(options)
        return unit, ""

    return translate


def _checked_options(options: str) -> str:
    if not isinstance(options, str):
        raise TypeError(f"`options` must be one string, not a `{type(options).__name__}`")
    return options


def _checked_bytes(content: object, what: str) -> bytes:
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"{what} must be bytes, not a `{type(content).__name__}`")
    return bytes(content)
