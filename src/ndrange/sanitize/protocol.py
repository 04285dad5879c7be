"""The host half of a sanitizer, and what it sees of the runtime. All calls to it are made one at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ndrange.compiler.artifacts import Size
from ndrange.ir import Location
from ndrange.sanitize.checked import Checked, RootInfo, Site
from ndrange.sanitize.findings import Finding


class Shadow(Protocol):
    """Device memory, given back with the last reference once the work that is queued by then has ended."""

    @property
    def address(self) -> int: ...


class Queue(Protocol):
    """One for each of the user's queues; it is hashable and weakly referable. Work goes in order with the user's."""

    @property
    def is_cpu(self) -> bool: ...

    @property
    def local_memory_bytes(self) -> int: ...

    @property
    def compute_units(self) -> int: ...

    @property
    def is_alone(self) -> bool:
        """Whether the context has no other open queue."""

    def allocate(self, nbytes: int) -> Shadow:
        """Undefined bytes, aligned to 128. Raises `OutOfMemoryError`, saying that shadow memory does not fit."""

    def fill(self, address: int, nbytes: int, byte: int = 0) -> None: ...

    def copy(self, target: int, source: int, nbytes: int) -> None: ...

    def write(self, address: int, data: bytes) -> None: ...

    def read(self, address: int, nbytes: int) -> Any:
        """Wait for the queue's work so far, and return a `uint8` array."""

    def is_idle(self) -> bool:
        """Whether `read` would have nothing to wait for."""

    def share(self) -> None:
        """Let the later work of all queues follow this one's so far, such as the clearing of a new shadow."""


@dataclass(eq=False)
class Block:
    """One life of some global memory: an allocation, a program's variables, or borrowed memory.

    NumPy's arrays are blocks for one launch. `state` holds what each sanitizer keeps, under its name.
    """

    serial: int
    address: int
    size: int
    allocated: Location | None = None
    is_fresh: bool = False  # it began with undefined contents
    host_sees: bool = False  # the host reads and writes it without our knowledge
    is_borrowed: bool = False  # for one command
    must_be_freed: bool = False
    parts: list[tuple[int, int]] = field(default_factory=list)  # the start and size of each variable in it
    freed: Location | None = None
    ended: int = 0  # the time of its end, by `Blocks.time`
    state: dict[str, Any] = field(default_factory=dict)


class Region(NamedTuple):
    """The bytes that a root covers in a launch. `block` is None for local memory, and for a pointer to nothing."""

    block: Block | None
    start: int
    size: int
    dtype: np.dtype[Any] | None = None  # of its elements, if that is known


class Span(NamedTuple):
    """`rows` runs of `size` bytes, `pitch` apart."""

    block: Block
    start: int
    size: int
    rows: int = 1
    pitch: int = 0
    dtype: np.dtype[Any] | None = None

    @property
    def extent(self) -> int:
        return (self.rows - 1) * self.pitch + self.size


