"""The functions of work-groups and sub-groups, with those of the `cl_khr_subgroup_*` extensions.

An `operation` is the end of a built-in's name, such as `add`. A `form` is `reduce`, `scan_inclusive` or
`scan_exclusive`. A ballot is four `uint32`, of which the first two can be other than zero.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import dtype_of, op
from ndrange.library import collectives
from ndrange.library.collectives import ALL_LANES, lane, lanes_below, read_lane

Ballot = tuple[Any, Any, Any, Any]


def _multiply(a: Any, b: Any) -> Any:
    return dtype_of(a).type(a * b)


def _and(a: Any, b: Any) -> Any:
    return op("and", a, b)


def _or(a: Any, b: Any) -> Any:
    return op("or", a, b)


def _xor(a: Any, b: Any) -> Any:
    return op("xor", a, b)


_COMBINE = {
    "add": collectives.add,
    "mul": _multiply,
    "min": collectives.minimum,
    "max": collectives.maximum,
    "and": _and,
    "or": _or,
    "xor": _xor,
}


def _identity(value: Any, operation: str) -> Any:
    type = dtype_of(value)
    if operation in ("min", "max") and type.kind == "f":
        return type.type(math.inf if operation == "min" else -math.inf)
    if operation in ("min", "max"):
        return type.type(np.iinfo(type).max if operation == "min" else np.iinfo(type).min)
    return type.type(~type.type(0) if operation == "and" else operation == "mul")


def get_sub_group_size() -> Any:
    size = nd.sub_group.size()
    return np.uint32(min(size, collectives.group_size() - collectives.sub_group_id() * size))


def get_max_sub_group_size() -> Any:
    return np.uint32(nd.sub_group.size())


def get_num_sub_groups() -> Any:
    return np.uint32(collectives.num_sub_groups())


def get_enqueued_num_sub_groups() -> Any:
    return get_num_sub_groups()


def get_sub_group_id() -> Any:
    return np.uint32(collectives.sub_group_id())


def get_sub_group_local_id() -> Any:
    return np.uint32(lane())


def work_group_combine(value: Any, form: str, operation: str) -> Any:
    if form == "reduce":
        return collectives.group_reduce(value, _COMBINE[operation])
    if form == "scan_inclusive":
        return collectives.group_scan(value, _COMBINE[operation])
    return collectives.group_exclusive_scan(value, _COMBINE[operation], _identity(value, operation))


def work_group_all(predicate: Any) -> Any:
    return np.int32(nd.group.all(predicate != 0))


def work_group_any(predicate: Any) -> Any:
    return np.int32(nd.group.any(predicate != 0))


def work_group_broadcast(value: Any, x: Any, y: Any = 0, z: Any = 0) -> Any:
    return collectives.group_broadcast(value, (int(z) * nd.local_size(1) + int(y)) * nd.local_size(0) + int(x))


def sub_group_combine(value: Any, form: str, operation: str, mask: Any = ALL_LANES) -> Any:
    if operation.startswith("logical_"):
        return sub_group_combine(np.int32(value != 0), form, operation.removeprefix("logical_"), mask) & 1
    if form == "reduce":
        return collectives.sub_group_reduce(value, _COMBINE[operation], mask)
    if form == "scan_inclusive":
        return collectives.sub_group_scan(value, _COMBINE[operation], mask)
    return collectives.sub_group_exclusive_scan(value, _COMBINE[operation], _identity(value, operation), mask)


def sub_group_non_uniform_combine(value: Any, form: str, operation: str) -> Any:
    return sub_group_combine(value, form, operation, _active())


def sub_group_clustered_combine(value: Any, size: Any, form: str, operation: str) -> Any:
    return sub_group_combine(value, form, operation, _active() & (lanes_below(size) << (lane() & -int(size))))


def sub_group_all(predicate: Any) -> Any:
    return np.int32(nd.sub_group.all(predicate != 0))


def sub_group_any(predicate: Any) -> Any:
    return np.int32(nd.sub_group.any(predicate != 0))


def sub_group_broadcast(value: Any, source: Any) -> Any:
    return read_lane(value, source)


def sub_group_shuffle(value: Any, source: Any) -> Any:
    return read_lane(value, source, _active())


def sub_group_shuffle_xor(value: Any, bits: Any) -> Any:
    return sub_group_shuffle(value, lane() ^ int(bits))


def sub_group_shuffle_up(value: Any, delta: Any) -> Any:
    return sub_group_shuffle(value, lane() - int(delta))


def sub_group_shuffle_down(value: Any, delta: Any) -> Any:
    return sub_group_shuffle(value, lane() + int(delta))


def sub_group_rotate(value: Any, delta: Any) -> Any:
    return sub_group_shuffle_down(value, delta)


def sub_group_clustered_rotate(value: Any, delta: Any, size: Any) -> Any:
    return collectives.shuffle(value, lane() + int(delta), int(size), _active())


def sub_group_non_uniform_broadcast(value: Any, source: Any) -> Any:
    return sub_group_shuffle(value, source)


def sub_group_broadcast_first(value: Any) -> Any:
    mask = _active()
    return read_lane(value, op("ctz", mask), mask)


def sub_group_elect() -> Any:
    return np.int32(int(op("ctz", _active())) == lane())


def sub_group_non_uniform_any(predicate: Any) -> Any:
    return np.int32(op("ballot", _active(), predicate != 0) != 0)


def sub_group_non_uniform_all(predicate: Any) -> Any:
    return sub_group_non_uniform_any(predicate == 0) ^ 1


def sub_group_non_uniform_all_equal(value: Any) -> Any:
    return sub_group_non_uniform_all(value == sub_group_broadcast_first(value))


def sub_group_ballot(predicate: Any) -> Ballot:
    return _ballot(op("ballot", _active(), predicate != 0, dtype=np.uint64))


def sub_group_inverse_ballot(ballot: Ballot) -> Any:
    return sub_group_ballot_bit_extract(ballot, lane())


def sub_group_ballot_bit_extract(ballot: Ballot, index: Any) -> Any:
    return np.int32(_bits(ballot) >> int(index) & 1)


def sub_group_ballot_bit_count(ballot: Ballot) -> Any:
    return np.uint32(op("popcount", _bits(ballot)))


def sub_group_ballot_inclusive_scan(ballot: Ballot) -> Any:
    return np.uint32(op("popcount", _bits(ballot) & lanes_below(lane() + 1)))


def sub_group_ballot_exclusive_scan(ballot: Ballot) -> Any:
    return np.uint32(op("popcount", _bits(ballot) & lanes_below(lane())))


def sub_group_ballot_find_lsb(ballot: Ballot) -> Any:
    return np.uint32(op("ctz", _bits(ballot)))


def sub_group_ballot_find_msb(ballot: Ballot) -> Any:
    return np.uint32(63 - op("clz", _bits(ballot)))


def get_sub_group_eq_mask() -> Ballot:
    return _lanes_between(lane(), lane() + 1)


def get_sub_group_ge_mask() -> Ballot:
    return _lanes_between(lane(), get_sub_group_size())


def get_sub_group_gt_mask() -> Ballot:
    return _lanes_between(lane() + 1, get_sub_group_size())


def get_sub_group_le_mask() -> Ballot:
    return _lanes_between(0, lane() + 1)


def get_sub_group_lt_mask() -> Ballot:
    return _lanes_between(0, lane())


def _active() -> Any:
    return op("active_mask", dtype=np.uint64, rejoins=True)


def _lanes_between(first: Any, end: Any) -> Ballot:
    return _ballot(lanes_below(end) ^ lanes_below(first))


def _ballot(bits: Any) -> Ballot:
    return np.uint32(bits), np.uint32(bits >> 32), np.uint32(0), np.uint32(0)


def _bits(ballot: Ballot) -> Any:
    """Without the bits of lanes that this sub-group does not have."""
    return (np.uint64(ballot[1]) << 32 | np.uint64(ballot[0])) & lanes_below(get_sub_group_size())
