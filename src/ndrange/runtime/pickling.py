"""Pickles kernels: by name where another process can import them, and otherwise with their helpers and source."""

from __future__ import annotations

import functools
import io
import pickle
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

MAX_RESTORED = 64


class Portable:
    __slots__ = ()

    def recipe(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A function and the arguments with which it makes an equivalent object."""
        raise NotImplementedError

    def __reduce__(self) -> Any:
        return _importable_name(self) or (_restore, (_dump(self),))


def _importable_name(value: Any) -> str | None:
    module, name = getattr(value, "__module__", "__main__"), getattr(value, "__qualname__", "")
    found: Any = None if module == "__main__" else sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is value and not _is_registered_by_value(module) else None


def _is_registered_by_value(module: str) -> bool:
    names = sys.modules["cloudpickle"].list_registry_pickle_by_value() if "cloudpickle" in sys.modules else ()
    return any(f"{module}.".startswith(f"{name}.") for name in names)


def _dump(value: Portable) -> bytes:
    import cloudpickle

    from ndrange.frontends.python.source import source_lines

    sources: list[tuple[CodeType, tuple[str, ...]]] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Portable):
                return _importable_name(value) or value.recipe()
            reduced = super().reducer_override(value)
            if isinstance(value, FunctionType) and reduced is not NotImplemented:
                sources.append((value.__code__, source_lines(value)))
            return reduced

    pickler = Pickler(file := io.BytesIO())
    pickler.dump(value)
    pickler.dump(sources)
    return file.getvalue()


@functools.lru_cache(maxsize=MAX_RESTORED)
def _restore(payload: bytes) -> Any:
    """A worker gets the same kernel with each task, and should compile it once."""
    from ndrange.frontends.python.source import supply_source

    unpickler = pickle.Unpickler(io.BytesIO(payload))
    value = unpickler.load()
    for code, lines in unpickler.load():
        supply_source(code, lines)
    return value
