import gc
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
def count_groups(sizes):
    if nd.local_id(0) == 0:
        sizes[nd.group_id(0)] = nd.local_size(0)


def test_too_many_groups_are_refused(discrete_device):
    with pytest.raises(ValueError, match="allows up to"):
        count_groups(np.zeros(1, np.int32), num_groups=(1, 70000), local_size=50, queue=nd.Queue(discrete_device))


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


def test_a_python_kernel_is_pickled_by_name():
    assert add.__reduce__() == "add"
