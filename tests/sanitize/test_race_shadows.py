"""The size of shadows, and the packed cells that keep it down."""

import contextlib
import itertools

import numpy as np
import pytest
from sanitize import race_support
from sanitize.race_support import both, expect, marked

import ndrange as nd
from ndrange.sanitize.race import host

racing = race_support.racing
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:in kernel `use`")

LARGE = 2 * host.SMALL_BYTES
FIXED_BYTES = 4096  # of findings, and the like


@pytest.fixture
def packed(racing, monkeypatch):
    """Every global array that is read and written has cells of 32 bits."""
    monkeypatch.setattr(host, "SMALL_BYTES", 0)
    monkeypatch.setattr(host, "SHADOW_SHARE", 1)
    return racing


@nd.kernel
def use(values, words, kinds: nd.Const, has_barrier: nd.Const):
    i, value = nd.global_id(0), values.dtype.type(1)
    if "write" in kinds:
        values[i] = value
    if has_barrier:
        nd.barrier()
    if "read" in kinds:
        value = values[i ^ has_barrier]
    if has_barrier:
        nd.barrier()
    if "atomic" in kinds and i == 0:
        nd.atomic.add(words, len(words) - 1, nd.atomic.load(words, len(words) - 2))
        nd.atomic.add(words, len(words) - 1, 1, scope="group")
    if "write" in kinds:
        values[i] = value


@pytest.mark.parametrize("has_barrier", [False, True], ids=["plain", "barriers"])
@pytest.mark.parametrize(
    ("dtype", "kinds"),
    [
        *itertools.product(["u1", "u2", "u4", "u8"], ["read write atomic"]),
        *itertools.product(["u1", "u2"], ["write", "read write"]),
    ],
)
def test_shadows_take_at_most_five_times_the_data(device, dtype, kinds, has_barrier):
    with nd.Context(device, sanitize="all") as context, nd.Queue(context=context) as queue:
        values = nd.empty(LARGE, dtype, queue=queue)
        words = values.view(np.uint32)
        queue.fill(words[-2:], 0)
        for _ in range(2):
            use(values, words, kinds, has_barrier, global_size=LARGE - 64, local_size=64, queue=queue).wait()
            assert values.nbytes < context.pool.reserved_bytes - values.nbytes <= 5 * values.nbytes + FIXED_BYTES
        values.free()


def test_bytes_that_are_only_read_beside_another_queue(racing):
    with nd.Queue(context=racing.context):
        values = nd.zeros(LARGE, np.uint8, queue=racing)
        use(values, values.view(np.uint32), "read", True, global_size=LARGE, local_size=64).wait()
        assert racing.context.pool.reserved_bytes <= 2 * LARGE + FIXED_BYTES


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_any_item_may_own_any_element(racing, dtype):
    @nd.kernel
    def scatter(values, places):
        i = nd.global_id(0)
        value = values[places[i]]
        nd.barrier()
        values[places[i ^ 1]] = value + 1  # race

    places = np.random.default_rng(1).permutation(LARGE)
    values = np.zeros(LARGE, dtype)
    scatter(values, places, global_size=LARGE, local_size=128, queue=racing)
    assert set(values) == {1}
    places[70_001] = places[70_003]
    with expect(scatter, True) as found:
        scatter(values, places, global_size=LARGE, local_size=128, queue=racing)
    assert f"write by work-item ({140_002 - found[0].work_item[0]}, 0, 0) of the same group" in found[0].message


@pytest.mark.parametrize(("reader", "races"), [(2, False), (64, True)])
def test_a_write_is_not_forgotten_once_its_group_has_read_it(packed, reader, races):
    @nd.kernel
    def kernel(cell, done, out, reader):
        i = nd.global_id(0)
        if i == 0:
            cell[0] = 1  # race
        nd.barrier()
        if i == 1:
            out[0] = cell[0]
            nd.atomic.store(done, 0, 1)
        if i == reader:
            while nd.atomic.load(done, 0) == 0:
                pass
            out[1] = cell[0]  # race

    with expect(kernel, races):
        kernel(*(np.zeros(2, np.int32) for _ in range(3)), reader, num_groups=2, local_size=64, queue=packed)


@both
def test_what_an_item_reads_after_its_release_hides_nothing(packed, faulty):
    @nd.kernel
    def kernel(data, flag, out, order: nd.Const):
        if nd.global_id(0) == 0:
            data[0] = 1  # race
            nd.atomic.store(flag, 0, 1, order="release")
            out[0] = data[0]
        if nd.global_id(0) == 64:
            while nd.atomic.load(flag, 0, order=order) == 0:
                pass
            out[1] = data[0]  # race

    arrays = [np.zeros(2, np.int32) for _ in range(3)]
    with expect(kernel, faulty):
        kernel(*arrays, "relaxed" if faulty else "acquire", num_groups=2, local_size=64, queue=packed)


def test_lines_that_share_a_site_are_all_named(packed):
    @nd.kernel
    def kernel(cells, which):
        if nd.global_id(0) == 0:
            cells[4] = cells[8]
            cells[5] = cells[9]
            cells[6] = cells[which]  # race
            cells[7] = cells[10]
        nd.barrier()
        if nd.global_id(0) == 1:
            cells[0] = 1

    with pytest.raises(nd.SanitizerError) as caught:
        kernel(np.zeros(16, np.int32), 0, num_groups=2, local_size=1, queue=packed)
    assert marked(kernel, "race") <= {place.line for each in caught.value.findings for place in each.locations}


