"""Knows which blocks are defined, keeps the shadows of the others, and checks what the host reads."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ndrange.ir import Location
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.findings import Finding, counted, finding
from ndrange.sanitize.memory import VARIABLES, Notes, Origin, Undefined, poison
from ndrange.sanitize.memory.padding import undefined_data
from ndrange.sanitize.protocol import Block, Host, Launch, Queue, Record, Region, Sanitizer, Shadow, Span

_UNKNOWN_TAG = 255
_ALIGNMENT = 128  # a shadow is as aligned as its data, up to this
_SCAN_BYTES = 16 << 20
_MOST_SNAPSHOTS, _MOST_SNAPSHOT_BYTES = 256, 64 << 20


@dataclass(eq=False)
class _State:
    """A `defined` block's shadow, if it has one, is all zeros. An `untouched` one has none."""

    status: Literal["defined", "untouched", "mixed"]
    shadow: Shadow | None = None
    tags: set[int] = field(default_factory=set)  # that may be in the shadow
    uses: int = 0  # while it was mixed
    layout: tuple[int, np.dtype[Any]] | None = None  # where kernels saw its elements start, and their type
    is_scattered: bool = False  # see `Notes`
    stored_at: Location | None = None  # where a kernel last stored something undefined in it

    def clear(self) -> None:
        """The shadow is known to be all zeros."""
        self.status, self.tags, self.stored_at = "defined", set(), None


class _Read(NamedTuple):
    """Bytes that reach the host, with the state of their block at that time and where their tags are."""

    queue: Queue
    span: Span
    state: _State
    address: int
    location: Location | None


def _state(block: Block) -> _State:
    if "memory" not in block.state:
        block.state["memory"] = _State(
            "untouched" if block.is_fresh and not (block.host_sees or block.ended) else "defined"
        )
    state: _State = block.state["memory"]
    return state


def _rows(span: Span) -> Iterator[int]:
    return (span.start + row * span.pitch for row in range(span.rows))


