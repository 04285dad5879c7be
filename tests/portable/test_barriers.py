"""Items that return, fault or disagree around barriers, on every device. OpenCL's would hang, were they left to."""

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler.artifacts import Facts, Target
from ndrange.runtime.code import variant_listeners

GROUP = 48


def early_return(values, limits):
    tile, me, i = nd.local_array(GROUP, np.int32), nd.local_id(0), nd.global_id(0)
    tile[me] = 0
    if me >= limits[nd.group_id(0)]:
        return
    for step in range(len(limits)):
        tile[me] = values[i] + step
        nd.barrier()
        values[i] = tile[(me + 1) % GROUP]
        nd.barrier()


def return_in_an_endless_loop(values, limits):
    me, rounds = nd.local_id(0), 0
    while True:
        if rounds == (me + limits[nd.group_id(0)]) % 5:
            values[nd.global_id(0)] = rounds
            return
        nd.barrier()
        rounds += 1


def last_trips_without_a_barrier(values, limits):
    step = 2 * len(limits) + 2
    while step > 0:
        values[nd.global_id(0)] += step
        if step >= len(limits):
            nd.barrier()
        step //= 2


def trips_from_memory(values, limits):
    for _ in range(limits[nd.group_id(0)]):
        values[nd.global_id(0)] += 1
        nd.barrier()
    values[nd.global_id(0)] += 1
    nd.barrier()


def _rotated(limit):
    values = np.zeros(GROUP, np.int32)
    for step in range(3):
        values[:limit] = np.roll(np.where(np.arange(GROUP) < limit, values + step, 0), -1)[:limit]
    return values


CASES = [
    (early_return, _rotated, False),
    (return_in_an_endless_loop, lambda limit: (np.arange(GROUP) + limit) % 5, False),
    (last_trips_without_a_barrier, lambda limit: np.full(GROUP, 15), False),
    (trips_from_memory, lambda limit: np.full(GROUP, limit + 1), True),
]
LIMITS = np.array([0, 17, GROUP], np.int32)


@pytest.mark.parametrize(("function", "expected"), [case[:2] for case in CASES])
def test_the_rest_of_the_group_goes_on(queue, function, expected):
    values = np.zeros(3 * GROUP, np.int32)
    nd.kernel(function)(values, LIMITS, num_groups=3, local_size=GROUP, queue=queue)
    np.testing.assert_array_equal(values, np.concatenate([expected(limit) for limit in LIMITS]))


@pytest.mark.parametrize(("function", "is_state_machine"), [case[::2] for case in CASES])
def test_only_barriers_that_depend_on_memory_need_state_machines(function, is_state_machine):
    variant_listeners.append(lambda code, facts: codes.append(code))
    try:
        codes = []
        nd.kernel(function)(np.zeros(GROUP, np.int32), LIMITS, num_groups=1, local_size=GROUP, queue=nd.Queue("cpu"))
    finally:
        variant_listeners.pop()
    compiled = codes[0].unit.compile(codes[0].name, Target("spirv", "gpu"), Facts(1, (GROUP, 1, 1)))
    assert bool(compiled.notes) == is_state_machine


def test_a_fault_ends_a_long_loop_before_its_group_uses_what_is_missing(queue):
    @nd.kernel
    def exchange(values, seen, trips):
        tile, me = nd.local_array(GROUP, np.int32), nd.local_id(0)
        for trip in range(trips):
            tile[me] = values[me + trip]
            nd.barrier()
            seen[me] = tile[GROUP - 1 - me]
            nd.barrier()

    values, seen = nd.asarray(np.arange(GROUP + 2, dtype=np.int32), queue=queue), nd.zeros(GROUP, np.int32, queue=queue)
    with pytest.raises(nd.KernelError) as caught:
        exchange(values, seen, 2**40, num_groups=1, local_size=GROUP).wait()
    assert (caught.value.index, caught.value.work_item) == ((GROUP + 2,), (GROUP - 1, 0, 0))
    np.testing.assert_array_equal(seen.numpy(), np.arange(GROUP)[::-1] + 2)


