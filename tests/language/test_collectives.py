"""Collectives, with partial sub-groups and with items that have returned."""

import numpy as np
import pytest
from language.harness import interpreted, on_device

import ndrange as nd
from ndrange.library import collectives


def reductions(values, running, out):
    i = nd.global_id(0)
    if not running[i]:
        return
    value = values[i]
    for level, scope in enumerate((nd.sub_group, nd.group)):
        sums = scope.sum(value), scope.inclusive_sum(value), scope.exclusive_sum(value)
        out[i, level] = *sums, scope.min(value), scope.max(value), scope.any(value > 90), scope.all(value > 5)


def expected_reductions(values, running, local_size, sub_group_size):
    out, ids = np.zeros((len(values), 2, 7)), np.arange(len(values))
    groups, sub_groups = ids // local_size, ids % local_size // sub_group_size
    for i in ids[running]:
        in_group = running & (groups == groups[i])
        for level, members in enumerate((in_group & (sub_groups == sub_groups[i]), in_group)):
            v, before = values[members], values[members & (ids < i)].sum(dtype=float)
            out[i, level] = v.sum(), before + values[i], before, v.min(), v.max(), any(v > 90), all(v > 5)
    return out


def inputs(count, dtype, sub_group_size, gaps):
    chance = np.random.default_rng(count)
    running = chance.random(count) < (0.7 if gaps else 1)
    running[:sub_group_size] = not gaps
    return chance.integers(0, 100, count).astype(dtype), running


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("local_size", "sub_group_size", "dtype"),
    [(1, 32, "f8"), (35, 1, "u1"), (11, 4, "i4"), (16, 8, "u8"), (67, 64, "f4")],
)
def test_reductions_and_scans(local_size, sub_group_size, dtype, gaps):
    values, running = inputs(local_size, dtype, sub_group_size, gaps)
    out = np.zeros((local_size, 2, 7))
    sizes = {"global_size": local_size, "local_size": local_size, "sub_group_size": sub_group_size}
    interpreted(reductions, values, running, out, **sizes)
    np.testing.assert_array_equal(out, expected_reductions(values, running, local_size, sub_group_size))


@pytest.mark.parametrize(("local_size", "gaps"), [(128, False), (77, True)])
def test_reductions_and_scans_on_devices(queue, local_size, gaps):
    values, running = inputs(3 * local_size, "f4", 32, gaps)
    out = np.zeros((len(values), 2, 7))
    on_device(queue, reductions, values, running, out, num_groups=3, local_size=local_size)
    np.testing.assert_array_equal(out, expected_reductions(values, running, local_size, 32))


def test_the_largest_group(queue):
    def kernel(out):
        out[nd.local_id(0)] = nd.group.inclusive_sum(np.int32(1))

    out = np.zeros(queue.device.properties.max_group_size, np.int32)
    on_device(queue, kernel, out, num_groups=1, local_size=len(out))
    np.testing.assert_array_equal(out, np.arange(len(out)) + 1)


def exchanges(out):
    sub, i = nd.sub_group, nd.local_id(1) * nd.local_size(0) + nd.local_id(0)
    out[i, :4] = sub.shuffle(i, 35), sub.shuffle_xor(i, 5), sub.shuffle_up(i, 3), sub.shuffle_down(i, 30)
    out[i, 4:8] = sub.shuffle(i, 5, 4), sub.shuffle_xor(i, 4, 4), sub.shuffle_up(i, 1, 4), sub.shuffle_down(i, 2, 4)
    pair = sub.shuffle((i * 1j, i > 40), 31)
    out[i, 8:13] = sub.id(), sub.lane(), sub.ballot(i % 8 == 0), pair[0].imag + pair[1], nd.group.broadcast(i, (1, 2))
    if sub.lane() < 4:
        out[i, 13] = sub.sum(i, mask=0xF)


def expected_exchanges():
    i = np.arange(64)
    lane, base = i % 32, i // 32 * 32
    whole = base + 3, i ^ 5, np.where(lane < 3, i, i - 3), np.where(lane < 2, i + 30, i)
    segmented = i // 4 * 4 + 1, i & ~4, np.where(i % 4 < 1, i, i - 1), np.where(i % 4 < 2, i + 2, i)
    others = i // 32, lane, 0x01010101, base + 31 + i // 32, 33, (4 * base + 6) * (lane < 4)
    return np.stack(np.broadcast_arrays(*whole, *segmented, *others), axis=1)


def test_shuffles_follow_cuda():
    out = np.zeros((64, 14), np.int64)
    interpreted(exchanges, out, global_size=(16, 4), local_size=(16, 4))
    np.testing.assert_array_equal(out, expected_exchanges())


def test_shuffles_on_devices(queue):
    out = np.zeros((64, 14), np.int64)
    on_device(queue, exchanges, out, num_groups=1, local_size=(16, 4))
    np.testing.assert_array_equal(out, expected_exchanges())


def test_a_scan_keeps_the_order_of_its_operands():
    def concatenate(a, b):
        return a[0] * b[1] + b[0], a[1] * b[1]

    def kernel(out):
        i = nd.local_id(0)
        if i != 5:
            out[i] = collectives.group_scan((np.int64(i), np.int64(10)), concatenate)[0]

    out = np.zeros(10, np.int64)
    interpreted(kernel, out, global_size=10, local_size=10, sub_group_size=4)
    assert out.tolist() == [0, 1, 12, 123, 1234, 0, 12346, 123467, 1234678, 12346789]


def rotate(a):
    if nd.local_id(0) == 0:
        return
    i = nd.global_id(0)
    for _ in range(3):
        value = a[(i + nd.local_size(0)) % len(a)]
        nd.grid_barrier()
        a[i] = value + 100
        nd.grid_barrier()


def rotated(groups):
    start = np.arange(5 * groups)
    return np.where(start % 5, np.roll(start, -15) + 300, start)


def test_grid_barrier():
    a = np.arange(20)
    interpreted(rotate, a, global_size=20, local_size=5)
    np.testing.assert_array_equal(a, rotated(4))


def test_grid_barrier_needs_no_reset_between_launches(queue):
    for groups in (2, 1, 2):
        a = np.arange(5 * groups)
        on_device(queue, rotate, a, num_groups=groups, local_size=5, cooperative=True)
        np.testing.assert_array_equal(a, rotated(groups))
