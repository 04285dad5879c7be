"""Races among plain accesses, and the barriers that order them. Most kernels have a faulty and a correct form."""

import contextlib
import itertools

import numpy as np
import pytest
from sanitize import race_support
from sanitize.race_support import both, expect

import ndrange as nd

racing = race_support.racing


@pytest.mark.parametrize(("size", "step"), [(64, 1), (64, 32), (128, 64), (1000, 999)])
def test_two_items_write_one_element(racing, size, step):
    @nd.kernel
    def kernel(out, a, b):
        i = nd.global_id(0)
        if i in (a, b):
            out[0] = 1  # race

    with expect(kernel, True) as found:
        kernel(np.zeros(4, np.int32), 0, step, global_size=size, queue=racing)
    assert {found[0].work_item[0], int(found[0].message.split("work-item (")[1].split(",")[0])} == {0, step}
    with expect(kernel, False):
        kernel(np.zeros(4, np.int32), step, step, global_size=size, queue=racing)


def test_storing_the_same_value_is_a_race(racing):
    @nd.kernel
    def kernel(flag):
        flag[0] = 1  # race

    with expect(kernel, True) as found:
        kernel(np.zeros(1, np.int32), global_size=8, queue=racing)
    assert "this write of `flag` at byte 0 races with a write by work-item" in found[0].message


@pytest.mark.parametrize("shift", [1, -1, 70, -70])
def test_a_read_and_a_write_in_either_order(racing, shift):
    @nd.kernel
    def kernel(values, out, reader, writer):
        i = nd.global_id(0)
        if i == reader:
            out[0] = values[3]  # race
        if i == writer:
            values[3] = 5  # race

    arrays = np.zeros(8), np.zeros(1)
    with expect(kernel, True):
        kernel(*arrays, 100, 100 + shift, global_size=256, queue=racing)
    with expect(kernel, False):
        kernel(*arrays, 100, 100, global_size=256, queue=racing)


@pytest.mark.parametrize("writer", [0, 1, 40, 127])
def test_one_of_many_readers_writes(racing, writer):
    @nd.kernel
    def kernel(cell, out, writer):
        i = nd.global_id(0)
        out[i] = cell[0]  # race
        nd.barrier()
        if i == writer:
            cell[0] = 1  # race

    arrays = np.zeros(1, np.int32), np.zeros(128, np.int32)
    with expect(kernel, True):
        kernel(*arrays, writer, global_size=128, local_size=64, queue=racing)
    with expect(kernel, False):
        kernel(*arrays, writer, global_size=128, local_size=128, queue=racing)


def test_the_line_of_the_other_reader_is_named(racing):
    @nd.kernel
    def kernel(cell, out):
        i = nd.global_id(0)
        if i == 0:
            out[0] = cell[0]
        nd.sub_group.shuffle(i, 0)
        if i == 1:
            out[1] = cell[0]  # race
        nd.sub_group.shuffle(i, 0)
        if i == 0:
            cell[0] = 1  # race

    with expect(kernel, True):
        kernel(np.zeros(1), np.zeros(2), global_size=32, local_size=32, queue=racing)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex128])
def test_neighbours_of_any_width(racing, dtype):
    @nd.kernel
    def kernel(values, shift):
        i = nd.global_id(0)
        value = values[(i + shift) % len(values)]  # race
        values[i] = value + value  # race

    with expect(kernel, False):
        kernel(np.ones(203, dtype), 0, global_size=203, queue=racing)
    with expect(kernel, True):
        kernel(np.ones(203, dtype), 1, global_size=203, queue=racing)


