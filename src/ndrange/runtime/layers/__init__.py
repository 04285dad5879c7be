"""Layers: code around everything that happens in a context, such as a sanitizer, the leak check, the log or the trace.

In a context with layers nothing takes a short cut: the native launcher is not used, and a graph is replayed command by
command. So every launch, copy, fill and host task passes through `Layer.submit`, and all memory through `allocated` and
`release`. Any thread may call a layer, and a finalizer may call `release` at any point.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ndrange.runtime.allocation import Allocation
    from ndrange.runtime.channel import Channel
    from ndrange.runtime.code import Binding
    from ndrange.runtime.commands import Command
    from ndrange.runtime.event import Event
    from ndrange.runtime.geometry import Geometry
    from ndrange.runtime.kernel import Kernel
    from ndrange.runtime.pool import Block
    from ndrange.runtime.queue import Queue
    from ndrange.runtime.resource import Resource
    from ndrange.sanitize.findings import Finding

SANITIZERS = frozenset({"address", "memory", "race"})


class Layer:
    """Does nothing; override what is of interest."""

    needs_times = False  # makes every queue of the context a profiling one

    def opened(self, resource: Resource) -> None:
        """The context itself, or a queue or graph of it, has been made."""

    def closed(self, resource: Resource) -> None:
        """It is being closed. A context that is still open is reported at the program's end."""

    def allocated(self, block: Block, queue: Queue) -> None:
        """A block begins a life, with undefined contents unless its `purpose` is `native`."""

    def freeing(self, allocation: Allocation) -> None:
        """`Array.free` has been called. If `allocation.memory` is None, it has been called before."""

    def release(self, block: Block, proceed: Callable[[], None]) -> None:
        """The block's life has ended. It is not reused until `proceed` is called, which may be put off."""
        proceed()

    def exported(self, allocation: Allocation) -> None:
        """Another library may from now on read and write the memory."""

    def misused(self, finding: Finding) -> None:
        """A program's call was refused for a bad pointer."""

    def prepare(self, kernel: Kernel, arguments: tuple[Any, ...], keywords: Mapping[str, Any], queue: Queue) -> Command:
        """The command for a call. Only a context's sole layer is asked, since others would not know its commands."""
        return kernel.prepare(arguments, keywords, queue)

    def bind(self, binding: Binding, geometry: Geometry, queue: Queue) -> Binding:
        """What to launch for these checked arguments. It is asked before the code is compiled, and once for a graph."""
        return binding

    def submit(
        self,
        queue: Queue,
        command: Command,
        wait_for: Sequence[Event],
        proceed: Callable[[Command, Sequence[Event]], Event],
    ) -> Event:
        """Pass work on. `proceed` may be given commands of the layer's own too, which only later layers see."""
        return proceed(command, wait_for)

    def waited(self, channel: Channel, event: Event | None) -> None:
        """This thread has seen an event end, or for None all the channel's work. The wait raises what this does."""


def read_sanitizers(text: str | None) -> frozenset[str]:
    """For None, those of the environment."""
    if text is None:
        return _parse_sanitizers(os.environ.get("NDRANGE_SANITIZE", ""), "NDRANGE_SANITIZE")
    if not isinstance(text, str):
        raise TypeError(f"`sanitize` takes a string such as 'all' or 'address,race', not a `{type(text).__name__}`")
    return _parse_sanitizers(text, "`sanitize`")


@functools.lru_cache(maxsize=32)
def _parse_sanitizers(text: str, origin: str) -> frozenset[str]:
    names = frozenset(filter(None, (name.strip() for name in text.lower().split(","))))
    if unknown := names - SANITIZERS - {"all"}:
        choices = ", ".join(sorted(SANITIZERS))
        raise ValueError(f"unknown sanitizer {min(unknown)!r} in {origin}; choose from all, {choices}")
    return SANITIZERS if "all" in names else names


def assemble_layers(given: Iterable[Layer], sanitizers: frozenset[str]) -> tuple[Layer, ...]:
    """A new context's layers. The sanitizers come last, so that the others see the user's work and not theirs."""
    layers = list(given)
    for layer in layers:
        if not isinstance(layer, Layer):
            raise TypeError(f"`layers` takes instances of `nd.Layer`, not a `{type(layer).__name__}`")
    if os.environ.get("NDRANGE_LEAKS", "").strip().lower() not in ("", "0", "false", "no", "off"):
        from ndrange.runtime.layers.leaks import LeakCheck

        layers.append(LeakCheck())
    if os.environ.get("NDRANGE_LOG") or _logger_is_set():
        from ndrange.runtime.layers.log import from_environment

        layers.append(from_environment())
    if path := os.environ.get("NDRANGE_TRACE"):
        from ndrange.runtime.layers.trace import shared_trace

        layers.append(shared_trace(path))
    if sanitizers:
        from ndrange.runtime.layers.sanitize import Sanitize

        layers.append(Sanitize(sanitizers))
    return tuple(layers)


def _logger_is_set() -> bool:
    """A level inherited from the root does not count, since the layer slows every launch."""
    logging = sys.modules.get("logging")
    return logging is not None and logging.NOTSET < logging.getLogger("ndrange").level <= logging.INFO