RECURSIVE = """
__device__ int odd(int n, int *calls);
__device__ int even(int n, int *calls) { int own[] = {n, 2, 3}; ++*calls; return n ? odd(n - 1, own) + own[n % 3] : 1; }
__device__ int odd(int n, int *calls) { ++*calls; return n ? even(n - 1, calls) + (n > 1 ? odd(n - 2, calls) : 0) : 0; }
__device__ int down(int n) { return n ? down(n - 1) * 3 % 1001 + n : 0; }
extern "C" __global__ void walk(int *out, int depth) {
    int calls = 0, mine = even(threadIdx.x % 9, &calls);
    out[threadIdx.x] = mine;
    __syncthreads();
    out[32 + threadIdx.x] = out[31 - threadIdx.x] + calls + down(depth);
}"""


def test_recursion(queue):
    kernel, outs = nd.Program.from_source(RECURSIVE, language="cuda").kernel("walk"), np.zeros((2, 64), np.int32)
    for out, each in zip(outs, (queue, nd.Queue("cpu")), strict=True):
        kernel(out, 12, num_groups=1, local_size=32, queue=each)
    assert outs[0].tolist() == outs[1].tolist() and outs[0, :4].tolist() == [1, 2, 4, 8]
    if queue.device.backend == "opencl":
        with pytest.raises(nd.KernelError, match="nested more than 64 deep"):
            kernel(outs[0], 70, num_groups=1, local_size=32, queue=queue)


def test_local_and_private_memory_outlast_a_grid_barrier(queue):
    source = """#include <cooperative_groups.h>
    extern "C" __global__ void keep(int *values) {
        extern __shared__ int extra[];
        __shared__ int tile[8];
        int mine[4], t = threadIdx.x, i = blockIdx.x * 8 + t;
        for (int k = 0; k < 4; k++) mine[k] = 100 * k;
        tile[t] = extra[t] = values[i] = i;
        cooperative_groups::this_grid().sync();
        int next = values[(i + 8) % (8 * gridDim.x)];
        cooperative_groups::this_grid().sync();
        values[i] = next + tile[7 - t] + extra[t ^ 1] + mine[next & 3];
    }"""
    if not queue.device.properties.cooperative:
        pytest.skip("needs cooperative launches")
    values, i = np.zeros(40, np.int32), np.arange(40)
    kernel = nd.Program.from_source(source, language="cuda").kernel("keep")
    kernel(values, num_groups=5, local_size=8, local_memory=32, cooperative=True, queue=queue)
    np.testing.assert_array_equal(values, (i + 8) % 40 + (i ^ 7) + (i ^ 1) + 100 * (i & 3))


def test_a_loaded_value_outlives_a_barrier_and_a_store(queue):
    """PoCL 7.1 would load it again."""

    @nd.kernel(check_bounds=False)
    def kernel(values):
        tile, me = nd.local_array(64, np.int32), nd.local_id(0)
        tile[me] = values[me]
        nd.barrier()
        opposite, following = tile[63 - me], values[me + 1]
        nd.barrier()
        tile[me] = values[me] = -1
        nd.barrier()
        values[me] = opposite * 100 + following + tile[me ^ 1]

    kernel(values := np.arange(65, dtype=np.int32), global_size=64, local_size=64, queue=queue)
    assert values[:64].tolist() == [(63 - me) * 100 + me for me in range(64)]


def test_items_part_ways_after_a_conditional_barrier(queue):
    """PoCL 7.1 would send them all the way of the first."""
    source = """
        kernel void k(global uint *values, uint n) {
            local uint tile[64];
            uint me = get_local_id(0), a = me;
            if (n & 1) {
                tile[me] = values[me];
                barrier(CLK_LOCAL_MEM_FENCE);
                a += tile[63 - me];
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me % n) return;
            }
            values[me] = a + 1000;
        }"""
    values = np.arange(64, dtype=np.uint32)
    nd.Program.from_source(source).kernel("k")(values, 3, global_size=64, local_size=64, queue=queue)
    assert values.tolist() == [me if me % 3 else 1063 for me in range(64)]
