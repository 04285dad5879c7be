"""What the runtime asks of a device.

An adapter is trusting: the runtime has checked every argument and limit, and makes one call at a time on a stream,
except that `synchronize` and `is_idle` may come from any thread. An adapter reports only what a caller cannot foresee.
Each thing it hands out has one owner, who closes it once, after the work that uses it has ended. Addresses are plain
integers.

A method with a body here is optional: a class that inherits from the protocol gets that body, and the runtime then does
the job by other means or refuses it. Host tasks, user events, callbacks, the pool and long fill patterns need nothing.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ndrange.compiler.artifacts import Compiled, Size, Target
from ndrange.errors import UnsupportedError

MemoryKind = Literal["device", "host", "shared"]
ALLOCATION_ALIGNMENT = 128  # that of the widest vector type


class RetargetError(UnsupportedError):
    """From `Adapter.load`: the driver cannot run this code, but can run the same kernel compiled for `target`."""

    def __init__(self, target: Target) -> None:
        super().__init__("the driver cannot run the kernel as it was compiled")
        self.target = target


class Advice(enum.Enum):
    """A hint about shared memory. It never changes a result, and does nothing on a device that lacks it."""

    DEFAULT = enum.auto()  # stands for every `CLEAR_`; no adapter sees it
    READ_MOSTLY = enum.auto()
    CLEAR_READ_MOSTLY = enum.auto()
    PREFERRED_LOCATION = enum.auto()
    PREFERRED_LOCATION_HOST = enum.auto()
    CLEAR_PREFERRED_LOCATION = enum.auto()
    ACCESSED_BY_DEVICE = enum.auto()
    CLEAR_ACCESSED_BY_DEVICE = enum.auto()
    ACCESSED_BY_HOST = enum.auto()
    CLEAR_ACCESSED_BY_HOST = enum.auto()
    NON_ATOMIC_MOSTLY = enum.auto()
    CLEAR_NON_ATOMIC_MOSTLY = enum.auto()
    NON_COHERENT = enum.auto()
    CLEAR_NON_COHERENT = enum.auto()
    BIAS_CACHED = enum.auto()
    BIAS_UNCACHED = enum.auto()


@dataclass(frozen=True, slots=True)
class Properties:
    """What a device is and what it can do."""

    backend: str
    index: int
    kind: Literal["cpu", "gpu", "fpga"]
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
    platform: str = ""  # the driver's name; devices of one back end that agree on it form a platform
    vendor: str = ""
    driver_version: str = ""
    memory_kinds: tuple[MemoryKind, ...] = ("device", "host", "shared")
    advice: frozenset[Advice] = frozenset()  # the hints that it honours
    cooperative: bool = False  # `Function.resident_groups` can be positive
    stored_pointers: bool = True  # a kernel may follow a pointer that it finds in memory
    concurrent_queues: bool = False  # a running kernel does not keep another queue's small work from starting
    native_graphs: bool = False  # `Stream.record` gives a recording
    partitionable: bool = False
    max_pitch: int = 0  # for `Stream.copy_rows`
    peer_memory: bool = True  # its kernels can use the host and shared memory of its platform's other devices
    untested: bool = False  # its adapter has never run on such hardware


class Rows(NamedTuple):
    """A 2-D copy repeats its bytes `count` times, at these distances."""

    count: int  # type: ignore[assignment]
    target_pitch: int
    source_pitch: int


# A launch as native code passes it to `Shortcut.submit`.
COMMAND = np.dtype(
    [
        ("function", "i8"),  # see `Adapter.command_word`
        ("block", "i8"),  # the address of the launch's block of bytes; see `ir.abi`
        ("block_bytes", "i8"),
        ("tiles", "i8", 3),
        ("tile", "i8", 3),
        ("threads", "i8", 3),  # that run a tile on a GPU
        ("local_memory", "i8"),
        ("cooperative", "i8"),
        ("blocking", "i8"),
    ]
)


class Shortcut(NamedTuple):
    """`Stream.launch` for native callers: `int64 submit(state, COMMAND *)`, called with the GIL held.

    It returns 0, or -1 with a Python exception set, or a status for `Stream.check`.
    """

    submit: int
    state: int
    can_block: bool = False  # it returns from a `blocking` command only when all of the stream's work has ended
    owner: object = None  # `state` lasts as long as this, or else as long as the stream


class Function(Protocol):
    """A loaded kernel."""

    handle: int
    max_group_size: int
    private_bytes: int

    def resident_groups(self, local_memory: int) -> int:
        """The most groups that can run at once, and so the limit of a cooperative launch."""

    def close(self) -> None: ...


class Marker(Protocol):
    """A position in a stream. Any thread may use it."""

    handle: int

    def is_done(self) -> bool: ...

    def synchronize(self) -> None: ...

    def seconds_since(self, earlier: Marker) -> float:
        """Requires that both are timed and done."""

    def close(self) -> None:
        """May come before the marker is reached."""


class Recording(Protocol):
    """Work that one stream can repeat."""

    handle: int

    def replay(self) -> None:
        """Counts as a call on the stream."""

    def close(self) -> None: ...


class Stream(Protocol):
    """Work that runs in order, and starts without any further call.

    Any call may return before its work is done; host memory must last until then.
    """

    handle: int
    control: int  # a zeroed `abi.CONTROL` on the device
    report: int  # a zeroed `abi.REPORT`, at one address for host and device

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Between any kinds of memory, the process's own included. Requires `nbytes > 0` and no overlap."""

    def copy_rows(self, target: int, source: int, nbytes: int, rows: Rows) -> None:
        """As `copy`. Requires pitches from `nbytes` to `Properties.max_pitch`."""
        raise UnsupportedError("the device has no 2-D copies")

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        """Requires `count > 0`, and a pattern of 1, 2 or 4 bytes to whose size `target` is aligned."""

    def prefetch(self, address: int, nbytes: int, to_host: bool) -> None:
        """Requires shared memory and `nbytes > 0`."""
        return

    def advise(self, address: int, nbytes: int, advice: Advice) -> None:
        """As `prefetch`, and requires one of `Properties.advice`."""
        return

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        """Run a positive number of tiles. `block` is read before the call returns."""

    def shortcut(self) -> Shortcut | None:
        """A way to repeat, with any number of tiles, a launch that `launch` has made."""
        return None

    def shortcut_beside(self, lender: int) -> Shortcut | None:
        """A shortcut whose launches follow the work of another library's stream, and precede its later work."""
        return None

    def check(self, status: int) -> None:
        """Raise the error for a status that the shortcut returned."""
        return

    def record(self, work: Callable[[Stream], None]) -> Recording | None:
        """Keep, and do not run, the copies, fills and launches that `work` gives to the stream that it is passed."""
        return None

    def fetch_report(self, nbytes: int) -> None:
        """For a stream whose `report` is only a copy: bring this much of it up to date, and clear the original.

        Each wait must fetch at least the first printed word. Requires that the stream is idle.
        """
        return

    def mark(self, timed: bool = False) -> Marker: ...

    def wait_for(self, marker: Marker) -> bool:
        """Hold later work until a marker of any back end is reached; or do nothing, and return False."""
        return False

    def is_idle(self) -> bool: ...

    def synchronize(self) -> None:
        """Wait for all work so far, without the GIL, and heed signals."""

    def stop(self) -> None:
        """If it can, end its kernels early from now on. Any thread may call this at any time."""
        return

    def resume(self) -> None:
        """Undo `stop` for later work."""
        return

    def close(self) -> None: ...


