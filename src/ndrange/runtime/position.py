"""Points that work reaches, on a device or on the host."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING

from ndrange.adapters.protocol import Marker
from ndrange.runtime.resource import when_collected

if TYPE_CHECKING:
    from ndrange.runtime.channel import Channel


class Position:
    """Reached once it has been placed, and its marker, if it was given one, is done.

    One in a channel covers the work whose ticket is at most `ticket`.
    """

    __slots__ = ("__weakref__", "_gate", "is_placed", "marker", "ticket", "token")

    def __init__(self, token: weakref.ref[Channel] | None = None, ticket: int = 0, *, pending: bool = False) -> None:
        self.token, self.ticket = token, ticket
        self.marker: Marker | None = None
        self.is_placed = not pending
        if pending:
            # A bare lock, since Ctrl-C at the wrong moment leaves a `threading.Event` locked for ever.
            self._gate = threading.Lock()
            self._gate.acquire()
            _pending.add(self)

    def place(self, marker: Marker | None = None) -> None:
        if marker is not None:
            self.marker = marker
            when_collected(self, marker.close)
        if not self.is_placed:
            self.is_placed = True
            self._gate.release()

    def is_done(self) -> bool:
        return self.is_placed and (self.marker is None or self.marker.is_done())

    def synchronize(self) -> None:
        if not self.is_placed:
            try:
                with self._gate:
                    pass
            except KeyboardInterrupt:
                if channel := self.token and self.token():
                    channel.interrupt()
                raise
        if self.marker is not None:
            self.marker.synchronize()

    def seconds_since(self, earlier: Position) -> float:
        """Requires that both are timed and done."""
        assert self.marker is not None and earlier.marker is not None
        return self.marker.seconds_since(earlier.marker)


PASSED = Position()

_pending: weakref.WeakSet[Position] = weakref.WeakSet()


def pass_user_positions() -> None:
    """For the program's end, when nobody is left to place them."""
    for position in list(_pending):
        if position.token is None:
            position.place()


def pass_channel_positions() -> None:
    """For a forked child, where the threads that would have placed them are gone."""
    for position in list(_pending):
        if position.token is not None:
            position.place()
