import gc
import pickle
import weakref

import numpy as np
import pytest

import ndrange as nd
from ndrange.runtime.geometry import pick_local_size


@nd.kernel
def add(out, x, amount=1):
    i = nd.global_id(0)
    out[i] = x[i] + amount


@nd.kernel
def mark(seen):
    seen[nd.global_id(2), nd.global_id(1), nd.global_id(0)] += 1


@nd.kernel
def count_groups(sizes):
    if nd.local_id(0) == 0:
        sizes[nd.group_id(0)] = nd.local_size(0)


@nd.kernel
def rotate(values):
    i = nd.global_id(0)
    mine = values[i]
    nd.grid_barrier()
    values[(i + 100) % len(values)] = mine


@pytest.mark.parametrize("size", [1, 1000, 1_000_003])
def test_exactly_the_global_size_runs(any_queue, size):
    out = np.zeros(size + 70, np.float32)
    add(out, np.arange(len(out), dtype=np.float32), amount=2, global_size=size, queue=any_queue)
    assert np.array_equal(out[:size], np.arange(size) + 2)
    assert not out[size:].any()


def test_three_dimensions_with_an_offset(queue):
    seen, expected = np.zeros((2, 7, 9, 80), np.int32)
    mark(seen, global_size=(67, 5, 3), global_offset=(2, 3, 1), queue=queue)
    expected[1:4, 3:8, 2:69] = 1
    assert np.array_equal(seen, expected)


def test_more_rows_than_a_grid_holds(any_queue):
    seen = np.zeros((70001, 2, 1), np.int32)
    mark(seen, global_size=(1, 2, 70001), local_size=(1, 2, 1), queue=any_queue)
    assert (seen == 1).all()


def test_too_many_groups_are_refused(discrete_device):
    with pytest.raises(ValueError, match="allows up to"):
        count_groups(np.zeros(1, np.int32), num_groups=(1, 70000), local_size=50, queue=nd.Queue(discrete_device))


def test_groups(queue):
    sizes = np.zeros(30, np.int32)
    count_groups(sizes, num_groups=3, local_size=50, queue=queue)
    assert sizes.tolist() == [50] * 3 + [0] * 27
    count_groups(sizes, global_size=1000, queue=queue)
    assert sizes.sum() == 1000


@pytest.mark.parametrize(
    ("sizes", "picked"),
    [
        ((4096, 1, 1), (256, 1, 1)),
        ((4800, 1, 1), (192, 1, 1)),
        ((1009, 1, 1), (1, 1, 1)),
        ((640, 480, 1), (32, 8, 1)),
        ((1024, 2, 1), (128, 2, 1)),
        ((1, 1, 1024), (1, 1, 64)),
    ],
)
def test_picked_local_size(sizes, picked):
    assert pick_local_size(sizes, 256, (1024, 1024, 64)) == picked


def test_size_zero_runs_nothing(queue):
    out = np.zeros(4, np.float32)
    add(out, out, global_size=0, queue=queue).wait()
    assert not out.any()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({}, TypeError, "give `global_size` or `num_groups`"),
        ({"global_size": 4, "num_groups": 1}, TypeError, "not both"),
        ({"global_size": 4.0}, TypeError, "integers"),
        ({"global_size": -1}, ValueError, "negative"),
        ({"global_size": (1, 1, 1, 1)}, ValueError, "one to three"),
        ({"global_size": (2**40, 2**40)}, ValueError, "below"),
        ({"global_size": 4, "local_size": 3}, ValueError, "does not divide"),
        ({"global_size": 4, "local_size": 0}, ValueError, "positive"),
        ({"num_groups": 1, "local_size": 1 << 20}, ValueError, "too large"),
        ({"global_size": 4, "local_memory": 1 << 30}, ValueError, "local memory"),
        ({"global_size": 4, "wait_for": [None]}, TypeError, "events"),
        ({"global_size": 4, "local_sise": 2}, TypeError, "local_sise"),
        ({"global_size": 4, "amount": [1]}, TypeError, "argument `amount`"),
    ],
)
def test_a_bad_launch_changes_nothing(queue, keywords, error, message):
    out = np.zeros(4, np.float32)
    with pytest.raises(error, match=message):
        add(out, np.ones(4, np.float32), queue=queue, **keywords)
    assert not out.any()


def test_overlapping_numpy_arguments_overlap_on_the_device(any_queue):
    @nd.kernel
    def relay(first, second, out):
        first[3] = 7
        out[0] = second[1]

    data, out = np.zeros(8, np.int32), np.zeros(1, np.int32)
    relay(data[:4], data[2:], out, global_size=1, queue=any_queue)
    assert (data[3], out[0]) == (7, 7)


