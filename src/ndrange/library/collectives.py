"""Operations among the items of a sub-group, a group or a whole launch, built on `shuffle`, `ballot` and `barrier`.

All are right for any local size, for sub-groups of 1 to 64 lanes, and when some items have returned. A `mask` is a
`uint64` with a bit for each lane that makes the call. `combine` must be associative, and for a reduction commutative;
it takes two values of one dtype and returns that dtype. A value may also be a tuple of numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.ir.abi import CONTROL, MAX_GROUP_SIZE
from ndrange.language.primitives import dtype_of, field_pointer, op, pointer

Combine = Callable[[Any, Any], Any]

ALL_LANES = np.uint64(2**64 - 1)
_STEPS = (1, 2, 4, 8, 16, 32)
_ENDED, _GENERATION = 1 << 16, 1 << 31  # no device holds 2**15 groups at once


def linear_local_id() -> int:
    return (nd.local_id(2) * nd.local_size(1) + nd.local_id(1)) * nd.local_size(0) + nd.local_id(0)


def group_size() -> int:
    return nd.local_size(0) * nd.local_size(1) * nd.local_size(2)


def lane() -> int:
    return linear_local_id() & (nd.sub_group.size() - 1)


def sub_group_id() -> int:
    return int(op("udiv", linear_local_id(), nd.sub_group.size()))


def num_sub_groups() -> int:
    return int(op("udiv", group_size() + nd.sub_group.size() - 1, nd.sub_group.size()))


def add(a: Any, b: Any) -> Any:
    return dtype_of(a).type(a + b)


def minimum(a: Any, b: Any) -> Any:
    return dtype_of(a).type(np.minimum(a, b))


def maximum(a: Any, b: Any) -> Any:
    return dtype_of(a).type(np.maximum(a, b))


def read_lane(value: Any, source: Any, mask: Any = ALL_LANES) -> Any:
    """The value of lane `source`, modulo the sub-group's size."""
    if isinstance(value, tuple):
        return tuple(read_lane(item, source, mask) for item in value)
    return op("shuffle", mask, value, source)


def shuffle(value: Any, source: Any, width: Any, mask: Any) -> Any:
    return read_lane(value, (lane() & -width) | (source & (width - 1)), mask)


def shuffle_xor(value: Any, bits: Any, width: Any, mask: Any) -> Any:
    source, stays_inside = lane() ^ bits, op("ule", bits, _last(width))
    return read_lane(value, source if stays_inside | op("ule", source, lane() | _last(width)) else lane(), mask)


def shuffle_up(value: Any, delta: Any, width: Any, mask: Any) -> Any:
    return read_lane(value, lane() - _or_zero(delta, lane() & _last(width)), mask)


def shuffle_down(value: Any, delta: Any, width: Any, mask: Any) -> Any:
    return read_lane(value, lane() + _or_zero(delta, ~lane() & _last(width)), mask)


def sub_group_reduce(value: Any, combine: Combine, mask: Any = ALL_LANES) -> Any:
    present = _present(mask)
    if present != lanes_below(nd.sub_group.size()):
        return _scan_with_gaps(value, combine, present, mask)[1]
    for step in _STEPS:
        if step < nd.sub_group.size():
            value = combine(value, read_lane(value, lane() ^ step, mask))
    return value


def sub_group_scan(value: Any, combine: Combine, mask: Any = ALL_LANES) -> Any:
    """The combination of this lane's value with those of the lanes before it."""
    present = _present(mask)
    if present != lanes_below(nd.sub_group.size()):
        return _scan_with_gaps(value, combine, present, mask)[0]
    for step in _STEPS:
        if step < nd.sub_group.size():
            combined = combine(read_lane(value, lane() - step, mask), value)
            value = combined if lane() >= step else value
    return value


def sub_group_exclusive_scan(value: Any, combine: Combine, identity: Any, mask: Any = ALL_LANES) -> Any:
    return _from_previous(sub_group_scan(value, combine, mask), identity, mask)