class Adapter(Protocol):
    """One device."""

    properties: Properties

    @property
    def target(self) -> Target: ...

    @property
    def handle(self) -> int: ...

    @property
    def context_handle(self) -> int:
        return self.handle

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        """Requires `nbytes > 0`. The address is a multiple of `ALLOCATION_ALIGNMENT`."""

    def free(self, address: int, kind: MemoryKind) -> None:
        """Also takes what a user allocated through the driver."""

    def reserve_stack(self, nbytes: int) -> None:
        """Give each item at least this much stack for recursion, on a device where that is a setting."""
        return

    def register(self, address: int, nbytes: int) -> None:
        """Make memory of the process count as `host` memory, until `unregister`."""
        if not self.properties.shares_host_memory:
            raise UnsupportedError("the device cannot use memory that it did not allocate")

    def unregister(self, address: int) -> None:
        return

    def free_bytes(self) -> int | None:
        """How much device memory is not in use, if the driver tells."""
        return None

    def load(self, compiled: Compiled) -> Function: ...

    def create_stream(self) -> Stream: ...

    def partition(self, first_unit: int, units: int) -> Adapter:
        """A device of some of this one's compute units, which shares its memory. Requires `partitionable`."""
        raise UnsupportedError("the device cannot be partitioned")

    def order_streams(self, first: int, then: int) -> None:
        """Hold later work of the native stream `then` until what `first` has now is done."""
        raise UnsupportedError("the device cannot follow another library's stream")

    def owns(self, address: int) -> bool:
        """Whether memory that another library allocated belongs to this device."""
        return False

    # These wrap what was made through the driver. `close` destroys it only if it is `owned`.

    def adopt_stream(self, handle: int, owned: bool) -> Stream:
        raise ValueError(f"{handle:#x} is not the handle of an open queue")

    def adopt_marker(self, handle: int, owned: bool) -> Marker:
        raise ValueError(f"{handle:#x} is not the handle of an open event")

    def adopt_recording(self, handle: int, stream: Stream, owned: bool) -> Recording:
        raise ValueError(f"{handle:#x} is not the handle of an open graph")

    def command_word(self, function: Function) -> int | None:
        """What stands for `function` in a `COMMAND`. None if it can take no shortcut."""
        return function.handle

    def module_of(self, function: Function) -> int:
        """The handle of the module that was loaded for `function`."""
        return function.handle

    def check_module(self, handle: int) -> None:
        """Refuse, unless the device can take modules that others loaded."""
        raise ValueError(f"{handle:#x} is not the handle of an open program")

    def find_function(self, module: int, name: str) -> int:
        raise ValueError(f"no kernel {name!r} in the module")

    def unload_module(self, module: int) -> None:
        """Give back one that passed `check_module`."""
        return

    def adopt_function(self, handle: int, tile: Size, spans: list[tuple[int, int]]) -> Function:
        """A kernel that others built, whose parameters have these offsets and sizes in the block. It is borrowed."""
        raise ValueError(f"{handle:#x} is not the handle of an open kernel")

    def release_context(self) -> None:
        """Give up a reference to `context_handle` that a user took."""
        return
