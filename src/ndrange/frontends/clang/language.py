"""What a language adds to the reader's `Dialect`: how clang is to compile it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ndrange.frontends.llvm import Dialect


class Language(Dialect):
    macros: ClassVar[tuple[str, ...]] = ()  # `-D` arguments that the host's side of a program needs too

    @abstractmethod
    def arguments(self, options: str) -> list[str]:
        """The arguments of `clang -cc1` that pick the language and carry out the user's build options."""

    def prelude(self, source: bytes) -> list[str]:
        """The arguments that include what `source` may use without asking. They come first."""
        return []

    def respell(self, source: bytes) -> bytes:
        """`source`, with what only other compilers accept put in clang's terms."""
        return source

    def instantiations(self, names: Sequence[str]) -> bytes:
        """Source to append, so that the templates among `names` are instantiated."""
        return b""
