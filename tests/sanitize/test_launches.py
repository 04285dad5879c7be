"""Each kind of launch is checked by each sanitizer, and checked kernels stay vectorized."""

import numpy as np
import pytest
from checking import checked_queue, finds, opencl

import ndrange as nd
from ndrange.runtime import code


@nd.kernel(check_bounds=False)
def gather(out, values, shift, spread):
    i = nd.global_id(0)
    if values[i + shift] > 0:
        out[i * spread] = i


def plainly(queue, *arguments):
    for _ in range(4):  # an unchecked queue would by now launch natively
        gather(*arguments, global_size=2, local_size=1)


def cooperatively(queue, *arguments):
    gather(*arguments, global_size=2, local_size=1, cooperative=True)


def in_a_graph(queue, *arguments):
    with queue.record() as graph:
        gather(*arguments, global_size=2, local_size=1)
    graph.run()


def behind_a_host_task(queue, *arguments):
    queue.host_task(lambda: None)
    gather(*arguments, global_size=2, local_size=1)


@pytest.mark.parametrize("launch", [plainly, cooperatively, in_a_graph, behind_a_host_task])
@pytest.mark.parametrize(
    ("sanitizer", "kind", "shift", "spread"),
    [("address", "out-of-bounds", 3, 1), ("memory", "uninitialized", 1, 1), ("race", "race", 0, 0)],
)
def test_each_kind_of_launch(device, launch, sanitizer, kind, shift, spread):
    with checked_queue(device, sanitizer) as queue:
        out, values = nd.zeros(2, np.int64, queue=queue), nd.empty(4, np.int32, queue=queue)
        values[:2] = 1
        values[3:] = 1
        launch(queue, out, values, 0, 1)
        assert out.numpy().tolist() == [0, 1]
        with finds(queue, kind):
            launch(queue, out, values, shift, spread)


def test_a_graph_sees_memory_as_it_is_at_each_run(device):
    with checked_queue(device, "all") as queue:
        out, values = nd.zeros(2, np.int64, queue=queue), nd.empty(2, np.int32, queue=queue)
        with queue.record() as graph:
            gather(out, values, 0, 1, global_size=2)
        with finds(queue, "uninitialized"):
            graph.run()
        values[...] = 1
        graph.run()
        assert out.numpy().tolist() == [0, 1]


@pytest.mark.parametrize("sanitizer", ["address", "memory"])
def test_checked_kernels_stay_vectorized(sanitizer, monkeypatch):
    source = """kernel void k(global const float *in, global float *out, int n) {
        local float tile[64];
        int t = get_local_id(0);
        tile[t] = in[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        float sum = 0;
        for (int i = 0; i < n; i++) if (tile[i] > 0) sum += tile[t];
        out[get_global_id(0)] = sum;
    }"""
    loaded = []
    monkeypatch.setattr(code, "variant_listeners", [lambda *variant: loaded.append(variant)])
    with checked_queue("cpu", sanitizer) as queue:
        out = nd.empty(128, np.float32, queue=queue)
        opencl(source)(np.ones(128, np.float32), out, 3, global_size=128, local_size=64)
        assert (out.numpy() == 3).all()
    ((kernel, facts),) = loaded
    notes = [note.message for note in kernel.unit.compile("k", queue.device.adapter.target, facts).notes]
    assert "work-items run at once" in notes[0]
