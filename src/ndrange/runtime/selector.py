"""`ONEAPI_DEVICE_SELECTOR`: terms of the form `[!]backend:root[.sub[.subsub]][,...]`, joined by `;`."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ndrange import adapters
from ndrange.adapters.protocol import Properties

VARIABLE = "ONEAPI_DEVICE_SELECTOR"
DEEPEST = 2  # levels of sub-devices


def is_backend(name: str) -> bool:
    return name in adapters.BACKENDS or name in adapters.plugins()


def is_index(text: str) -> bool:
    return re.fullmatch("[0-9]{1,9}", text) is not None


class Term(NamedTuple):
    discards: bool
    backend: str
    root: str
    path: tuple[str, ...] = ()

    def matches(self, root: Properties, path: tuple[int, ...]) -> bool:
        """A term that accepts names devices of its own depth. One that discards also names all that is below them."""
        fits = len(path) >= len(self.path) if self.discards else len(path) == len(self.path)
        parts = (part == "*" or int(part) == index for part, index in zip(self.path, path, strict=False))
        is_root = int(self.root) == root.index if is_index(self.root) else self.root in ("*", root.kind)
        return fits and self.backend in ("*", root.backend) and is_root and all(parts)


class Selector:
    def __init__(self, text: str | None = None) -> None:
        text = os.environ.get(VARIABLE, "") if text is None else text
        terms = [term for part in text.lower().split(";") if part.strip() for term in _parse(part.strip())]
        self._discards = [term for term in terms if term.discards]
        self._accepts = [term for term in terms if not term.discards] or [Term(False, "*", "*")]

    @property
    def named_backends(self) -> list[str]:
        return [term.backend for term in self._accepts if term.backend != "*"]

    def depth(self, backend: str) -> int:
        """How many levels of sub-devices may be selected."""
        return max((len(term.path) for term in self._accepts if term.backend in ("*", backend)), default=0)

    def admits(self, backend: str) -> bool:
        """Whether any device of the back end could be selected, so that its driver is worth loading."""
        discarded = any(term.backend in ("*", backend) and term[2:] == ("*", ()) for term in self._discards)
        return not discarded and any(term.backend in ("*", backend) for term in self._accepts)

    def rank(self, root: Properties, path: tuple[int, ...] = ()) -> int | None:
        """The place of the first term that accepts the device; None if it is not selected."""
        if any(term.matches(root, path) for term in self._discards):
            return None
        return next((place for place, term in enumerate(self._accepts) if term.matches(root, path)), None)


def _parse(text: str) -> list[Term]:
    backend, _, devices = (part.strip() for part in text.removeprefix("!").partition(":"))
    backend = "cpu" if backend == "native_cpu" else backend
    if backend != "*" and not is_backend(backend):
        raise ValueError(f"{VARIABLE}: unknown back end in {text!r}; choose from *, {', '.join(adapters.BACKENDS)}")
    terms = []
    for device in devices.split(","):
        root, *path = device.strip().split(".")
        if root not in ("*", "cpu", "gpu", "fpga") and not is_index(root):
            raise ValueError(f"{VARIABLE}: in {text!r}, follow the colon with *, cpu, gpu, fpga or an index")
        if len(path) > DEEPEST or not all(part == "*" or is_index(part) for part in path):
            raise ValueError(f"{VARIABLE}: in {text!r}, a device has up to two sub-levels, each * or an index")
        terms.append(Term(text.startswith("!"), backend, root, tuple(path)))
    return terms
