"""A launch's sizes: read from its keywords, completed, and held to the limits of the kernel and the device."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from ndrange.compiler.artifacts import SMALL_ID_LIMIT, Size
from ndrange.ir import Signature
from ndrange.runtime.device import Device
from ndrange.runtime.options import read_count, read_flag

PREFERRED_GROUP_SIZE = 256
PREFERRED_ROW = 32
MAX_ITEMS = 2**62


class Geometry(NamedTuple):
    """`local_size` divides `global_size`. It is `picked` if it follows from the global size alone."""

    rank: int
    global_size: Size
    local_size: Size
    offset: Size
    picked: bool
    local_memory: int
    cooperative: bool

    @property
    def small_ids(self) -> bool:
        return all(self.global_size[axis] + self.offset[axis] <= SMALL_ID_LIMIT for axis in range(3))


def read_geometry(keywords: Mapping[str, Any], signature: Signature, device: Device) -> Geometry:
    names = ("global_size", "num_groups", "local_size", "global_offset")
    sizes, groups, local, offset = given = [read_size(keywords.get(name), name) for name in names]
    if bool(sizes) == bool(groups):
        raise TypeError("give `global_size` or `num_groups`" + (", not both" if sizes else ""))
    rank = max(map(len, given))
    if groups:
        local_size = group_shape(local, signature, device, rank)
        global_size = pad(tuple(map(operator.mul, pad(groups), local_size)))
    elif local or signature.required_local_size:
        global_size, local_size = pad(sizes), group_shape(local, signature, device, rank)
    else:
        global_size = pad(sizes)
        local_size = pick_local_size(global_size, _preferred_size(signature, device), device.properties.max_local_size)
    if any(map(operator.mod, global_size, local_size)):
        raise ValueError(f"`local_size` {local or local_size} does not divide `global_size` {sizes}")
    if max((math.prod(global_size), *global_size)) >= MAX_ITEMS:
        raise ValueError(f"a launch's number of items must be below 2**62, and its size is {global_size[:rank]}")
    picked = not (groups or local or signature.required_local_size)
    local_memory = read_count(keywords.get("local_memory", 0), "local_memory")
    cooperative = read_flag(keywords.get("cooperative"), "cooperative")
    return Geometry(rank, global_size, local_size, pad(offset, 0), picked, local_memory, cooperative)


def read_size(value: Any, name: str) -> tuple[int, ...]:
    """Empty for None."""
    if value is None:
        return ()
    if not isinstance(value, tuple | list):
        return (read_count(value, name),)
    if not 1 <= len(value) <= 3:
        raise ValueError(f"`{name}` takes one to three numbers, not {len(value)}")
    return tuple(read_count(number, name) for number in value)


def pad(numbers: tuple[int, ...], filler: int = 1) -> Size:
    x, y, z, *_ = (*numbers, filler, filler, filler)
    return x, y, z


def max_group_size(signature: Signature, device: Device) -> int:
    required = signature.required_local_size and math.prod(signature.required_local_size)
    return min(filter(None, (device.properties.max_group_size, signature.max_local_size, required)))


def group_shape(given: tuple[int, ...], signature: Signature, device: Device, rank: int = 1) -> Size:
    """The local size that was `given`, checked; else the required one; else a usual one."""
    required, limits = signature.required_local_size, device.properties.max_local_size
    if not given and not required:
        return pick_local_size(pad((PREFERRED_GROUP_SIZE,) * rank), _preferred_size(signature, device), limits)
    size = pad(given or required or ())
    if required and size != required:
        raise ValueError(f"the kernel requires `local_size` {required}, not {given}")
    if 0 in size:
        raise ValueError(f"`local_size` must be positive, not {given}")
    if math.prod(size) > (largest := max_group_size(signature, device)):
        raise ValueError(f"`local_size` {given or size} is too large: on {device} this kernel's groups hold {largest}")
    if any(map(operator.gt, size, limits)):
        raise ValueError(f"`local_size` {given or size} is too large: {device} allows up to {limits}")
    return size


def _preferred_size(signature: Signature, device: Device) -> int:
    return min(PREFERRED_GROUP_SIZE, max_group_size(signature, device))


@functools.lru_cache(maxsize=256)
def pick_local_size(global_size: Size, items: int, limits: Size) -> Size:
    """Divisors of `global_size` whose product is close to `items`, with rows of whole sub-groups if there are any."""
    row = _divisor(global_size[0], min(items, PREFERRED_ROW))
    y = _divisor(global_size[1], min(items // row, limits[1]))
    z = _divisor(global_size[2], min(items // row // y, limits[2]))
    return _divisor(global_size[0], min(items // y // z, limits[0])), y, z


def _divisor(number: int, limit: int) -> int:
    candidates = itertools.chain(range(limit - limit % PREFERRED_ROW, 0, -PREFERRED_ROW), range(limit, 0, -1))
    return next(candidate for candidate in candidates if number % candidate == 0)