@nd.kernel
def rotate(values, rounds, step):
    i = nd.global_id(0)
    for _ in range(rounds):
        value = values[i ^ step]  # race
        nd.barrier()
        values[i] = value  # race
        nd.barrier()


@both
def test_too_many_items_for_a_cell_are_warned_of_and_still_checked(racing, faulty):
    size = 1 << 19
    with (
        pytest.warns(RuntimeWarning, match="`values` is too small to tell apart all work-items"),
        expect(rotate, faulty),
    ):
        rotate(np.zeros(size, np.uint8), 2, size // 2 if faulty else 1, global_size=size, local_size=64, queue=racing)


def test_too_many_barriers_for_a_cell_are_warned_of(packed):
    @nd.kernel
    def kernel(values, rounds):
        for step in range(rounds if nd.group_id(0) == 0 else 0):
            values[(nd.local_id(0) + step) % 2] += 1
            nd.barrier()

    options = {"num_groups": 1 << 19, "local_size": 2, "queue": packed}
    kernel(np.zeros(2, np.uint8), 1000, **options)
    with pytest.warns(RuntimeWarning, match="too small to tell apart all barriers"):
        kernel(np.zeros(2, np.uint8), 5000, **options)


def test_a_full_shadow_on_request(device, monkeypatch):
    monkeypatch.setenv("NDRANGE_RACE_SHADOW", "full")
    with nd.Context(device, sanitize="race") as context, nd.Queue(context=context) as queue:
        rotate(np.zeros(1 << 19, np.uint8), 2, 1, global_size=1 << 19, local_size=64, queue=queue)
    monkeypatch.setenv("NDRANGE_RACE_SHADOW", "big")
    with pytest.raises(ValueError, match="must be `compact` or `full`"):
        nd.Context(device, sanitize="race")


@pytest.mark.parametrize("start", [1, 2])
def test_packed_cells_are_compared_between_queues(racing, start):
    @nd.kernel
    def kernel(values):
        value = values[1]
        nd.barrier()
        values[0] = value

    with nd.Queue(context=racing.context) as other:
        values = nd.zeros(LARGE, np.uint8, queue=racing)
        racing.wait()
        with pytest.raises(nd.SanitizerError, match="with the read") if start == 1 else contextlib.nullcontext():
            kernel(values, global_size=1, queue=racing)
            other.fill(values[start:], 0)
            other.wait()
            racing.wait()


READ, WRITE, ADD, LOAD, NEAR_ADD, NEAR_LOAD = range(1, 7)
REACHES = {READ: 0, WRITE: 0, ADD: 3, LOAD: 3, NEAR_ADD: 2, NEAR_LOAD: 2}


def is_race(first, second, barriers):
    (early, a, kind), (late, b, other_kind) = first, second
    distance = 0 if a == b else 1 if a // 32 == b // 32 else 2 if a // 64 == b // 64 else 3
    writes = bool({kind, other_kind} & {WRITE, ADD, NEAR_ADD})
    return writes and distance > max(min(REACHES[kind], REACHES[other_kind]), *barriers[early:late], 0)


@pytest.mark.parametrize("share", [1, 2], ids=["32 bits", "64 bits"])
def test_random_programs_agree_with_a_plain_model(packed, monkeypatch, share):
    """Each step has at most one access per item, then maybe a barrier."""

    @nd.kernel
    def kernel(cell, kinds, barriers, out):
        i = nd.global_id(0)
        for step in range(len(barriers)):
            kind = kinds[step, i]
            if kind == READ:
                out[i] = cell[0]
            elif kind == WRITE:
                cell[0] = 1
            elif kind == ADD:
                nd.atomic.add(cell, 0, 1)
            elif kind == LOAD:
                out[i] = nd.atomic.load(cell, 0)
            elif kind == NEAR_ADD:
                nd.atomic.add(cell, 0, 1, scope="group")
            elif kind == NEAR_LOAD:
                out[i] = nd.atomic.load(cell, 0, scope="group")
            if barriers[step] == 1:
                nd.sub_group.barrier()
            elif barriers[step] == 2:
                nd.barrier()

    monkeypatch.setattr(host, "SHADOW_SHARE", share)
    random, outcomes = np.random.default_rng(6), []
    for _ in range(400):
        kinds, barriers, count = np.zeros((5, 128), int), random.integers(0, 3, 5), random.integers(2, 6)
        items = random.choice([0, 1, 31, 32, 63, 64, 127][: random.integers(2, 8)], count)
        kinds[random.integers(0, 5, count), items] = random.choice([READ, *REACHES], count)
        accesses = [(step, i, kinds[step, i]) for step, i in zip(*np.nonzero(kinds), strict=True)]
        outcomes.append(any(is_race(*pair, barriers) for pair in itertools.combinations(accesses, 2)))
        try:
            kernel(
                np.zeros(1, np.int32),
                kinds,
                barriers,
                np.zeros(128, np.int32),
                num_groups=2,
                local_size=64,
                queue=packed,
            )
        except nd.SanitizerError:
            assert outcomes[-1], (accesses, barriers)
        else:
            assert not outcomes[-1], (accesses, barriers)
    assert 0.15 < np.mean(outcomes) < 0.85
