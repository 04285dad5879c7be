"""How a kernel's source-level arguments map to its IR parameters, and what it requires of a launch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, slots=True)
class Argument:
    """One argument of a C or SPIR-V kernel.

    A `pointer` is one IR parameter; `dtype` is what it points to, or None when that is not known.
    A `local` is one `ptr.local` parameter.
    A `value` is a scalar, vector or struct laid out as `dtype`; its IR parameters are read at `offsets` within it.
    A vector's `dtype` is a subarray as long as its storage, and `lanes` is its declared length.
    """

    name: str
    kind: Literal["pointer", "local", "value"]
    type_name: str
    dtype: np.dtype[Any] | None = None
    offsets: tuple[int, ...] = ()
    lanes: int = 1
    align: int = 1  # of a pointer's target, as declared; a struct's `dtype` does not tell that of its vectors
    signless: bool = False  # the integers in `dtype` may as well be unsigned; SPIR-V's types do not say


@dataclass(frozen=True, slots=True)
class Signature:
    """`arguments` is empty for a Python kernel, whose parameters follow from the arguments it was specialised on."""

    arguments: tuple[Argument, ...] = ()
    required_local_size: tuple[int, int, int] | None = None
    max_local_size: int | None = None
    sub_group_size: int | None = None
    flush_subnormals: bool = False  # the device may treat subnormal operands and results as zero
    symbol: str = ""  # what C++ links the kernel as, if that is not its name
