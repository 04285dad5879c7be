"""Atomics, fences, locks and chains of releases."""

import numpy as np
import pytest
from sanitize import race_support
from sanitize.race_support import both, expect

import ndrange as nd

racing = race_support.racing


def zeros(*sizes):
    return [np.zeros(size, np.int32) for size in sizes]


@pytest.mark.parametrize(
    ("scope", "groups", "size", "races"),
    [
        ("device", 4, 64, False),
        ("group", 1, 64, False),
        ("group", 2, 64, True),
        ("sub_group", 1, 32, False),
        ("sub_group", 1, 64, True),
    ],
)
def test_an_atomic_is_atomic_within_its_scope(racing, scope, groups, size, races):
    @nd.kernel
    def kernel(total):
        nd.atomic.add(total, 0, 1, scope=scope)  # race

    with expect(kernel, races) as found:
        kernel(*zeros(1), num_groups=groups, local_size=size, queue=racing)
    assert not races or "an atomic's scope is only its" in found[0].message


@pytest.mark.parametrize("item", [0, 127])
def test_one_item_clears_what_all_groups_add_to(racing, item):
    @nd.kernel
    def kernel(total, item):
        if nd.global_id(0) == item:
            total[0] = 0  # race
        nd.barrier()
        nd.atomic.add(total, 0, 1)  # race

    for size in (128, 64):
        with expect(kernel, size == 64):
            kernel(*zeros(1), item, global_size=128, local_size=size, queue=racing)


@both
def test_a_look_before_an_atomic(racing, faulty):
    @nd.kernel
    def kernel(best):
        i = nd.global_id(0)
        if (best[0] if faulty else nd.atomic.load(best, 0)) < i:  # race
            nd.atomic.max(best, 0, i)  # race

    with expect(kernel, faulty):
        kernel(*zeros(1), global_size=100, queue=racing)


@both
def test_a_local_counter_is_read_too_soon(racing, faulty):
    @nd.kernel
    def kernel(out):
        count, t = nd.local_array(1, np.int32), nd.local_id(0)
        if t == 0:
            count[0] = 0
        nd.barrier()
        out[t] = nd.atomic.add(count, 0, 1)  # race
        if not faulty:
            nd.barrier()
        out[t] += count[0]  # race

    with expect(kernel, faulty):
        kernel(*zeros(32), num_groups=1, local_size=32, queue=racing)


def test_the_last_to_count_may_reset_the_counter(racing):
    @nd.kernel
    def kernel(count):
        if nd.atomic.add(count, 0, 1) == nd.global_size(0) - 1:
            count[0] = 0

    with expect(kernel, False):
        kernel(*zeros(1), global_size=300, queue=racing)


@nd.kernel
def publish(data, flags, out, reader, release: nd.Const, acquire: nd.Const, late, flag):
    """Item 0 sends. It sets flag 1 before the data is ready, and flag 0 after."""
    i = nd.global_id(0)
    if i == 0:
        nd.atomic.store(flags, 1, 1)
        for step in range(2):
            if step == late:
                data[0] = 42  # race
            if step == 0:
                if release in ("group", "device"):
                    nd.fence(release)
                nd.atomic.store(flags, 0, 1, order="release" if release == "order" else "relaxed")
    if i == reader:
        while nd.atomic.load(flags, flag, order="acquire" if acquire == "order" else "relaxed") == 0:
            pass
        if acquire in ("group", "device"):
            nd.fence(acquire)
        out[0] = data[0]  # race


@pytest.mark.parametrize(
    ("release", "acquire", "works_for"),
    [
        ("device", "device", (1, 64)),
        ("order", "order", (1, 64)),
        ("order", "device", (1, 64)),
        ("group", "group", (1,)),
        ("group", "order", (1,)),
        ("device", "group", (1,)),
        ("", "device", ()),
        ("order", "", ()),
        ("", "", ()),
    ],
)
def test_a_flag_needs_a_release_and_an_acquire(racing, release, acquire, works_for):
    for reader in (1, 64):
        with expect(publish, reader not in works_for):
            publish(*zeros(1, 2, 1), reader, release, acquire, 0, 0, num_groups=2, local_size=64, queue=racing)


@pytest.mark.parametrize(("late", "flag"), [(1, 0), (0, 1)], ids=["written after the flag", "the wrong flag"])
def test_a_flag_orders_only_what_came_before_it(racing, late, flag):
    with expect(publish, True):
        publish(*zeros(1, 2, 1), 64, "device", "device", late, flag, num_groups=2, local_size=64, queue=racing)