@dataclass(eq=False)
class Launch:
    name: str
    queue: Queue
    location: Location | None
    global_size: Size
    global_offset: Size
    local_size: Size
    cooperative: bool
    local_memory: int  # dynamic bytes
    arguments: dict[int, Region]  # by position among the IR's parameters
    variables: Block | None
    follows_pointers: bool  # it may use any block
    time: int = 0  # of its submission, by `Blocks.time`
    checked: Checked = field(init=False)  # these two are set after `Sanitizer.variant`
    regions: dict[int, Region] = field(init=False)  # by root
    state: dict[str, Any] = field(default_factory=dict)  # kept until the launch's findings have been read

    def reserve_local(self, nbytes: int) -> int:
        """More local memory for each group, as the value for a word of type `ptr.local`."""
        start = -(-self.local_memory // 128) * 128
        self.local_memory = start + nbytes
        return start


class Place(NamedTuple):
    """Where a pointer was: `offset` bytes into a region of `size`."""

    root: RootInfo
    block: Block | None
    offset: int
    size: int

    @property
    def name(self) -> str:
        """For a sentence, such as "local array `tile`"."""
        kind = {"local": "local array", "private": "private variable", "constant": "constant"}.get(self.root.kind)
        if self.root.name:
            return f"{kind} `{self.root.name}`" if kind else f"`{self.root.name}`"
        return f"a {kind}" if kind else "an allocation"

    @property
    def made_at(self) -> Location | None:
        return self.root.location or (self.block.allocated if self.block else None)

    @property
    def origin(self) -> tuple[Location | None, str]:
        """For a finding's further locations."""
        return self.made_at, "declared here" if self.root.location else "allocated here"


class Record(NamedTuple):
    """What a site recorded. `count` covers all launches of the kernel on the queue since the last wait."""

    site: Site
    count: int  # type: ignore[assignment]
    work_item: Size
    details: Sequence[int]
    launch: Launch


class Host(Protocol):
    """The services of a checked context."""

    chosen: frozenset[str]

    def blocks(self) -> list[Block]:
        """Those that a pointer from memory may lead to now."""

    def place(self, record: Record, first: int = 0) -> Place:
        """For the `PLACE_WORDS` details from `first` on, which `Regions.place` gave."""

    def report(self, finding: Finding) -> None:
        """A finding of the host's own. It is raised by the call in progress or the next wait, unless suppressed."""

    def forget_words(self) -> None:
        """Say that `region_word` now gives other values. The table keeps them until then."""


class Sanitizer:
    """One per context. This does nothing; override what is of interest.

    A launch goes: `variant`, `before_launch`, the words, the kernel itself, `after_launch`, and at some later wait
    `explain` for each site that recorded something.
    """

    def __init__(self, host: Host) -> None:
        self.host = host

    def allocated(self, block: Block, queue: Queue) -> None:
        pass

    def freed(self, block: Block) -> None:
        """Work that uses the block may still be running. Shadows in `block.state` last until it has ended."""

    def releasing(self, queue: Queue, block: Block, location: Location | None) -> None:
        """The block is freed in the queue's order, so all other use of it must be ordered before this point."""

    def exported(self, block: Block) -> None:
        """`host_sees` has become true."""

    def copy(self, queue: Queue, target: Span | None, source: Span | None, location: Location | None) -> None:
        """Before a copy, which is within bounds. None stands for the host's own memory, and as `source` for a fill."""

    def variant(self, launch: Launch) -> Hashable:
        """What `instrument` may assume. Each value is compiled once, and its `repr` must say all about it."""
        return None

    def before_launch(self, launch: Launch) -> None:
        pass

    def launch_word(self, launch: Launch, name: str) -> int:
        """A word of type `ptr.global` must not point to memory that another word leads to, if either is written and
        the launch's arguments do not overlap. One of type `ptr.local` is from `Launch.reserve_local`.
        """
        raise NotImplementedError(name)

    def region_word(self, launch: Launch, region: Region, name: str) -> int:
        """As `launch_word`. It is not asked for a global pointer to nothing, whose words are zero."""
        raise NotImplementedError(name)

    def after_launch(self, launch: Launch) -> None:
        """The launch has been queued."""

    def explain(self, record: Record) -> Finding | None:
        """The framework adds the kernel, the work-item, the group and the count."""
        raise NotImplementedError(record.site.what)

    def finished(self, queue: Queue) -> None:
        """All of the queue's work has ended, and what it recorded has been explained."""

    def stopped(self, launches: Sequence[Launch]) -> None:
        """A fault has ended one of these launches early, and may have kept the later ones from running."""

    def event(self, queue: Queue) -> object:
        """Stand for the queue's work so far. It is asked after each command."""
        return None

    def wait(self, queue: Queue | None, event: Any) -> None:
        """The later work of `queue`, or for None all that the host does from now on, follows what `event` gave."""

    def close(self) -> None:
        """The context or the program ends."""
