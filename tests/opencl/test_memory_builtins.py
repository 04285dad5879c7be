"""Vector and half accesses, copies by a group, and atomics."""

import numpy as np
import pytest


def test_vectors_of_three_are_packed_unless_aligned(run):
    source = """
    kernel void k(global const half *in, global float *floats, global half *halves) {
      vstore3(vload_half3(1, in), 0, floats);
      vstore3(vloada_half3(1, in), 1, floats);
      floats[6] = vload_half(7, in);
      vstore_half3(vload3(1, floats), 0, halves + 1);
      vstorea_half3((double3)(7, 8, 9), 1, halves);
    }"""
    floats, halves = np.zeros(8, "f4"), np.zeros(8, "f2")
    run(source, np.arange(8, dtype="f2"), floats, halves)
    assert floats.tolist() == [3, 4, 5, 4, 5, 6, 7, 0]
    assert halves.tolist() == [0, 4, 5, 6, 7, 8, 9, 0]


def test_halves_are_stored_with_each_rounding(run):
    source = """
    kernel void k(global half *out, float2 x) {
      vstore_half2(x, 0, out), vstore_half2_rtz(x, 1, out), vstore_half2_rtp(x, 2, out), vstore_half2_rtn(x, 3, out);
    }"""
    out = np.zeros((4, 2), "f2")
    run(source, out, (2049.5, -1e6))
    assert out.tolist() == [[2050, -np.inf], [2048, -65504], [2050, -65504], [2048, -np.inf]]


def test_a_group_copies_together(run):
    source = """
    kernel void k(global const int3 *in, global int3 *out) {
      local int3 tile[21];
      size_t group = get_group_id(0);
      prefetch(in, 21);
      event_t done = async_work_group_strided_copy(tile, in + group, 21, 2, 0);
      wait_group_events(1, &done);
      if (get_local_linear_id() == 5) tile[0] = -tile[0];
      barrier(CLK_LOCAL_MEM_FENCE);
      done = async_work_group_copy(out + 21 * group, tile, 21, 0);
      wait_group_events(1, &done);
    }"""
    given, out = np.arange(42 * 4, dtype="i4").reshape(42, 4), np.zeros((2, 21, 4), "i4")
    run(source, given, out, global_size=(8, 2), local_size=(4, 2))
    wanted = np.stack([given[0::2], given[1::2]])
    wanted[:, 0] *= -1
    np.testing.assert_array_equal(out[..., :3], wanted[..., :3])


@pytest.mark.parametrize(("code", "prefix"), [("i4", "atomic"), ("u4", "atomic"), ("i8", "atom"), ("u8", "atom")])
def test_atomics_of_opencl_1(run, c_type, code, prefix):
    source = """
    kernel void k(global T *out) {
      local T count;
      T i = get_global_id(0);
      if (get_local_id(0) == 0) count = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      A(add)(out, A(inc)(&count)), A(sub)(out + 1, 2), A(dec)(out + 2);
      A(min)(out + 3, i - 5), A(max)(out + 4, i - 5);
      A(or)(out + 5, i), A(and)(out + 6, ~i), A(xor)(out + 7, i & 64);
      if (A(cmpxchg)(out + 8, 200, 1) == 200) A(add)(out + 9, A(xchg)(out + 10, 7));
      mem_fence(CLK_GLOBAL_MEM_FENCE);
    }"""
    out = np.full(11, 200, code)
    run(source, out, options=f"-DT={c_type(code)} '-DA(f)={prefix}_##f'", global_size=96, local_size=48)
    least, greatest = (-5, 200) if code[0] == "i" else (0, np.iinfo(code).max)
    assert out.tolist() == [200 + 47 * 48, 8, 104, least, greatest, 255, 128, 200, 1, 400, 7]


def test_atomics_of_opencl_2(run):
    source = """
    kernel void k(global atomic_int *n, global atomic_float *x, global atomic_flag *flag) {
      int i = get_global_id(0);
      memory_order order = i & 1 ? memory_order_relaxed : memory_order_acq_rel;
      atomic_fetch_add_explicit(n, i, order, memory_scope_device);
      atomic_fetch_min(n + 1, -i);
      int seen = atomic_load_explicit(n + 2, memory_order_relaxed);
      while (!atomic_compare_exchange_weak(n + 2, &seen, seen + 3)) {}
      atomic_fetch_sub(x, 0.5f), atomic_fetch_max(x + 1, (float)i);
      float zero = 0;
      if (atomic_compare_exchange_strong(x + 2, &zero, 2.5f)) atomic_store(n + 3, atomic_exchange(n + 4, 9) + 1);
      if (!atomic_flag_test_and_set(flag))
        atomic_fetch_add(n + 5, 1), atomic_flag_clear(flag + 1), atomic_init(n + 6, 4);
      atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_all_devices);
    }"""
    n, x, flags = np.zeros(7, "i4"), np.zeros(3, "f4"), np.array([0, 1], "i4")
    run(source, n, x, flags, global_size=100)
    assert (n.tolist(), x.tolist(), flags.tolist()) == ([4950, -99, 300, 1, 9, 1, 4], [-50, 99, 2.5], [1, 0])
