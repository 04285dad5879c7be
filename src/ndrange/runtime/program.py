"""`Program`: kernels from source in one of the C-like languages."""

from __future__ import annotations

import os

from ndrange.compiler.cached import translate_source
from ndrange.runtime.c_kernel import CBinder
from ndrange.runtime.code import Code, Variables
from ndrange.runtime.kernel import Kernel
from ndrange.runtime.resource import Resource

LANGUAGES = {".cl": "opencl", ".cu": "cuda", ".hip": "hip"}


class Program(Resource):
    """Translated when it is made, and compiled for a device by each kernel's first launch. `log` has its warnings."""

    def __init__(self, source: str | bytes, language: str, options: str, file: str) -> None:
        if not isinstance(source, str | bytes):
            raise TypeError(f"the source must be text, not a `{type(source).__name__}`")
        if not isinstance(options, str):
            raise TypeError(f"`options` must be one string, not a `{type(options).__name__}`")
        self.language, self.options, self.file = language, options, file
        self.unit, self.log = translate_source(source, language, options, file)
        self._variables = Variables(self.unit.variables)
        self._binders: dict[str, CBinder] | None = {}

    @classmethod
    def from_source(cls, source: str | bytes, *, language: str = "opencl", options: str = "") -> Program:
        return cls(source, language, options, "<source>")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, language: str | None = None, options: str = "") -> Program:
        """The language follows from the file's suffix unless it is given."""
        file = os.fsdecode(path)
        language = language or LANGUAGES.get(os.path.splitext(file)[1].lower())
        if language is None:
            raise ValueError(f"cannot tell the language of {file!r}: use {', '.join(LANGUAGES)}, or give `language`")
        with open(file, "rb") as opened:
            return cls(opened.read(), language, options, file)

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self.unit.kernels)

    def kernel(self, name: str) -> Kernel:
        binders = self._binders
        if binders is None:
            raise ValueError("the program is closed")
        if name not in self.unit.kernels:
            raise ValueError(f"no kernel {name!r} in {self.file}; it has {', '.join(self.kernel_names) or 'none'}")
        if name not in binders:
            binders.setdefault(name, CBinder(name, Code(self.unit, name, self._variables)))
        return Kernel(binders[name])

    def close(self) -> None:
        """Refuse further use of the program and its kernels."""
        binders, self._binders = self._binders, None
        for binder in (binders or {}).values():
            binder.closed = True
            binder.plans.clear()

    def __repr__(self) -> str:
        return f"<Program {self.file} ({self.language})>"
