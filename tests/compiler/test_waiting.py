"""Kernels whose items wait for each other in ways that lanes in lock step cannot serve."""

import numpy as np
import pytest

import ndrange as nd


def run(queue, source, size=96, groups=2):
    out = np.zeros(size * groups, np.int32)
    kernel = nd.Program.from_source(source, language="opencl", options="-cl-std=CL2.0").kernel("k")
    kernel(out, num_groups=groups, local_size=size, queue=queue)
    return out


@pytest.fixture(autouse=True)
def independent_items(queue):
    if not str(queue.device).startswith(("cpu", "cuda")):
        pytest.skip("only the CPU and CUDA promise that a waiting item lets its neighbours run")


def test_a_lock_shared_by_the_lanes_of_one_warp(queue):
    source = """
        kernel void k(volatile global int *out) {
          while (atomic_cmpxchg(out, 0, 1) != 0);
          mem_fence(CLK_GLOBAL_MEM_FENCE);
          out[1] = out[1] + 1;
          mem_fence(CLK_GLOBAL_MEM_FENCE);
          atomic_xchg(out, 0);
        }"""
    assert run(queue, source)[:2].tolist() == [0, 192]


def test_each_item_waits_for_the_one_after_it(queue):
    source = """
        kernel void k(global atomic_int *out) {
          int i = get_global_id(0), seen = 0;
          if (get_local_id(0) != 95) while ((seen = atomic_load(out + i + 1)) == 0);
          atomic_store(out + i, seen + 1);
        }"""
    assert run(queue, source).tolist() == [*range(96, 0, -1)] * 2


def test_a_barrier_waits_for_the_items_that_skip_it_and_return(queue):
    source = """
        kernel void k(global int *out) {
          local int late[96];
          int t = get_local_id(0), seen = -1;
          if (t < 32) { barrier(CLK_LOCAL_MEM_FENCE); seen = late[t + 64]; }
          late[t] = 1000 + t;
          out[get_global_id(0)] = seen;
        }"""
    assert run(queue, source).tolist() == [*range(1064, 1096), *[-1] * 64] * 2


def test_recursion(queue):
    source = """
        int fibonacci(int n) { return n < 2 ? n + get_local_id(0) % 2 : fibonacci(n - 1) + fibonacci(n - 2); }
        kernel void k(global int *out) { out[get_global_id(0)] = fibonacci(10); }"""
    assert run(queue, source).tolist() == [55, 144] * 96
