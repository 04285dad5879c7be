import gc
import weakref

import numpy as np
import pytest

import ndrange as nd
from ndrange.adapters.cpu import memory
from ndrange.conformance.tools import counters


def test_memory_lives_as_long_as_a_view_or_an_export(queue):
    array = nd.full(8, 3.0, queue=queue, kind="host")
    kept, view = weakref.ref(array.allocation.memory), array[4:]
    del array
    exported = np.asarray(view)
    view.free()
    assert kept() is not None
    assert exported.tolist() == [3.0] * 4
    del exported
    assert kept() is None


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


def test_memory_from_malloc_is_borrowed_or_owned(cpu, monkeypatch):
    freed, address = [], memory.libc.malloc(64)
    monkeypatch.setattr(memory.libc, "free", freed.append)
    with nd.Array.from_native(address, 16, np.int32, queue=cpu) as borrowed:
        cpu.fill(borrowed, 3)
    assert address not in freed
    with nd.Array.from_native(address, 16, np.int32, queue=cpu, owned=True) as owned:
        assert owned.numpy().tolist() == [3] * 16
        assert cpu.context.find(address + 63).ptr == address
    assert freed.count(address) == 1


def test_exhausted_memory_first_empties_the_pool(cpu, monkeypatch):
    with nd.Context("cpu") as context:
        queue, adapter = context.default_queue(), cpu.device.adapter
        allocate = adapter.allocate

        def within_a_mebibyte(nbytes, kind):
            if context.pool.reserved_bytes + nbytes > 1 << 20:
                raise nd.OutOfMemoryError("full")
            return allocate(nbytes, kind)

        monkeypatch.setattr(adapter, "allocate", within_a_mebibyte)
        nd.zeros(700_000, np.uint8, queue=queue)
        kept = nd.full(500_000, 1, np.uint8, queue=queue)
        with pytest.raises(nd.OutOfMemoryError):
            nd.empty(700_000, np.uint8, queue=queue)
        assert kept.numpy().all()


def test_memory_in_a_garbage_cycle_with_its_busy_queue(device):
    for _ in range(3):
        queue = nd.Queue(context=nd.Context(device))
        cycle = [counters(queue, 1 << 22)]
        cycle.append(cycle)
        for value in range(5):
            queue.fill(cycle[0], value)
        pool = queue.context.pool
        del queue, cycle
        gc.collect()
        nd.default_queue(device).wait()
        assert pool.reserved_bytes == 0


def test_truth_and_tuples_follow_numpy(queue):
    assert [bool(nd.full(1, value, queue=queue)) for value in (0, 1)] == [False, True]
    assert nd.full((2, 2), (1, 2), queue=queue).numpy().tolist() == [[1, 2], [1, 2]]
    assert nd.full(2, (1, 2), "i4,f4", queue=queue).numpy().tolist() == [(1, 2), (1, 2)]


def test_an_address_of_ours_needs_no_shape(queue):
    x = nd.asarray(np.arange(4, dtype=np.int32), queue=queue)
    assert nd.Array.from_native(x[1:].native_handle, dtype=np.int32, queue=queue).numpy().tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="give its `shape`"):
        nd.Array.from_native(8, queue=queue)
