"""The leak check: what is still open when its context ends, and where it was made."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable
from typing import NamedTuple

from ndrange.runtime.context import Context
from ndrange.runtime.layers import Layer
from ndrange.runtime.layers.sites import call_site
from ndrange.runtime.pool import Block
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import Resource


class Leak(NamedTuple):
    what: str
    file: str
    line: int


class LeakCheck(Layer):
    """Warns, when a context is closed or the program ends, of its arrays, queues and graphs that are still in use."""

    def __init__(self) -> None:
        self._blocks: dict[Block, Leak] = {}
        self._resources: weakref.WeakKeyDictionary[Resource, Leak] = weakref.WeakKeyDictionary()

    def live(self, context: Context | None = None) -> list[Leak]:
        """What has been neither closed nor collected; by default in any context that has this layer."""
        leaks = [leak for block, leak in list(self._blocks.items()) if context is None or block.pool is context.pool]
        for resource, leak in list(self._resources.items()):
            owner: Context = resource.context  # type: ignore[attr-defined]
            if context in (None, owner) and not owner.owns_queue(resource):
                leaks.append(leak)
        return leaks

    def opened(self, resource: Resource) -> None:
        if not isinstance(resource, Context):
            self._resources[resource] = Leak(f"a {type(resource).__name__.lower()}", *call_site())

    def closed(self, resource: Resource) -> None:
        self._resources.pop(resource, None)
        if isinstance(resource, Context) and (leaks := self.live(resource)):
            lines = "".join(f"\n  {leak.what}, made at {leak.file}:{leak.line}" for leak in leaks)
            warnings.warn(f"still in use at the end of {resource}:{lines}", RuntimeWarning, stacklevel=3)

    def allocated(self, block: Block, queue: Queue) -> None:
        if block.purpose == "array":
            self._blocks[block] = Leak(f"{block.nbytes:,} bytes of {block.kind} memory", *call_site())

    def release(self, block: Block, proceed: Callable[[], None]) -> None:
        self._blocks.pop(block, None)
        proceed()
