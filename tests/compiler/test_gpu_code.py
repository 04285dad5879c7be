"""Kernels that LLVM or NVIDIA's assembler would get wrong. Without a GPU, the PTX is looked at."""

import re

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.build import compile_kernel
from ndrange.compiler.targets import parse_target
from ndrange.frontends.clang import translate

PARTS = """
kernel void k(global const float *in, global ushort *halves, global uchar *bytes, global uint *words) {
  halves[0] = as_uint(in[0] + in[0]);
  bytes[0] = as_uint(in[0] * in[0]);
  words[0] = as_ulong(in[0] / 3.0);
}"""
UNWRITTEN = """
kernel void k(global int *out) {
  local int never;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (never == 12345) out[1] = 1;
  out[0] = 1;
}"""
HALO = """
kernel void k(global const int *in, global int *out) {
  local int tile[10];
  int i = get_global_id(0), t = get_local_id(0);
  tile[t + 1] = in[i];
  if (t == 0) tile[0] = 0, tile[9] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t == 0 && i > 0) tile[0] = in[i - 1];
  if (t == 7 && i + 1 < get_global_size(0)) tile[9] = in[i + 1];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = tile[t] + tile[t + 2];
}"""


def ptx(source):
    module = translate(source, language="opencl").module
    facts = Facts(local_size=(8, 1, 1), disjoint=True)
    return compile_kernel(module, "k", parse_target("cuda:sm_90"), facts).code.decode()


def kernel(source):
    return nd.Program.from_source(source, language="opencl").kernel("k")


def test_part_of_a_float_is_stored_as_bits(queue):
    x, outputs = np.float32([60.1487]), [np.zeros(1, dtype) for dtype in (np.uint16, np.uint8, np.uint32)]
    kernel(PARTS)(x, *outputs, global_size=1, queue=queue)
    for out, whole in zip(outputs, (x + x, x * x, x.astype(np.float64) / 3), strict=True):
        assert out[0] == whole.view(out.dtype)[0]


def test_ptx_cuts_a_register_before_it_stores_part_of_it():
    assert re.findall(r"st\.global\.b\d+ .*, %([a-z]+)", ptx(PARTS)) == ["cut"] * 3


def test_a_branch_on_unwritten_local_memory_goes_one_way_or_the_other(queue):
    if queue.device.backend in ("opencl", "level_zero"):
        pytest.skip("the driver's own compiler decides what undefined code does")
    kernel(UNWRITTEN)(out := np.zeros(2, np.int32), global_size=1, queue=queue)
    assert out[0] == 1


@pytest.mark.parametrize(("source", "stores"), [(UNWRITTEN, 2), (HALO, 1)], ids=["unwritten", "halo"])
def test_ptx_keeps_every_store(source, stores):
    assert ptx(source).count("st.global") == stores


def test_ptx_takes_a_root_only_behind_its_test():
    text = ptx("kernel void k(global float *x) { x[0] = x[0] < 0 ? 0 : sqrt(x[0]); }")
    assert text.index("bra") < text.index("sqrt.rn")


def test_a_halo_is_loaded_before_its_branches(queue):
    before_last_load = ptx(HALO).rpartition("ld.global")[0].rpartition("bar.sync")[2]
    assert "st.shared" not in before_last_load
    values, out = np.arange(32, dtype=np.int32) ** 2, np.zeros(32, np.int32)
    kernel(HALO)(values, out, global_size=32, local_size=8, queue=queue)
    np.testing.assert_array_equal(out, np.convolve(values, [1, 0, 1], "same"))


NEGATED = "kernel void k(global const long *in, global int *out) { out[0] = (-(int)(in[0] * in[1] >> 9) >> 1) + 94; }"


def test_a_negation_is_shifted_as_it_stands(queue):
    out = np.zeros(1, np.int32)
    kernel(NEGATED)(np.int64([7, 512]), out, global_size=1, queue=queue)
    assert out[0] == 90


def test_ptx_has_no_negation_to_fold_into_a_shift():
    assert re.search(r"not\.b32.*\n\s*shr\.s32", ptx(NEGATED))
