"""Device arrays, the host's memory, streams, events and devices."""

import asyncio
import pickle
import threading

import numpy as np
import pytest

import ndrange as nd
from ndrange.compat import cuda


@cuda.jit
def add(x, amount):
    x[cuda.grid(1)] += amount


@pytest.mark.parametrize("source", [np.arange(6.0), np.eye(3, 2).T, np.arange(24).reshape(2, 3, 4)[:, ::2, ::-1], 5])
def test_arrays_go_there_and_back(source):
    array = cuda.to_device(source)
    assert (
        array.shape == np.shape(source) and array.is_f_contiguous() == np.asarray(source).copy("K").flags.f_contiguous
    )
    for copy in (array.copy_to_host(), np.asarray(array), pickle.loads(pickle.dumps(array)).copy_to_host()):
        np.testing.assert_array_equal(copy, source)


@pytest.mark.parametrize("shape", [(3, 1), (1, 3), (2, 3), (2, 2), (3,)])
def test_a_transpose_is_a_contiguous_copy(shape):
    source = np.arange(np.prod(shape)).reshape(shape)
    transposed = cuda.to_device(source).transpose()
    assert transposed.is_c_contiguous()
    np.testing.assert_array_equal(transposed.copy_to_host(), source.T, strict=True)


def test_indexing_and_views():
    x = cuda.to_device(np.arange(6))
    table = x.reshape(2, 3)
    table[0, 1], table[1], x[:1] = 7, [3, 2, 1], x[3:4]
    assert (type(x[0]), table[1, 2], list(x), table.T.strides) == (np.int64, 1, [3, 7, 2, 3, 2, 1], (16, 8))
    assert [part.shape for part in x.split(4)] == [(4,), (2,)] and x.view(cuda.uint8).size == 48
    np.asarray(x)[0] = 99
    assert x[0] == 3 and isinstance(x, nd.Array) and "DeviceNDArray (6,) int64" in repr(x)
    with pytest.raises(NotImplementedError, match="requires copying"):
        table[:, :2].ravel()
    with pytest.raises(ValueError, match="cannot copy shape"):
        x.copy_to_host(np.zeros(5, np.int64))
    with pytest.raises(TypeError, match="cannot copy float64 into int64"):
        x.copy_to_device(np.zeros(6))


def test_the_array_interface_gives_a_view():
    x = cuda.to_device(np.zeros(4))
    view = cuda.from_cuda_array_interface(x[1:3].__cuda_array_interface__, owner=x)
    add[1, 2](view, 1.0)
    assert list(x) == [0, 1, 1, 0] and cuda.to_device(x) is x and not cuda.is_cuda_array(np.zeros(1))


@pytest.mark.parametrize(
    ("allocate", "kind"), [(cuda.pinned_array, "host"), (cuda.mapped_array, "host"), (cuda.managed_array, "shared")]
)
def test_the_hosts_memory(device, allocate, kind):
    if kind not in device.properties.memory_kinds:
        pytest.skip(f"{device} has no {kind} memory")
    x = allocate(4, cuda.float32)
    x[:] = 1
    elsewhere = x + 1
    for array in (x[2:], elsewhere):
        add[1, 2](array, 2.0)
    cuda.synchronize()
    assert (x.tolist(), elsewhere.tolist()) == ([1, 1, 3, 3], [4, 4, 2, 2])


def test_streams_are_ordered_with_the_default_one():
    stream, x, gate = cuda.stream(), cuda.to_device(np.zeros(1)), threading.Event()
    times = cuda.jit(lambda x, factor: x.fill(x[0] * factor))
    for _ in range(3):
        add[1, 1, stream](x, 0.0)
        times[1, 1](x, 1.0)
    stream.add_callback(lambda *_: gate.wait(10))
    add[1, 1, stream](x, 1.0)
    times[1, 1](x, 10.0)
    add[1, 1, cuda.stream()](x, 2.0)
    gate.set()
    assert x[0] == 12


def test_events_order_and_time_streams():
    first, second, start, end = cuda.stream(), cuda.stream(), cuda.event(), cuda.event()
    x, gate = cuda.to_device(np.zeros(1)), threading.Event()
    start.record(first)
    first.add_callback(lambda *_: gate.wait(10))
    add[1, 1, first](x, 1.0)
    end.record(first)
    end.wait(second)
    assert not end.query()
    gate.set()
    assert x.copy_to_host(stream=second)[0] == 1 and cuda.event_elapsed_time(start, end) > 0
    with pytest.raises(ValueError, match="have been recorded"):
        start.elapsed_time(cuda.event())

    async def finish():
        return await first.async_done()

    assert asyncio.run(finish()) is first


def test_devices_are_listed(device, capsys):
    assert cuda.is_available() and cuda.detect() and device.properties.model in capsys.readouterr().out
    with cuda.gpus[0] as context:
        assert cuda.select_device(0) is cuda.get_current_device() is context.device
    assert cuda.to_device([1]).device is device and context.get_memory_info().total > 0
    with pytest.raises(nd.DeviceError, match="no device 99"):
        cuda.select_device(99)
    cuda.close()
