"""The log: objects at the level INFO, and memory, work and waits at DEBUG, on the logger `ndrange`."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence

from ndrange.runtime.channel import Channel
from ndrange.runtime.commands import Command
from ndrange.runtime.event import Event
from ndrange.runtime.layers import Layer
from ndrange.runtime.layers.sites import call_site
from ndrange.runtime.pool import Block
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import Resource

logger = logging.getLogger("ndrange")


class Log(Layer):
    """Tells the logger `ndrange` of all that happens in a context."""

    def opened(self, resource: Resource) -> None:
        logger.info("opened %s at %s", repr(resource), call_site())

    def closed(self, resource: Resource) -> None:
        logger.info("closed %s", repr(resource))

    def allocated(self, block: Block, queue: Queue) -> None:
        message = "allocated %#x, %d bytes of %s memory on %s, at %s"
        logger.debug(message, block.address, block.nbytes, block.kind, block.device, call_site())

    def release(self, block: Block, proceed: Callable[[], None]) -> None:
        logger.debug("freed %#x", block.address)
        proceed()

    def submit(
        self,
        queue: Queue,
        command: Command,
        wait_for: Sequence[Event],
        proceed: Callable[[Command, Sequence[Event]], Event],
    ) -> Event:
        if logger.isEnabledFor(logging.DEBUG):
            handle = queue.open_channel().stream.handle
            logger.debug("%s on queue %#x of %s, at %s", command.describe(), handle, queue.device, call_site())
        return proceed(command, wait_for)

    def waited(self, channel: Channel, event: Event | None) -> None:
        logger.debug("waited for %squeue %#x", "an event of " if event else "", channel.stream.handle)


def from_environment() -> Log:
    """`NDRANGE_LOG` sets the level, and sends the log to standard error unless it has somewhere to go."""
    if level := os.environ.get("NDRANGE_LOG", "").upper():
        if level not in ("DEBUG", "INFO"):
            raise ValueError(f"NDRANGE_LOG must be `debug` or `info`, not {os.environ['NDRANGE_LOG']!r}")
        logger.setLevel(level)
        if not logger.hasHandlers():
            logger.addHandler(handler := logging.StreamHandler())
            handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    return Log()
