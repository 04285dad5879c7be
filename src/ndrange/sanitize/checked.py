"""What instrumenting a kernel yields. Importing this loads no passes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ndrange.compiler.cached import Unit
from ndrange.ir import Location, Type, abi

# A launch's findings are an array of these, one per site, in the device's memory. The first item fills in the rest.
RECORD = np.dtype([("count", "u8"), ("work_item", "i8", 3), ("details", "i8", abi.FAULT_DETAILS)])

LARGEST_SMALL_REGION = 2**31 - 2**16  # leaves room to round up in 32 bits
COMMON_ALIGNMENT = 16
PLACE_WORDS = 4  # see `Regions.place`

RootKind = Literal["global", "local", "private", "constant", "none"]


class Site(NamedTuple):
    """A check in the source. `what` and `data` are the sanitizer's own, and must pickle."""

    sanitizer: str
    what: str
    location: Location | None
    data: Any = None


class RootInfo(NamedTuple):
    """Memory that pointers of a kernel start from. See `regions.Root`."""

    kind: RootKind
    name: str = ""
    location: Location | None = None
    parameter: int | None = None  # its position among the IR's parameters
    offset: int | None = None  # in the program's block of variables
    size: int | None = None  # None where only the launch knows
    is_internal: bool = False  # the library's, as for a collective


class Word(NamedTuple):
    """A hidden parameter, whose value `sanitizer` gives for each launch; the framework's own have "" there.

    `root` is None for a word of the whole launch, a position in `Checked.roots` for one of that region, and `TABLE`
    for a pointer to that word of every region that a pointer from memory may lead to.
    """

    sanitizer: str
    name: str
    root: int | None
    type: Type


TABLE = 0  # the root that stands for all that is looked up


class Bounds(NamedTuple):
    """What a launch knows of its regions, and a checked kernel may assume."""

    small: bool = False  # none has more than `LARGEST_SMALL_REGION` bytes
    interior: bool = True  # a pointer parameter may point elsewhere than to the start of its region
    aligned: bool = False  # each parameter's region starts at a multiple of `COMMON_ALIGNMENT`


@dataclass(frozen=True, eq=False)
class Checked:
    """The kernel in `unit` takes the original's parameters, then `words`."""

    unit: Unit
    words: tuple[Word, ...]
    roots: tuple[RootInfo, ...]
    sites: tuple[Site, ...]
    notes: dict[str, Any]  # by sanitizer, what its `instrument` returned
    is_recursive: bool
