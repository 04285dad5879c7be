"""The blocks that kernels get from `malloc`."""

import numpy as np
import pytest
from checking import checked_queue, finds

import ndrange as nd

SOURCE = """
__global__ void make(int **rows) {
    for (int trip = 0; trip < 2; trip++) {
        int t = threadIdx.x, *row = rows[t] = (int *)malloc((trip ? 5 : 7) * sizeof(int));
        for (int i = 0; i < 4; i++) row[i] = t;
        if (!trip) free(row);
    }
}
__global__ void use(int **rows, int *out, int at) { out[threadIdx.x] = rows[threadIdx.x][at] > 0; }
__global__ void drop(int **rows, int at) { free(rows[threadIdx.x] + at); free(nullptr); }
"""


@pytest.fixture
def run(device):
    if device.backend not in ("cpu", "cuda"):
        pytest.skip("the device has no generic pointers")
    with checked_queue(device, "all") as queue:
        program, rows = nd.Program.from_source(SOURCE, language="cuda"), nd.empty(8 * 40, np.uint8, queue=queue)

        def run(name, *arguments):
            program.kernel(name)(rows, *arguments, num_groups=1, local_size=40).wait()

        run.queue = queue
        run("make")
        yield run


def test_a_whole_life(run):
    run("use", out := np.zeros(40, np.int32), 3)
    assert out.sum() == 39
    run("drop", 0)
    with finds(run.queue, "use-after-free"):
        run("use", out, 3)
    with finds(run.queue, "invalid-free", "second free"):
        run("drop", 0)


def test_misuse_of_a_live_block(run):
    out = np.zeros(40, np.int32)
    with finds(run.queue, "uninitialized") as found:
        run("use", out, 4)
    assert found[0].locations[1].line == 4
    for at in (5, -1):
        with finds(run.queue, "out-of-bounds", "`malloc`"):
            run("use", out, at)
    with finds(run.queue, "invalid-free", "not the start"):
        run("drop", 4)