def test_fields_of_packed_records(racing):
    @nd.kernel
    def kernel(records):
        i = nd.global_id(0)
        if i % 2:
            records[i // 2].tag = 1
        else:
            records[i // 2].value = 2.0

    records = np.zeros(50, [("tag", "u1"), ("value", "f8")])
    with expect(kernel, False):
        kernel(records, global_size=100, queue=racing)
    assert records.tolist() == [(1, 2.0)] * 50


def test_overlapping_arguments(racing):
    @nd.kernel
    def kernel(source, target):
        i = nd.global_id(0)
        value = source[i]  # race
        target[i] = value + 1  # race

    values = nd.zeros(200, np.int32, queue=racing)
    for source, target, races in [
        (values[:100], values[100:], False),
        (values[:100], values[:100], False),
        (values[::2], values[1::2], False),
        (values[:100], values[1:101], True),
        (values[99:199], values[:100], True),
    ]:
        with expect(kernel, races):
            kernel(source, target, global_size=100).wait()


def test_a_byte_view_of_words(racing):
    @nd.kernel
    def kernel(words, octets, out):
        i = nd.global_id(0)
        words[i] = i  # race
        out[i] = octets[4 * i]  # race

    words, out = np.zeros(66, np.int32), np.zeros(64, np.uint8)
    for first, races in [(1, False), (3, False), (4, True), (7, True)]:
        with expect(kernel, races):
            kernel(words, words.view(np.uint8)[first:], out, global_size=64, queue=racing)


def test_an_array_chosen_at_run_time(racing):
    @nd.kernel
    def kernel(a, b, rounds, shift):
        i = nd.global_id(0)
        for _ in range(rounds):
            value = a[(i + shift) % 64]  # race
            b[i] = value + 1  # race
            a, b = b, a

    for rounds, shift, races in [(1, 1, False), (3, 0, False), (2, 1, True)]:
        with expect(kernel, races):
            kernel(np.zeros(64), np.zeros(64), rounds, shift, global_size=64, queue=racing)


def test_three_dimensions_and_an_offset(racing):
    @nd.kernel
    def kernel(out, last):
        x, y, z = nd.global_id(0) - 5, nd.global_id(1) - 6, nd.global_id(2) - 7
        if x == 2 and y == 4:
            out[min(z, last)] = 1  # race

    options = {"global_size": (3, 5, 7), "global_offset": (5, 6, 7), "queue": racing}
    with expect(kernel, False):
        kernel(np.zeros(7), 6, **options)
    with expect(kernel, True) as found:
        kernel(np.zeros(7), 5, **options)
    assert f"work-item (7, 10, {25 - found[0].work_item[2]})" in found[0].message


@both
@pytest.mark.parametrize("length", [128, 1 << 20])
def test_local_memory_is_reused_without_a_barrier(racing, faulty, length):
    """The shadow of the longer array is too large for local memory."""
    length = min(length, racing.device.properties.local_memory_bytes // 32)

    @nd.kernel
    def kernel(out, rounds, faulty: nd.Const):
        tile, t = nd.local_array(length, np.float32), nd.local_id(0)
        total = np.float32(0)
        for step in range(rounds):
            tile[t] = step  # race
            nd.barrier()
            total += tile[127 - t]  # race
            if not faulty:
                nd.barrier()
        out[nd.global_id(0)] = total

    out = np.zeros(128 * 40, np.float32)
    with expect(kernel, faulty):
        kernel(out, 3, faulty, num_groups=40, local_size=128, queue=racing)
    assert faulty or set(out) == {3}


@both
def test_a_tree_reduction(racing, faulty):
    @nd.kernel
    def kernel(out, last_barrier):
        part, t = nd.local_array(256, np.int32), nd.local_id(0)
        part[t] = 1
        nd.barrier()
        step = 128
        while step > 0:
            if t < step:
                part[t] += part[t + step]  # race
            if step >= last_barrier:
                nd.barrier()
            step //= 2
        if t == 0:
            out[nd.group_id(0)] = part[0]

    with expect(kernel, faulty):
        kernel(np.zeros(3, np.int32), 4 if faulty else 2, num_groups=3, local_size=256, queue=racing)


def test_items_that_have_returned_count_as_arrived(racing):
    @nd.kernel
    def kernel(out):
        tile, t = nd.local_array(64, np.int32), nd.local_id(0)
        if t >= 32:
            for _ in range(5):
                nd.sub_group.barrier()
            tile[t] = t
            return
        tile[t] = 0
        nd.barrier()
        tile[t] = tile[t + 32]
        nd.barrier()
        out[t] = tile[31 - t]

    out = np.zeros(32, np.int32)
    with expect(kernel, False):
        kernel(out, num_groups=1, local_size=64, queue=racing)
    assert out.tolist() == list(range(63, 31, -1))


@pytest.mark.parametrize(("distance", "races"), [(1, False), (31, False), (32, True)])
def test_a_sub_group_barrier_orders_only_its_lanes(racing, distance, races):
    @nd.kernel
    def kernel(out, distance):
        tile, t = nd.local_array(64, np.int32), nd.local_id(0)
        for step in range(3):
            tile[t] = step  # race
            nd.sub_group.barrier()
            out[t] = tile[t ^ distance]  # race
            nd.sub_group.barrier()

    with expect(kernel, races):
        kernel(np.zeros(64, np.int32), distance, num_groups=1, local_size=64, queue=racing)


@pytest.mark.parametrize(("distance", "races"), [(7, False), (8, True), (16, True)])
def test_a_barrier_of_some_lanes(racing, distance, races):
    @nd.kernel
    def kernel(out, distance):
        tile, t = nd.local_array(32, np.int32), nd.local_id(0)
        nd.sub_group.barrier()
        tile[t] = t  # race
        nd.sub_group.barrier(mask=0xFF << (t & 24))
        out[t] = tile[t ^ distance]  # race

    with expect(kernel, races):
        kernel(np.zeros(32, np.int32), distance, num_groups=1, local_size=32, queue=racing)


def test_barriers_of_some_lanes_chain(racing):
    @nd.kernel
    def kernel(cell):
        t = nd.local_id(0)
        if t == 0:
            cell[0] = 7
        if t < 2:
            nd.sub_group.barrier(mask=0b011)
        if 1 <= t <= 2:
            nd.sub_group.barrier(mask=0b110)
        if t == 2:
            cell[1] = cell[0]

    cell = np.zeros(2, np.int32)
    with expect(kernel, False):
        kernel(cell, num_groups=1, local_size=32, queue=racing)
    assert cell[1] == 7


@both
def test_a_grid_barrier(racing, faulty):
    @nd.kernel
    def kernel(values, faulty):
        i = nd.global_id(0)
        for _ in range(3):
            for _ in range(3 * nd.group_id(0)):
                nd.barrier()
            value = values[len(values) - 1 - i]  # race
            if faulty:
                nd.barrier()
            else:
                nd.grid_barrier()
            values[i] = value + 1  # race
            nd.grid_barrier()

    values = np.zeros(128, np.int32)
    with expect(kernel, faulty):
        kernel(values, faulty, num_groups=2, local_size=64, cooperative=True, queue=racing)
    assert faulty or set(values) == {3}


def test_many_barriers_never_look_like_none(racing):
    @nd.kernel
    def kernel(cell, rounds):
        if nd.local_id(0) == 0:
            cell[0] = 1
        for _ in range(rounds):
            nd.barrier()
        if nd.local_id(0) == 1:
            cell[0] += 1

    for rounds in (1, 256, 1 << 16):
        with expect(kernel, False):
            kernel(np.zeros(1), rounds, num_groups=1, local_size=2, queue=racing)


@pytest.mark.parametrize("size", [1, 48, 256])
def test_collectives_are_never_reported(racing, size):
    @nd.kernel
    def kernel(out):
        t = nd.local_id(0)
        if t % 7 == 3:
            return
        total = nd.group.sum(t) + nd.group.exclusive_sum(1) + nd.group.broadcast(t, 0)
        out[nd.global_id(0)] = total + nd.sub_group.max(t) + nd.sub_group.inclusive_sum(t)

    with expect(kernel, False):
        kernel(np.zeros(2 * size, np.int64), num_groups=2, local_size=size, queue=racing)


def test_a_group_collective_orders_memory(racing):
    @nd.kernel
    def kernel(values):
        t = nd.local_id(0)
        value = values[63 - t]
        values[t] = value + nd.group.sum(value)

    with expect(kernel, False):
        kernel(np.ones(64, np.int32), num_groups=1, local_size=64, queue=racing)


def test_launches_are_ordered_and_the_queue_stays_usable(racing):
    @nd.kernel
    def kernel(values, shift, scale):
        values[(nd.global_id(0) * scale + shift) % 64] += 1  # race

    values = nd.zeros(64, np.int32, queue=racing)
    with expect(kernel, True):
        kernel(values, 0, 2, global_size=64).wait()
    racing.fill(values, 0)
    for shift in range(5):
        kernel(values, shift, 1, global_size=64)
    assert set(values.numpy()) == {5}


@pytest.mark.parametrize("space", ["global", "local"])
def test_random_programs_agree_with_a_plain_model(racing, space):
    """Each step has at most one access per item, then maybe a barrier. Each kind of access has a line of its own."""

    @nd.kernel
    def kernel(shared, kinds, places, barriers, out):
        cells, i = shared if space == "global" else nd.local_array(2, np.int32), nd.global_id(0)
        for step in range(len(barriers)):
            kind, place = kinds[step, i], places[step, i]
            if kind == 1:
                out[i] = cells[place]
            elif kind == 2:
                cells[place] = 1
            elif kind == 3:
                nd.atomic.add(cells, place, 1)
            if barriers[step] == 1:
                nd.sub_group.barrier()
            elif barriers[step] == 2:
                nd.barrier()

    def races(first, second, barriers):
        (early, a, kind, place), (late, b, other_kind, other_place) = first, second
        distance = 0 if a == b else 1 if a // 32 == b // 32 else 2 if a // 64 == b // 64 else 3
        is_shared = place == other_place and (space == "global" or distance < 3)
        return is_shared and (kind != other_kind or kind == 2) and distance > max(barriers[early:late], default=0)

    random, outcomes = np.random.default_rng(6), []
    for _ in range(300):
        kinds, places, barriers = np.zeros((4, 128), int), random.integers(0, 2, (4, 128)), random.integers(0, 3, 4)
        items = random.choice([0, 1, 31, 32, 63, 64, 127][: random.integers(2, 8)], 5)
        kinds[random.integers(0, 4, 5), items] = random.choice([1, 1, 1, 2, 3], 5)
        accesses = [(step, i, kinds[step, i], places[step, i]) for step, i in zip(*np.nonzero(kinds), strict=True)]
        outcomes.append(any(races(*pair, barriers) for pair in itertools.combinations(accesses, 2)))
        arrays = np.zeros(2, np.int32), kinds, places, barriers, np.zeros(128, np.int32)
        with pytest.raises(nd.SanitizerError) if outcomes[-1] else contextlib.nullcontext():
            kernel(*arrays, num_groups=2, local_size=64, queue=racing)
    assert 50 < sum(outcomes) < 250


def test_a_shadow_that_does_not_fit_is_refused(racing, monkeypatch):
    @nd.kernel
    def kernel(values):
        values[nd.global_id(0)] = 1

    def allocate(nbytes, *more):
        if nbytes >= values.nbytes:
            raise nd.OutOfMemoryError("no room")
        return real(nbytes, *more)

    values, real = nd.zeros(1 << 20, np.int32, queue=racing), racing.device.adapter.allocate
    monkeypatch.setattr(racing.device.adapter, "allocate", allocate)
    with pytest.raises(nd.OutOfMemoryError, match="shadow memory"):
        kernel(values, global_size=1).wait()
