import gc
import weakref

import numpy as np
import pytest

import ndrange as nd

RECORD = np.dtype([("id", "i2"), ("position", "f4", 3)])
VIEWS = [np.s_[1], np.s_[:, ::2], np.s_[::-1, 1:4], np.s_[..., None], np.s_[2, 3], np.s_[:0]]


@pytest.mark.parametrize(
    ("dtype", "value"), [("u1", 7), ("f2", 1.5), ("i4", -2), ("f8", 0.1), ("c16", 1 - 2j), (RECORD, (3, (1, 2, 3)))]
)
def test_full_and_zeros(queue, dtype, value):
    expected = np.zeros((5, 201), dtype)
    assert np.array_equal(nd.zeros((5, 201), dtype, queue=queue).numpy(), expected)
    expected[...] = value
    assert np.array_equal(nd.full((5, 201), value, dtype, queue=queue).numpy(), expected)


@pytest.mark.parametrize("index", VIEWS, ids=str)
def test_views_read_and_write_like_numpy(any_queue, index):
    host = np.arange(24, dtype=np.int32).reshape(4, 6)
    array = nd.asarray(host, queue=any_queue)
    assert array[index].shape == np.shape(host[index])
    assert np.array_equal(array[index].numpy(), host[index])
    array[index] = host[index] = -host[index]
    assert np.array_equal(array.numpy(), host)
    array[index] = host[index] = 99
    assert np.array_equal(array.numpy(), host)


def test_overlapping_copy(queue):
    array = nd.asarray(np.arange(1000), queue=queue)
    queue.copy(array[1:], array[:-1])
    assert array.numpy().tolist() == [0, *range(999)]


def test_copy_into_a_strided_numpy_view(queue):
    host = np.zeros(6, np.int64)
    queue.copy(host[::2], nd.asarray([1, 2, 3], queue=queue))
    assert host.tolist() == [1, 0, 2, 0, 3, 0]


def test_refusals(queue):
    array = nd.zeros(4, np.uint8, queue=queue)
    with pytest.raises(ValueError, match="shape"):
        queue.copy(array, np.zeros(5, np.uint8))
    with pytest.raises(TypeError, match="float64 into uint8"):
        queue.copy(array, np.zeros(4))
    with pytest.raises(ValueError, match="256"):
        queue.fill(array, 256)
    with pytest.raises(TypeError, match="indices"):
        array[[0, 1]]
    with pytest.raises(IndexError):
        array[4]
    with pytest.raises(ValueError, match="negative"):
        nd.empty(-1, queue=queue)
    with pytest.raises(TypeError, match="object"):
        nd.empty(1, object, queue=queue)
    with pytest.raises(ValueError, match="kind"):
        nd.empty(1, queue=queue, kind="pinned")
    with pytest.raises(nd.OutOfMemoryError):
        nd.empty(2**50, np.uint8, queue=queue)


def test_a_freed_array_and_its_views_are_refused(queue):
    with nd.zeros(8, queue=queue) as array:
        view = array[2:]
    array.free()
    for use in (array.numpy, view.numpy, lambda: view.ptr, lambda: view[1:], lambda: queue.fill(view, 1)):
        with pytest.raises(ValueError, match="freed"):
            use()


def test_memory_lives_as_long_as_a_view_or_an_export(queue):
    array = nd.full(8, 3.0, queue=queue, kind="host")
    memory, view = weakref.ref(array.allocation.memory), array[4:]
    del array
    exported = np.asarray(view)
    view.free()
    assert memory() is not None
    assert exported.tolist() == [3.0] * 4
    del exported
    assert memory() is None


@pytest.mark.parametrize("kind", ["host", "shared"])
def test_the_host_can_use_other_kinds_in_place(queue, kind):
    array = nd.zeros(4, np.int32, queue=queue, kind=kind)
    np.asarray(array)[1] = 5
    assert array.numpy().tolist() == [0, 5, 0, 0]


def test_asarray_shares_the_hosts_memory_only_when_asked(cpu):
    host = np.zeros(4)
    assert nd.asarray(host, queue=cpu).ptr != host.ctypes.data
    shared = nd.asarray(host, queue=cpu, copy=False)
    cpu.fill(shared, 2)
    assert host.tolist() == [2] * 4
    assert nd.asarray(shared) is shared
    assert np.from_dlpack(shared[1:]).ctypes.data == host[1:].ctypes.data
    with pytest.raises(ValueError, match="without a copy"):
        nd.asarray(host, np.float32, queue=cpu, copy=False)


def test_cpu_allocations_are_aligned_and_staggered(cpu):
    arrays = [nd.empty(4 << 20, np.uint8, queue=cpu) for _ in range(4)]
    assert all(array.ptr % 128 == 0 for array in arrays)
    assert len({array.ptr % 4096 for array in arrays}) == 4


def test_an_array_outlives_its_queue(queue):
    with nd.Queue(queue.device) as other:
        array = nd.full(3, 7, queue=other)
    gc.collect()
    assert array.numpy().tolist() == [7] * 3
    with pytest.raises(ValueError, match="queue is closed"):
        other.wait()
