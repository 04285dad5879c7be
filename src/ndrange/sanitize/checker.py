"""The sanitizers of one context: their shared knowledge of its memory and kernels, and the way of their findings."""

from __future__ import annotations

import dataclasses
import importlib
import itertools
import weakref

import numpy as np

from ndrange.compiler import cache
from ndrange.compiler.artifacts import Size
from ndrange.compiler.cached import Unit
from ndrange.ir import I32, Location
from ndrange.sanitize import SANITIZERS, report
from ndrange.sanitize.blocks import NULL, NULL_BYTES, WILD, Blocks, Row
from ndrange.sanitize.checked import (
    COMMON_ALIGNMENT,
    LARGEST_SMALL_REGION,
    PLACE_WORDS,
    TABLE,
    Bounds,
    Checked,
    Word,
)
from ndrange.sanitize.findings import Finding
from ndrange.sanitize.protocol import Block, Launch, Place, Queue, Record, Region, Sanitizer, Shadow

Variant = tuple[Bounds, tuple[tuple[str, object], ...]]


def check_kernel(unit: Unit, name: str, variant: Variant) -> Checked:
    def build() -> Checked:
        from ndrange.sanitize.instrument import instrument

        return instrument(unit.module, name, variant[0], dict(variant[1]))

    return cache.remember(build, "checked", unit.digest, name, variant)


@dataclasses.dataclass
class _Table:
    key: object
    rows: list[Row]
    columns: dict[Word, Shadow] = dataclasses.field(default_factory=dict)


class Checker:
    """Implements `protocol.Host`. Its caller makes one call at a time."""

    def __init__(self, chosen: frozenset[str]) -> None:
        self.chosen = chosen
        self.known = Blocks()
        self.pending = report.Tally()
        self._suppressions = report.read_suppressions()
        self._numbers = itertools.count(1)
        self._numbered: weakref.WeakKeyDictionary[Checked, int] = weakref.WeakKeyDictionary()
        self._tables: weakref.WeakKeyDictionary[Queue, _Table] = weakref.WeakKeyDictionary()
        self.sanitizers: dict[str, Sanitizer] = {
            name: importlib.import_module(f"ndrange.sanitize.{name}.host").SANITIZER(self)
            for name in SANITIZERS
            if name in chosen or name == "address"
        }

    def blocks(self) -> list[Block]:
        return [block for block in self.known if not block.ended]

    def kernel_number(self, checked: Checked) -> int:
        """A number that tells the kernel's faults from those of the context's other kernels."""
        if checked not in self._numbered:
            self._numbered[checked] = next(self._numbers)
        return self._numbered[checked]

    def place(self, record: Record, first: int = 0) -> Place:
        root, serial, offset, size = record.details[first : first + PLACE_WORDS]
        info = record.launch.checked.roots[root]
        if serial == NULL and info.kind == "global":
            info = info._replace(kind="none")
        return Place(info, self.known.by_serial.get(serial), offset, size)

    def report(self, finding: Finding, is_fatal: bool = False) -> None:
        """One that has ended a launch is always raised, since results are missing."""
        if not is_fatal and any(suppression.hides(finding) for suppression in self._suppressions):
            return
        for collector in report.collectors:
            collector.add(finding)
        if is_fatal or not report.collectors:
            self.pending.add(finding)

    def explain(self, record: Record, is_fatal: bool = False) -> None:
        if finding := self.sanitizers[record.site.sanitizer].explain(record):
            finding.count = record.count
            self.report(place_in_launch(finding, record.launch, record.work_item), is_fatal)

    def forget_words(self) -> None:
        self._tables.clear()

    def allocated(self, block: Block, queue: Queue) -> None:
        self.known.add(block)
        for sanitizer in self.sanitizers.values():
            sanitizer.allocated(block, queue)

    def freed(self, block: Block, location: Location | None) -> None:
        block.freed = block.freed or location
        self.known.end(block)
        for sanitizer in self.sanitizers.values():
            sanitizer.freed(block)
        block.state = {}

    def variant(self, launch: Launch, addresses: dict[int, int]) -> Variant:
        """`addresses` has the value of each pointer parameter to global memory."""
        largest = max((block.size for block in self.known), default=0) if launch.follows_pointers else 0
        interior, starts = False, 0
        for position, (_, start, size, _) in launch.arguments.items():
            largest, interior, starts = max(largest, size), interior or addresses[position] != start, starts | start
        bounds = Bounds(largest <= LARGEST_SMALL_REGION, interior, not starts % COMMON_ALIGNMENT)
        return bounds, tuple((name, sanitizer.variant(launch)) for name, sanitizer in self.sanitizers.items())

    def word(self, launch: Launch, word: Word) -> int:
        """One of a sanitizer's, or a column of the table."""
        if word.root is None:
            return self.sanitizers[word.sanitizer].launch_word(launch, word.name)
        if word.root == TABLE:
            return self._column(launch, word)
        region = launch.regions[word.root]
        if launch.checked.roots[word.root].kind == "local":
            return self.sanitizers[word.sanitizer].region_word(launch, region, word.name)
        return self._region_word(launch, word, region.start, region)

    def _region_word(self, launch: Launch, word: Word, address: int, region: Region) -> int:
        if not word.sanitizer:
            return plain_word(word.name, address, region)
        is_live = region.block is not None and not (region.block.ended and not region.size)
        return self.sanitizers[word.sanitizer].region_word(launch, region, word.name) if is_live else 0

    def table(self, launch: Launch) -> _Table:
        borrowed = [r.block for r in launch.arguments.values() if r.block and r.block.is_borrowed]
        key = launch.time, self.known.time, [block.serial for block in borrowed], launch.variables
        table = self._tables.get(launch.queue)
        if table is None or table.key != key:
            rows = self.known.rows(launch.time, [*borrowed, *filter(None, [launch.variables])])
            rows += [Row(2**64 - 1, Region(None, 0, 0))] * ((1 << (len(rows) - 1).bit_length()) - len(rows))
            table = self._tables[launch.queue] = _Table(key, rows)
        return table

    def _column(self, launch: Launch, word: Word) -> int:
        """Each cell has 8 bytes, of which a narrower word is the low ones."""
        table, key = self.table(launch), word._replace(type=I32)
        if key not in table.columns:
            cells = np.array([self._region_word(launch, word, *row) % 2**64 for row in table.rows], np.uint64)
            table.columns[key] = column = launch.queue.allocate(cells.nbytes)
            launch.queue.write(column.address, cells.tobytes())
        launch.state.setdefault("columns", []).append(table.columns[key])
        return table.columns[key].address


def plain_word(name: str, address: int, region: Region) -> int:
    """One of the framework's own, for a pointer at `address`."""
    if name == "serial":
        return region.block.serial if region.block else NULL if address < NULL_BYTES else WILD
    return {"first": address, "start": region.start, "size": region.size, "lead": address - region.start}[name]


def place_in_launch(finding: Finding, launch: Launch, work_item: Size) -> Finding:
    axes = zip(work_item, launch.global_offset, launch.local_size, strict=True)
    finding.kernel, finding.work_item = launch.name, tuple(work_item)
    finding.group = tuple((item - offset) // size for item, offset, size in axes)
    return finding
