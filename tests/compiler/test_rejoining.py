"""Sub-group functions without a mask take all lanes on their path, however far those have drifted apart."""

import numpy as np
import pytest
from differential.compare import configured

import ndrange as nd
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.build import compile_kernel
from ndrange.compiler.targets import parse_target
from ndrange.frontends.clang import translate

SOURCE = """
#define DRIFT for (int k = 0; k < t % 5; k++) {{ if (atomic_xor(sum, k) == 99) continue; atomic_or(sum, in[t + k]); }}
#define COUNT out[t] = out[t] * 33 + sub_group_ballot_bit_count(sub_group_ballot(1));
kernel void k(global uint *out, global const uint *in, global uint *sum, int n) {{
  int t = get_local_id(0);
  {}
}}"""
LANES = np.arange(40)
PATHS = {
    "DRIFT COUNT": [LANES >= 0],
    "if (t % 3) { DRIFT COUNT }": [LANES % 3 != 0],
    "if (t % 3 == 0) return; DRIFT COUNT": [LANES % 3 != 0],
    "if (t & 1) { DRIFT COUNT } else { COUNT } DRIFT COUNT": [LANES % 2 == 1, LANES % 2 == 0, LANES >= 0],
    "for (int j = 0; j < t % 4; j++) { DRIFT COUNT } COUNT": [*(j < LANES % 4 for j in range(3)), LANES >= 0],
    "int j = 0; while (j++ < n) { COUNT if (t & j) continue; DRIFT }": [LANES >= 0] * 3,
}


def check_counts(queue, path):
    out, expected = np.zeros(40, np.uint32), np.zeros(40, np.uint32)
    kernel = nd.Program.from_source(SOURCE.format(path), language="opencl").kernel("k")
    kernel(out, np.ones(48, np.uint32), np.zeros(1, np.uint32), 3, global_size=40, local_size=40, queue=queue)
    for there in PATHS[path]:
        counts = np.bincount(LANES // 32, there)[LANES // 32]
        expected[there] = expected[there] * 33 + counts[there]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("path", PATHS)
def test_a_ballot_counts_every_lane_on_its_path(queue, path):
    check_counts(queue, path)


@pytest.mark.parametrize("configuration", ["general", "sanitizers"])
@pytest.mark.parametrize("path", PATHS)
def test_so_it_does_in_state_machines_and_with_sanitizers(queue, configuration, path):
    with configured(queue.device, [configuration]) as other:
        check_counts(other, path)


@pytest.mark.parametrize(
    ("source", "language"),
    [
        *((SOURCE.format(path), "opencl") for path in PATHS),
        ('extern "C" __global__ void k(int *x) { x[threadIdx.x] = __shfl(x[threadIdx.x], 1); }', "hip"),
    ],
)
def test_ptx_does_not_ask_which_lanes_happen_to_be_together(source, language):
    module = translate(source, language=language).module
    code = compile_kernel(module, "k", parse_target("cuda:sm_90"), Facts(local_size=(40, 1, 1))).code
    assert b"vote.sync" in code
    assert b"activemask" not in code
