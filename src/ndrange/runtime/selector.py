"""`ONEAPI_DEVICE_SELECTOR`: terms of the form `[!]backend:device[,device...]`, joined by `;`."""

from __future__ import annotations

import os
from typing import NamedTuple

from ndrange.adapters.protocol import Properties

VARIABLE = "ONEAPI_DEVICE_SELECTOR"
KNOWN_BACKENDS = ("cpu", "cuda", "hip", "opencl", "level_zero", "offload")


class Term(NamedTuple):
    discards: bool
    backend: str
    device: str

    def matches(self, device: Properties) -> bool:
        return self.backend in ("*", device.backend) and self.device in ("*", device.kind, str(device.index))


class Selector:
    def __init__(self, text: str | None = None) -> None:
        text = os.environ.get(VARIABLE, "") if text is None else text
        terms = [term for part in text.lower().split(";") if part.strip() for term in _parse(part.strip())]
        self._discards = [term for term in terms if term.discards]
        self._accepts = [term for term in terms if not term.discards] or [Term(False, "*", "*")]

    def admits(self, backend: str) -> bool:
        """Whether any device of the back end could be selected, so that its driver is worth loading."""
        discarded = any(term.backend in ("*", backend) and term.device == "*" for term in self._discards)
        return not discarded and any(term.backend in ("*", backend) for term in self._accepts)

    def rank(self, device: Properties) -> int | None:
        """The place of the first term that accepts the device; None if it is not selected."""
        if any(term.matches(device) for term in self._discards):
            return None
        return next((place for place, term in enumerate(self._accepts) if term.matches(device)), None)


def _parse(text: str) -> list[Term]:
    backend, _, devices = text.removeprefix("!").partition(":")
    backend = "cpu" if backend == "native_cpu" else backend
    if backend not in ("*", *KNOWN_BACKENDS):
        raise ValueError(f"{VARIABLE}: unknown back end in {text!r}; choose from *, {', '.join(KNOWN_BACKENDS)}")
    terms = [Term(text.startswith("!"), backend, device.strip()) for device in devices.split(",")]
    if not all(term.device in ("*", "cpu", "gpu", "fpga") or term.device.isdecimal() for term in terms):
        raise ValueError(f"{VARIABLE}: in {text!r}, follow the colon with *, cpu, gpu, fpga or an index")
    return terms