class MemorySanitizer(Sanitizer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._tags: dict[Origin, int] = {}  # the least recently used first
        self._exposed: dict[Block, Queue] = {}  # those that the host sees, and that kernels may have spoiled
        # Blocks that were defined before these queues' launches, and still are unless one records an undefined store.
        self._suspects: dict[Block, set[Queue]] = {}
        self._unchecked: list[_Read] = []  # of copies that the host did not wait for

    def _tag(self, origin: Origin) -> int:
        tag = self._tags.pop(origin, None) or self._free_tag()
        if tag != _UNKNOWN_TAG:
            self._tags[origin] = tag
        return tag

    def _free_tag(self) -> int:
        if len(self._tags) + 1 < _UNKNOWN_TAG:
            return len(self._tags) + 1
        in_use = set[int]().union(*(_state(block).tags for block in self.host.blocks()))
        oldest = itertools.islice(self._tags.items(), _UNKNOWN_TAG // 2)
        unused = next((origin for origin, tag in oldest if tag not in in_use), None)
        return self._tags.pop(unused) if unused else _UNKNOWN_TAG

    def _shadow(self, block: Block, queue: Queue, address: int) -> int:
        """Where the shadow of an address is. It is made if need be."""
        state, phase = _state(block), block.address % _ALIGNMENT
        if state.shadow is None:
            tag = self._tag(Origin("global", "", block.allocated)) if state.status == "untouched" else 0
            state.shadow = queue.allocate(nbytes := -(-(phase + block.size) // 4) * 4)
            queue.fill(state.shadow.address, nbytes, tag)
            queue.share()
            if tag:
                state.status, state.tags = "mixed", {tag}
        return state.shadow.address + phase + address - block.address

    def _forget(self, block: Block) -> None:
        """All of it is defined."""
        if _state(block).shadow:
            self.host.forget_words()
        block.state["memory"] = _State("defined")
        self._suspects.pop(block, None)

    def allocated(self, block: Block, queue: Queue) -> None:
        if block.is_fresh and block.host_sees:
            poison.poison(block)

    def exported(self, block: Block) -> None:
        self._forget(block)

    def freed(self, block: Block) -> None:
        self._exposed.pop(block, None)
        self._suspects.pop(block, None)

    def stopped(self, launches: Sequence[Launch]) -> None:
        """What they left unwritten follows from a fault that has been reported."""
        for launch in launches:
            for block in self._reachable(launch):
                self._forget(block)
                block.state.pop("poison", None)
        self._exposed.clear()

    def copy(self, queue: Queue, target: Span | None, source: Span | None, location: Location | None) -> None:
        if source and (target is None or target.block.host_sees):
            self._check_read(queue, source, location, may_wait=target is None)
        elif target and source and _state(source.block).status != "defined":
            for to, at in zip(_rows(target), _rows(source), strict=True):
                queue.copy(self._shadow(target.block, queue, to), self._shadow(source.block, queue, at), source.size)
            self._suspects.pop(target.block, None)
            state, other = _state(target.block), _state(source.block)
            state.status, state.tags, state.stored_at = "mixed", state.tags | other.tags, other.stored_at
            state.is_scattered |= other.is_scattered
            if other.layout and not state.layout:
                state.layout = other.layout[0] + target.start - source.start, other.layout[1]
            return
        if target and _state(target.block).status != "defined":
            if target.size >= target.block.size:
                self._forget(target.block)
                return
            for to in _rows(target):
                queue.fill(self._shadow(target.block, queue, to), target.size)

    def _read(self, queue: Queue, span: Span, location: Location | None) -> _Read | None:
        if (state := _state(span.block)).status == "defined":
            return None
        return _Read(queue, span, state, self._shadow(span.block, queue, span.start), location)

    def _check_read(self, queue: Queue, span: Span, location: Location | None, may_wait: bool) -> None:
        """A copy that does not wait keeps its tags for later, since earlier work may be waiting for the host."""
        if (read := self._read(queue, span, location)) is None:
            return
        kept = sum(each.span.extent for each in self._unchecked)
        if may_wait or kept + span.extent > _MOST_SNAPSHOT_BYTES or len(self._unchecked) >= _MOST_SNAPSHOTS:
            self._report(read)
            return
        queue.copy((snapshot := queue.allocate(span.extent)).address, read.address, span.extent)
        self._unchecked.append(read._replace(state=replace(read.state, shadow=snapshot), address=snapshot.address))

    def _report(self, read: _Read) -> None:
        if found := self._inspect(read, "the host reads"):
            self.host.report(found)

    def _inspect(self, read: _Read, action: str) -> Finding | None:
        queue, span, state, address, location = read
        tags = queue.read(address, span.extent)
        if not tags.any():
            return None
        start, dtype = state.layout or (span.start, None if state.is_scattered else np.dtype(np.uint8))
        if span.dtype is not None and span.dtype.itemsize > 1 and (span.dtype.names or dtype is None):
            start, dtype = span.start, span.dtype
        undefined = undefined_data(tags, span.start - start, dtype)
        if span.rows > 1:
            undefined &= np.arange(span.extent) % span.pitch < span.size
        if not (count := int(np.count_nonzero(undefined))):
            return None
        first = int(undefined.argmax())
        amount = f"{count:,} of {counted(span.size * span.rows, 'byte')}"
        message = f"{action} undefined data: {amount}, from offset {span.start + first - span.block.address:,}"
        origin = self._origin(int(tags[first]))
        is_own = origin is not None and origin.kind == "global" and origin.location == span.block.allocated
        others = [(state.stored_at if state.stored_at != location else None, "stored here"), *_origin_note(origin)]
        others += [] if is_own else [(span.block.allocated, "allocated here")]
        return finding("uninitialized", message + _source_clause(origin), location, *others)

    def _origin(self, tags: int) -> Origin | None:
        tag = next((byte for byte in (tags % 2**64).to_bytes(8, "little") if byte), 0)
        return next((origin for origin, known in self._tags.items() if known == tag), None)

    def _reachable(self, launch: Launch) -> list[Block]:
        blocks = [region.block for region in launch.arguments.values()]
        blocks += [launch.variables, *(self.host.blocks() if launch.follows_pointers else ())]
        return [block for block in dict.fromkeys(blocks) if block is not None]

    def _review(self, block: Block, queue: Queue) -> bool:
        """Whether it may hold something undefined. Looking takes time, so that gets rarer as long as it does."""
        state = _state(block)
        if state.status == "mixed" and block not in self._suspects and queue.is_idle():
            state.uses += 1
            if state.uses.bit_count() == 1 and block not in self._exposed:
                start, offsets = self._shadow(block, queue, block.address), range(0, block.size, _SCAN_BYTES)
                if not any(queue.read(start + at, min(_SCAN_BYTES, block.size - at)).any() for at in offsets):
                    state.clear()
        return state.status != "defined" and block.size > 0

    def variant(self, launch: Launch) -> Undefined:
        reachable = self._reachable(launch)
        for block in {region.block for region in launch.arguments.values() if region.block}:
            poison.review(block)
        poisoned = set(filter(poison.is_poisoned, reachable))
        undefined = poisoned | {block for block in reachable if self._review(block, launch.queue)}
        blocks = {VARIABLES: launch.variables} | {at: region.block for at, region in launch.arguments.items()}
        firsts: dict[Block, int] = {}
        aliases = [(at, firsts.setdefault(block, at)) for at, block in blocks.items() if block is not None]
        return Undefined(
            tuple(at for at, block in blocks.items() if block in undefined),
            tuple((at, first) for at, first in aliases if at != first),
            launch.follows_pointers and bool(undefined),
            tuple(at for at, block in blocks.items() if block in poisoned) if poisoned else None,
        )

    def before_launch(self, launch: Launch) -> None:
        notes: Notes = launch.checked.notes["memory"]
        for region in launch.arguments.values():
            if region.block and region.dtype is not None and region.dtype.itemsize > 1:  # bytes may stand for anything
                _state(region.block).layout = region.start, region.dtype
        tags = {self._tag(origin) for origin in notes.origins}
        for block in self._blocks_of(launch, notes.tracked):
            self._shadow(block, launch.queue, block.address)
            tags |= _state(block).tags | {self._poison_tag(block)}
        for block in self._blocks_of(launch, notes.scattered):
            _state(block).is_scattered = True
        for block in self._blocks_of(launch, notes.spoiled):
            if _state(block).status == "defined" or block in self._suspects:
                self._suspects.setdefault(block, set()).add(launch.queue)
            _state(block).status = "mixed"
            _state(block).tags |= tags
            if block.host_sees:
                self._exposed[block] = launch.queue
        launch.state["memory"] = [_state(block).shadow for block in self._blocks_of(launch, notes.tracked)]

    def _blocks_of(self, launch: Launch, roots: frozenset[int]) -> list[Block]:
        if TABLE in roots:
            return self._reachable(launch)
        return [block for root in roots if (block := launch.regions[root].block)]

    def launch_word(self, launch: Launch, name: str) -> int:
        return self._tag(launch.checked.notes["memory"].origins[int(name.split()[1])])

    def region_word(self, launch: Launch, region: Region, name: str) -> int:
        if region.block is None:
            return launch.reserve_local(-(-region.size // 4) * 4)
        if name == "poison tag":
            return self._poison_tag(region.block)
        return self._shadow(region.block, launch.queue, region.start)

    def _poison_tag(self, block: Block) -> int:
        return self._tag(Origin("global", "", block.allocated)) if poison.is_poisoned(block) else 0

    def explain(self, record: Record) -> Finding | None:
        site = record.site
        if site.what != "store":
            origin, read = self._origin(record.details[0]), site.data
            read = None if read and site.location and read[:2] == site.location[:2] else read
            message = f"{site.what} depends on undefined data{_source_clause(origin)}"
            return finding("uninitialized", message, site.location, (read, "read here"), *_origin_note(origin))
        self._suspects = {
            block: queues for block, queues in self._suspects.items() if record.launch.queue not in queues
        }
        if (block := self.host.place(record).block) is None:
            return None
        _state(block).stored_at = site.location
        if block not in self._exposed:
            return None
        whole = self._read(record.launch.queue, Span(block, block.address, block.size), site.location)
        return whole and self._inspect(whole, "the host is left with")

    def wait(self, queue: Queue | None, event: Any) -> None:
        if queue is None:
            reads, self._unchecked = self._unchecked, []
            for read in reads:
                if read.queue.is_idle():
                    self._report(read)
                else:
                    self._unchecked.append(read)

    def close(self) -> None:
        self.wait(None, None)

    def finished(self, queue: Queue) -> None:
        """The host may now change what it sees, so that counts as defined again."""
        for block, queues in list(self._suspects.items()):
            queues.discard(queue)
            if not queues:
                del self._suspects[block]
                _state(block).clear()
        for block in [block for block, owner in self._exposed.items() if owner is queue]:
            del self._exposed[block]
            self._forget(block)


def _source_clause(origin: Origin | None) -> str:
    if origin is None:
        return ""
    if origin.kind == "global":
        return "; it comes from an allocation that was not written there"
    noun = "local memory" if origin.kind == "local" else "variable"
    return f"; it comes from the {noun} `{origin.name}`" if origin.name else f"; it comes from an unnamed {noun}"


def _origin_note(origin: Origin | None) -> list[tuple[Location | None, str]]:
    if origin is None:
        return []
    return [(origin.location, f"its origin, {'allocated' if origin.kind == 'global' else 'declared'} here")]


SANITIZER = MemorySanitizer
