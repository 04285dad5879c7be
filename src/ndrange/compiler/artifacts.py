"""What goes into the compiler besides the IR, and what comes out. Importing this loads neither passes nor LLVM."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ndrange.ir import Location
from ndrange.ir.premises import Premises

Size = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Target:
    """A kind of device. `cpu` takes LLVM's triple, processor and features; `cuda` takes a processor such as `sm_90`.

    `hip` takes one such as `gfx942`. For `spirv` and `opencl-c`, see `for_opencl`.
    """

    kind: Literal["cpu", "cuda", "hip", "spirv", "opencl-c"]
    processor: str
    triple: str = ""
    features: str = ""


@dataclass(frozen=True, slots=True)
class Facts:
    """What a launch knows, and a variant of a kernel may assume.

    `local_size` is None only for a kernel that does not observe groups (see `Traits`); any `global_size` then runs.
    """

    rank: int = 1
    local_size: Size | None = None
    sub_group_size: int = 32
    has_offset: bool = False
    small_ids: bool = True  # on every axis, offset plus global size is at most SMALL_ID_LIMIT
    disjoint: bool = False  # no memory that the kernel writes through a parameter is reachable through another
    aligned: bool = False  # every global pointer parameter is a multiple of 16
    row_width: int = 0  # a power of two that covers a short axis 0, where tiles are free. A hint, like the next
    many_items: bool = False  # at least MANY_ITEMS, on a GPU. A hint: the code is right for any number
    groups_per_unit: int = 0  # on a GPU, so many groups must fit in a compute unit's registers
    premises: tuple[int, ...] = ()  # the keys of those of `Traits.premises` that hold


WIDEST_SHORT_ROW = 16
MANY_ITEMS = 1 << 20  # enough to fill a large GPU with a quarter as many threads

# Leaves room for the lanes and items that pad a launch to whole vectors and groups.
SMALL_ID_LIMIT = 2**31 - 2**16


@dataclass(frozen=True, slots=True)
class Traits:
    """What holds for a kernel on every target and launch."""

    observes_groups: bool  # uses local ids or sizes, group ids, local memory, barriers or sub-groups
    cooperative: bool  # has a grid barrier
    written: frozenset[int]  # the pointer parameters that it may write through, by position among the IR's
    read: frozenset[int]
    rank: int = 1  # how many axes it asks about
    follows_pointers: bool = False  # may use global memory that none of its parameters points into
    premises: Premises = field(default_factory=Premises)


@dataclass(frozen=True, slots=True)
class Site:
    """A `check` or a `print`, as the host needs it to decode a report."""

    kind: str  # a check's kind, or `print`
    text: str  # a check's message, or the format
    location: Location | None
    dtypes: tuple[str, ...]  # of the recorded operands
    style: str = ""


@dataclass(frozen=True, slots=True)
class Note:
    """A remark for `ndrange compile --explain`."""

    location: Location | None
    message: str


@dataclass(frozen=True, slots=True)
class Call:
    """How a SPIR-V or OpenCL C kernel takes the launch's block: piece by piece, as its parameters."""

    arguments: tuple[tuple[int, int, bool], ...] = ()  # the offset, the size, and whether it is a pointer
    dynamic_local: bool = False  # a last parameter is the launch's dynamic local memory
    indirect: bool = False  # it may use global memory that none of its parameters points into
    flush_subnormals: bool = False  # the driver is to be told that it may
    has_lanes: bool = False  # it uses the device's own sub-groups
    spins: bool = False  # it may wait for another group, which must then be running
    # If not 0, a grid barrier ends the kernel, which sets the first word of its workspace to be launched again. Each
    # group keeps these many bytes there, and then its dynamic local memory. See `abi.WORKSPACE`.
    workspace: int = 0


@dataclass(frozen=True, slots=True)
class Compiled:
    """One variant of a kernel, ready to load.

    A launch is cut into tiles, `ceil(global_size / tile)` along each axis. On CUDA `code` is PTX, a tile is a block,
    and the entry takes the launch's block of bytes (see `ir.abi`) as its only parameter. On the CPU `code` is an object
    file whose entry is `void (void *block, int64 first, int64 end, void *scratch)`: it runs tiles `first` to `end - 1`,
    numbered with axis 0 fastest, and returns early once `control.stop` is set. `scratch` belongs to the calling thread,
    is aligned to 128 bytes, and holds `scratch_bytes` followed by the launch's dynamic local memory.
    """

    code: bytes
    entry: str
    tile: Size
    local_bytes: int
    private_bytes: int
    scratch_bytes: int = 0
    cost: float = 0.0  # a guess at the nanoseconds that one tile takes on the CPU
    unbounded: bool = False  # has a loop whose length is not known, so `cost` may be far too low
    sites: dict[int, Site] = field(default_factory=dict)  # by key; equal sites have equal keys in every kernel
    notes: tuple[Note, ...] = ()
    threads: Size | None = None  # of a GPU's block, where that is not the tile because a thread runs several items
    call: Call = Call()
    is_scalar: bool = False  # on the CPU, items run one at a time in loops that LLVM may vectorize
    recursive: bool = False  # on the CPU, it may need megabytes of stack