def group_reduce(value: Any, combine: Combine) -> Any:
    total = sub_group_reduce(value, combine)
    return _across_sub_groups(total, _is_last_lane(), combine, num_sub_groups())[0]


def group_scan(value: Any, combine: Combine) -> Any:
    """The combination of this item's value with those of the items before it."""
    scanned = sub_group_scan(value, combine)
    before, found = _across_sub_groups(scanned, _is_last_lane(), combine, sub_group_id())
    return combine(before, scanned) if found else scanned


def group_exclusive_scan(value: Any, combine: Combine, identity: Any) -> Any:
    scanned = sub_group_scan(value, combine)
    previous = _from_previous(scanned, identity, ALL_LANES)
    before, found = _across_sub_groups(scanned, _is_last_lane(), combine, sub_group_id())
    return combine(before, previous) if found else previous


def group_broadcast(value: Any, source: Any) -> Any:
    """The value of the item whose linear local id is `source`."""
    cell = nd.local_array(1, dtype_of(value))
    if linear_local_id() == source:
        cell[0] = value
    nd.barrier()
    result = cell[0]
    nd.barrier()
    return result


def sub_group_sum(value: Any, mask: Any) -> Any:
    return sub_group_reduce(value, add, mask)


def sub_group_min(value: Any, mask: Any) -> Any:
    return sub_group_reduce(value, minimum, mask)


def sub_group_max(value: Any, mask: Any) -> Any:
    return sub_group_reduce(value, maximum, mask)


def sub_group_inclusive_sum(value: Any, mask: Any) -> Any:
    return sub_group_scan(value, add, mask)


def sub_group_exclusive_sum(value: Any, mask: Any) -> Any:
    return sub_group_exclusive_scan(value, add, dtype_of(value).type(0), mask)


def group_sum(value: Any) -> Any:
    return group_reduce(value, add)


def group_min(value: Any) -> Any:
    return group_reduce(value, minimum)


def group_max(value: Any) -> Any:
    return group_reduce(value, maximum)


def group_inclusive_sum(value: Any) -> Any:
    return group_scan(value, add)


def group_exclusive_sum(value: Any) -> Any:
    return group_exclusive_scan(value, add, dtype_of(value).type(0))


def grid_barrier() -> None:
    """Wait for all groups. Those that have ended count as arrived; see `leave_grid`."""
    delegate, me = nd.local_array(1, np.int32), linear_local_id()
    nd.atomic.store(delegate, 0, me, scope="group")
    nd.barrier()
    if delegate[0] == me:
        before, (state, stop) = _count_group(1), _grid_words()
        while (nd.atomic.load(state, 0, order="acquire") ^ before) < _GENERATION and not nd.atomic.load(stop, 0):
            op("pause")
    nd.barrier()


def join_grid() -> Any:
    """Starts each kernel that has a grid barrier. Returns the count of the group's items that have returned."""
    returned = nd.local_array(1, np.int32)
    nd.atomic.store(returned, 0, 0, scope="group")
    nd.barrier()
    return returned


def leave_grid(returned: Any) -> None:
    """Comes before each of its returns. The last item of a group takes the group out of all later barriers."""
    if nd.atomic.add(returned, 0, 1, scope="group", order="acq_rel") == group_size() - 1:
        _count_group(_ENDED)


def _grid_words() -> tuple[Any, Any]:
    control = pointer(op("context", field="control"), CONTROL)[0]
    return field_pointer(control, "grid_arrivals"), field_pointer(control, "stop")


def _count_group(step: int) -> Any:
    """Count a group as waiting or ended, and return the state before that.

    The state has the groups that wait, above them those that have ended, and at the top a bit that each barrier flips.
    The group that completes the count releases the others or, if none waits, clears the state for the next launch.
    """
    state = _grid_words()[0]
    before = nd.atomic.add(state, 0, step, order="acq_rel")
    waiting, ended = (before + step) % _ENDED, (before + step) % _GENERATION // _ENDED
    if waiting + ended == nd.num_groups(0) * nd.num_groups(1) * nd.num_groups(2):
        nd.atomic.add(state, 0, _GENERATION - waiting if waiting else -(ended * _ENDED), order="acq_rel")
    return before


