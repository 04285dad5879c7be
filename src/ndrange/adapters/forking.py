"""No driver survives a fork: its threads are gone, and its state on the device is the parent's."""

from __future__ import annotations

import os

from ndrange.errors import DeviceError


class ParentOnly:
    """The base of what calls a driver. In a child, work is refused, and there is nothing to give back."""

    def __init__(self, backend: str) -> None:
        self._backend, self.forked = backend, False
        os.register_at_fork(after_in_child=lambda: setattr(self, "forked", True))

    def require_parent(self) -> None:
        if self.forked:
            raise DeviceError(f"{self._backend} cannot be used after a fork; start processes with `spawn`")
