"""What the runtime asks of a device.

An adapter is trusting: the runtime has checked every argument and limit, and makes one call at a time on a stream,
except that `synchronize` may come from any thread. An adapter reports only what a caller cannot foresee. Each thing it
hands out has one owner, who closes it once, after the work that uses it has ended. Addresses are plain integers.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ndrange.compiler.artifacts import Compiled, Size, Target

MemoryKind = Literal["device", "host", "shared"]
ALLOCATION_ALIGNMENT = 128  # that of the widest vector type


@dataclass(frozen=True, slots=True)
class Properties:
    """What a device is and what it can hold."""

    backend: str
    index: int
    kind: Literal["cpu", "gpu"]
    model: str
    compute_units: int
    memory_bytes: int
    local_memory_bytes: int
    max_group_size: int
    max_local_size: Size
    max_groups: Size
    max_parameter_bytes: int
    sub_group_sizes: tuple[int, ...]
    shares_host_memory: bool  # kernels can use any memory of the process in place


# A launch as native code passes it to `Shortcut.submit`.
COMMAND = np.dtype(
    [
        ("function", "i8"),  # `Function.handle`
        ("block", "i8"),  # the address of the launch's block of bytes; see `ir.abi`
        ("tiles", "i8", 3),
        ("tile", "i8", 3),
        ("local_memory", "i8"),
        ("cooperative", "i8"),
    ]
)


class Shortcut(NamedTuple):
    """`Stream.launch` for native callers: `int64 submit(state, COMMAND *)`, called with the GIL held.

    It returns 0, or -1 with a Python exception set, or a status for `Stream.check`.
    """

    submit: int
    state: int


class Function(Protocol):
    """A loaded kernel."""

    handle: int
    max_group_size: int
    private_bytes: int

    def resident_groups(self, local_memory: int) -> int:
        """The most groups that can run at once, and so the limit of a cooperative launch."""

    def close(self) -> None: ...


class Marker(Protocol):
    """A position in a stream."""

    handle: int

    def is_done(self) -> bool: ...

    def synchronize(self) -> None: ...

    def seconds_since(self, earlier: Marker) -> float:
        """Requires that both are timed and done."""

    def close(self) -> None:
        """May come before the marker is reached."""


class Stream(Protocol):
    """Work that runs in order. Any call may return before its work is done; host memory must last until then."""

    handle: int
    immediate: bool  # all work, a shortcut's too, ends inside the call that submits it
    control: int  # a zeroed `abi.CONTROL` on the device
    report: int  # a zeroed `abi.REPORT`, at one address for host and device

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Between any kinds of memory, the process's own included. Requires `nbytes > 0` and no overlap."""

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        """Requires `count > 0`, and a pattern of 1, 2 or 4 bytes to whose size `target` is aligned."""

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        """Run a positive number of tiles. `block` is read before the call returns."""

    def shortcut(self) -> Shortcut | None:
        """A way to repeat, with any number of tiles, a launch that `launch` has made. None if there is none."""

    def check(self, status: int) -> None:
        """Raise the error for a status that the shortcut returned."""

    def mark(self, timed: bool = False) -> Marker: ...

    def wait_for(self, marker: Marker) -> None:
        """Hold later work until a marker of the same back end is reached."""

    def synchronize(self) -> None:
        """Wait for all work so far, without the GIL, and heed signals."""

    def close(self) -> None: ...


class Adapter(Protocol):
    """One device."""

    properties: Properties

    @property
    def target(self) -> Target: ...

    @property
    def handle(self) -> int: ...

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        """Requires `nbytes > 0`. The address is a multiple of `ALLOCATION_ALIGNMENT`."""

    def free(self, address: int, kind: MemoryKind) -> None: ...

    def load(self, compiled: Compiled) -> Function: ...

    def create_stream(self) -> Stream: ...

    def order_streams(self, first: int, then: int) -> None:
        """Hold later work of the native stream `then` until what `first` has now is done."""

    def owns(self, address: int) -> bool:
        """Whether memory that another library allocated belongs to this device."""