def test_interleaved_views(any_queue):
    data = np.arange(12, dtype=np.float32)
    add(data[::-2], data[::2], 100, global_size=6, queue=any_queue)
    assert data.tolist() == [0, 110, 2, 108, 4, 106, 6, 104, 8, 102, 10, 100]


def test_only_written_elements_come_back(discrete_device, monkeypatch):
    queue, data, source = nd.Queue(discrete_device), np.zeros(12, np.float32), np.ones(6, np.float32)
    launch = queue.channel.stream.launch

    def launch_while_the_host_writes(*arguments):
        launch(*arguments)
        data[::2] = source[:] = -1

    monkeypatch.setattr(queue.channel.stream, "launch", launch_while_the_host_writes)
    add(data[::-2], source, global_size=6, queue=queue)
    assert data.tolist() == [-1, 2] * 6
    assert source.tolist() == [-1] * 6


def test_arrays_choose_the_queue_and_events_order_others(queue):
    x = nd.zeros(1 << 16, np.float32, queue=queue)
    for _ in range(20):
        event = add(x, x, global_size=len(x))
    assert event.queue is queue
    with nd.Queue(queue.device, profile=True) as other:
        last = add(x, x, global_size=len(x), queue=other, wait_for=[event])
        assert last.duration > 0
        assert last.done
    assert (x.numpy() == 21).all()
    with pytest.raises(ValueError, match="profile=True"):
        _ = event.duration


def test_an_array_of_another_device_is_refused(cpu, discrete_device):
    x = nd.zeros(4, np.float32, queue=nd.Queue(discrete_device))
    with pytest.raises(ValueError, match="the queue on"):
        add(x, x, global_size=4, queue=cpu)


def test_dlpack_producers_on_the_host(any_queue):
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = np.zeros(4, np.float32)
    add(Tensor(out), Tensor(np.ones(4, np.float32)), global_size=4, queue=any_queue)
    assert out.tolist() == [2] * 4


def test_launches_keep_no_argument(queue):
    arrays = [np.zeros(4, np.float32), nd.zeros(4, np.float32, queue=queue)]
    for array in arrays * 3:
        add(array, array, global_size=4, queue=queue)
    references = [weakref.ref(arrays[0]), weakref.ref(arrays[1].allocation.memory)]
    gc.disable()
    try:
        del arrays, array
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_cooperative_launch(queue):
    values = np.arange(64 * 12, dtype=np.int32)
    with pytest.raises(ValueError, match="cooperative=True"):
        rotate(values, num_groups=12, local_size=64, queue=queue)
    for _ in range(3):
        rotate(values, num_groups=12, local_size=64, cooperative=True, queue=queue)
    assert np.array_equal(values, np.roll(np.arange(64 * 12), 300))

    most = rotate.max_cooperative_groups(64, device=queue.device)
    values = np.arange(64 * most, dtype=np.int32)
    rotate(values, num_groups=most, local_size=64, cooperative=True, queue=queue)
    assert np.array_equal(values, np.roll(np.arange(64 * most), 100))
    with pytest.raises(ValueError, match="cooperative launch"):
        rotate(values, num_groups=100 * most, local_size=64, cooperative=True, queue=queue)


def test_info_follows_the_arguments(queue):
    @nd.kernel
    def reverse(x):
        part = nd.local_array(len(x), x.dtype)
        part[nd.local_id(0)] = x[nd.local_id(0)]
        nd.barrier()
        x[nd.local_id(0)] = part[len(x) - 1 - nd.local_id(0)]

    with pytest.raises(ValueError, match="specialize"):
        reverse.info(queue.device)
    assert reverse.specialize(np.zeros(256, np.float64)).info(queue.device).local_memory == 2048
    x = np.arange(64, dtype=np.float32)
    reverse(x, num_groups=1, local_size=64, queue=queue)
    assert x[0] == 63
    info = reverse.info(queue.device)
    assert (info.local_memory, info.sub_group_size) == (256, 32)
    assert info.max_sub_groups == info.max_group_size // 32


def test_a_closed_kernel_is_refused(queue):
    x = nd.zeros(4, np.float32, queue=queue)
    with nd.kernel(add.__wrapped__) as twin:
        for _ in range(3):
            twin(x, x, global_size=4)
    with pytest.raises(ValueError, match="closed"):
        twin(x, x, global_size=4)


def test_only_python_kernels_can_be_pickled(queue):
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(nd.zeros(4, queue=queue))
    assert add.__reduce__() == "add"


def test_ids_beyond_32_bits(queue):
    @nd.kernel
    def last_id(out, offset):
        out[nd.global_id(0) - offset] = nd.global_id(0)

    out = nd.zeros(100, np.int64, queue=queue)
    for offset in (1, 1, 1, 2**31 - 50, 2**40, 1):
        last_id(out, offset, global_size=100, global_offset=offset)
        assert out.numpy().tolist() == list(range(offset, offset + 100))
