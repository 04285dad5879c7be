"""Kernels that once went wrong, shrunk from generated ones. Those that concern one back end are among its tests."""

import numpy as np
import pytest

import ndrange as nd


def test_rows_keep_what_they_loaded_over_a_barrier(queue):
    """The rows that the CPU's last gang lacks must not overwrite what those of the first have saved."""
    source = """
        kernel void k(global int *out) {
            local int tile[27];
            int x = get_local_id(0), y = get_local_id(1), z = get_local_id(2), me = x + 3 * y + 9 * z;
            tile[me] = 10 + me;
            barrier(CLK_LOCAL_MEM_FENCE);
            int seen = tile[get_global_id(1) & 3];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[x + get_global_size(0) * (get_global_id(1) + get_global_size(1) * z)] = seen;
        }"""
    out = np.zeros((3, 6, 3), np.int32)
    nd.Program.from_source(source).kernel("k")(out, global_size=(3, 6, 3), local_size=(3, 3, 3), queue=queue)
    np.testing.assert_array_equal(out, 10 + np.indices(out.shape)[1] % 4)


@nd.kernel
def remainders(out, factor):
    out[nd.global_id(0)] = (nd.global_id(0) + nd.local_id(0)) * factor % 7


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
@pytest.mark.parametrize(("size", "factor"), [(17, 1), (33, 1), (33, 2**40)])
def test_a_lone_last_item_stores_no_more_than_its_element(queue, dtype, size, factor):
    room = np.full(size + 8, 99, dtype)
    remainders(room[:size], factor, global_size=size, local_size=size, queue=queue)
    assert room.tolist() == [2 * i * factor % 7 for i in range(size)] + [99] * 8


def test_items_differ_on_a_loop_round_one_that_they_agree_on(queue):
    source = """kernel void k(global uint *out, global const uint *in, int n) {
      uint me = get_global_id(0), trip = 0, total = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      do for (int k = 0; k != n; k++) total = total * 3 + in[me + k]; while (++trip < me % 4);
      out[me] = total;
    }"""
    out, values = np.zeros(96, np.uint32), np.arange(99, dtype=np.uint32)
    nd.Program.from_source(source).kernel("k")(out, values, 3, global_size=96, local_size=96, queue=queue)
    terms = [[me, me + 1, me + 2] * max(me % 4, 1) for me in range(96)]
    assert out.tolist() == [np.polyval(each, 3) for each in terms]


def test_items_keep_their_own_field_of_a_struct_round_a_loop_with_a_barrier(queue):
    source = """typedef struct { uchar tag; short part; uint word; ulong wide; char pair[2]; } Record;
    kernel void k(global uint *out, global const uint *in, global Record *records, int trips, int n, Record given) {
      int t = get_local_id(0);
      uint a = t;
      Record r = given;
      for (int trip = 0; trip < trips; trip++) {
        for (int k = 0; k < n; k++) r.wide = (uint)r.wide * 3 + in[k + t];
        barrier(CLK_LOCAL_MEM_FENCE);
      }
      switch (in[t] & 3) {
        case 0: case 1: a ^= 7 / (records[t].word | 1); break;
        case 3: records[t] = r; atomic_max(out + 96, r.pair[t & 1]);
      }
      out[t] = a ^ r.wide;
    }"""
    kernel, out = nd.Program.from_source(source).kernel("k"), np.zeros(97, np.uint32)
    records = np.zeros(96, kernel.signature.arguments[2].dtype)
    kernel(
        out,
        np.arange(99, dtype=np.uint32),
        records,
        2,
        3,
        records[0].copy(),
        global_size=96,
        local_size=96,
        queue=queue,
    )
    assert out[:96].tolist() == [t ^ 7 * (t % 4 < 2) ^ np.polyval([t, t + 1, t + 2] * 2, 3) for t in range(96)]


@pytest.mark.parametrize("size", [(1, 48), (1, 1)])
def test_each_item_of_a_column_runs_once(queue, size):
    source = """kernel void k(global uint *out, global uint *runs, global const uint *in, int p, int q, int s) {
      int me = get_global_id(0) + get_global_size(0) * get_global_id(1), t = get_local_id(1);
      uint own[4] = {1, 2, 3, 4}, w = q;
      local uint tile[48];
      if (q > get_global_id(0)) {
        if (p & 1) return;
        runs[me] += 1;
      } else for (int k = 0; k < p; k++) w = w * 3 + in[me + k];
      tile[t] = own[s & 3];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[me] = tile[get_local_size(1) - 1 - t] ^ w;
    }"""
    out, runs, values = (np.zeros(size[1], np.uint32) for _ in range(3))
    kernel = nd.Program.from_source(source).kernel("k")
    kernel(out, runs, values, 2, 8, 0, global_size=size, local_size=size, queue=queue)
    np.testing.assert_array_equal(runs, 1)
    np.testing.assert_array_equal(out, 9)