@pytest.mark.parametrize("form", ["all fence", "one fences", "sub-group", "no barrier"])
def test_the_last_group_reads_what_all_items_wrote(racing, form):
    @nd.kernel
    def kernel(parts, count, total):
        last, t = nd.local_array(1, np.int32), nd.local_id(0)
        parts[nd.global_id(0)] = 1  # race
        if form == "all fence":
            nd.fence()
        if form == "sub-group":
            nd.sub_group.barrier()
        elif form != "no barrier":
            nd.barrier()
        if t == 0:
            if form != "all fence":
                nd.fence()
            last[0] = nd.atomic.add(count, 0, 1) == nd.num_groups(0) - 1
        nd.barrier()
        if last[0]:
            nd.fence()
            for i in range(t, len(parts), 32):
                nd.atomic.add(total, 0, parts[i])  # race
            if t == 5:
                count[0] = 0

    arrays = zeros(32 * 70, 1, 1)
    with expect(kernel, form == "no barrier"):
        kernel(*arrays, num_groups=70, local_size=32, queue=racing)
    assert form == "no barrier" or arrays[2][0] == 32 * 70


def test_a_chain_of_releases(racing):
    @nd.kernel
    def kernel(values, ready, ticket):
        me = nd.atomic.add(ticket, 0, 1)
        while me > 0 and nd.atomic.load(ready, me - 1, order="acquire") == 0:
            pass
        total = 1
        for earlier in range(me):
            total += values[earlier] > 0
        values[me] = total
        nd.atomic.store(ready, me, 1, order="release")

    arrays = zeros(100, 100, 1)
    with expect(kernel, False):
        kernel(*arrays, num_groups=25, local_size=4, queue=racing)
    assert arrays[0].tolist() == list(range(1, 101))


@nd.kernel
def locked(locks, total, kinds, careless, scope: nd.Const):
    i = nd.global_id(0)
    lock, done = i % kinds, False
    while not done:
        if i == careless or nd.atomic.compare_exchange(locks, lock, 0, 1, order="acquire", scope=scope) == 0:
            total[0] += 1  # race
            if i != careless:
                nd.atomic.store(locks, lock, 0, order="release", scope=scope)
            done = True


@pytest.mark.parametrize(("kinds", "careless"), [(1, -1), (2, -1), (1, 0), (1, 47)])
def test_a_lock(racing, kinds, careless):
    arrays, races = zeros(2, 1), kinds > 1 or careless >= 0
    with expect(locked, races):
        locked(*arrays, kinds, careless, "device", num_groups=3, local_size=16, queue=racing)
    assert races or arrays[1][0] == 48


def test_a_lock_of_one_group(racing):
    with expect(locked, False):
        locked(*zeros(1, 1), 1, -1, "group", num_groups=1, local_size=80, queue=racing)


@both
def test_a_lock_in_local_memory(racing, faulty):
    @nd.kernel
    def kernel(out):
        cells, done = nd.local_array(2, np.int32), False
        if nd.local_id(0) == 0:
            cells[0] = cells[1] = 0
        nd.barrier()
        while not done:
            if nd.atomic.exchange(cells, 0, 1) == 0:
                nd.fence("group")
                cells[1] += 1  # race
                if not faulty:
                    nd.fence("group")
                nd.atomic.store(cells, 0, 0)
                done = True
        nd.barrier()
        out[nd.global_id(0)] = cells[1]

    with expect(kernel, faulty):
        kernel(*zeros(80), num_groups=2, local_size=40, queue=racing)


@pytest.mark.parametrize("writer", [0, 31])
def test_an_earlier_acquire_excuses_no_reader(racing, writer):
    @nd.kernel
    def kernel(count, out, writer):
        cell, t = nd.local_array(1, np.int32), nd.local_id(0)
        if t == 0:
            cell[0] = 1
        nd.atomic.add(count, 0, 1, order="acq_rel")
        nd.barrier()
        out[t] = cell[0]  # race
        if t == writer:
            cell[0] = 2  # race

    with expect(kernel, True):
        kernel(*zeros(1, 32), writer, num_groups=1, local_size=32, queue=racing)


def test_the_last_of_many_readers_may_write(racing):
    @nd.kernel
    def kernel(cell, count, out):
        last, t = nd.local_array(1, np.int32), nd.local_id(0)
        for _ in range(t % 3):
            nd.fence()
        out[nd.global_id(0)] = cell[0]
        nd.barrier()
        if t == 0:
            last[0] = nd.atomic.add(count, 0, 1, order="acq_rel") == nd.num_groups(0) - 1
        nd.barrier()
        if last[0] and t == 7:
            cell[0] = 1

    for groups in (1, 2, 9):
        with expect(kernel, False):
            kernel(*zeros(1, 1, 32 * groups), num_groups=groups, local_size=32, queue=racing)