def _last(width: Any) -> Any:
    """The last lane of the first segment."""
    return min(width, nd.sub_group.size()) - 1


def _or_zero(delta: Any, room: Any) -> Any:
    """`delta` if there is room for it. Unlike a choice, arithmetic leaves the vectorizer a fixed permutation."""
    step = int(op("umin", int(delta), 64))
    return step & (step - room - 1) >> 7


def _present(mask: Any) -> Any:
    return op("ballot", mask, True, dtype=np.uint64)


def lanes_below(count: Any) -> Any:
    return (np.uint64(1) << int(count)) - 1


def _is_last_lane() -> Any:
    return _present(ALL_LANES) >> lane() == 1


def _from_previous(value: Any, default: Any, mask: Any) -> Any:
    """The value of the nearest lower lane that is present."""
    lower = _present(mask) & lanes_below(lane())
    previous = read_lane(value, 63 - int(op("clz", lower)) if lower else lane(), mask)
    return previous if lower else default


def _scan_with_gaps(value: Any, combine: Combine, present: Any, mask: Any) -> tuple[Any, Any]:
    """The inclusive scan and the total. Blocks of lanes merge in pairs, and any lane of a block knows its total."""
    prefix = total = value
    step = 1
    while step < nd.sub_group.size():
        others = present & (lanes_below(step) << ((lane() ^ step) & -step))
        other = read_lane(total, int(op("ctz", others)) if others else lane(), mask)
        if others and lane() & step:
            prefix, total = combine(other, prefix), combine(other, total)
        elif others:
            total = combine(total, other)
        step *= 2
    return prefix, total


def _per_sub_group(dtype: Any, packed: int = 1) -> Any:
    """Local memory for one element per `packed` sub-groups. Only the array that suits the launch is kept."""
    for count in (32, 256):
        if num_sub_groups() <= count:
            return pointer(nd.local_array(count // packed, dtype), dtype)
    return pointer(nd.local_array(MAX_GROUP_SIZE // packed, dtype), dtype)


def _across_sub_groups(total: Any, speaks: Any, combine: Combine, count: Any) -> tuple[Any, Any]:
    """Combine the totals of the first `count` sub-groups, and tell whether any of them is still running.

    One lane of each sub-group `speaks` for it. One whose items have all returned writes nothing, so those that
    remain mark themselves in `running`.
    """
    parts = total if isinstance(total, tuple) else (total,)
    totals = tuple(_per_sub_group(dtype_of(part)) for part in parts)
    running, me = _per_sub_group(np.uint32, 32), sub_group_id()
    if speaks:
        for word in range((num_sub_groups() + 31) >> 5):
            nd.atomic.store(running, word, 0, scope="group")
    nd.barrier()
    if speaks:
        nd.atomic.or_(running, me >> 5, 1 << (me & 31), scope="group")
        for column, part in zip(totals, parts, strict=True):
            column[me] = part
    nd.barrier()

    def total_of(index: Any) -> Any:
        loaded = tuple(column[index] for column in totals)
        return loaded if isinstance(total, tuple) else loaded[0]

    if num_sub_groups() <= 32 and running[0] == lanes_below(num_sub_groups()):
        result, found = total_of(0), count > 0
        for index in range(1, num_sub_groups()):
            combined = combine(result, total_of(index))
            result = combined if index < count else result
    else:
        result, found, index = total, False, 0
        while index < count:
            if running[index >> 5] >> (index & 31) & 1:
                result, found = (combine(result, total_of(index)) if found else total_of(index)), True
            index += 1
    nd.barrier()
    return result, found
