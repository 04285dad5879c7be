"""A parameter may point to a variable that the same code also reaches by its name."""

import numpy as np
import pytest

import ndrange as nd


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (int i = 0; i < n; i++) { *p += 1; totals[0] += 2; } *out = *p;", 15),
        ("int before = *p; totals[n - 5] = 7; *out = *p - before;", 7),
        ("atomicAdd(p, n); *out = atomicAdd(totals, 0);", 5),
        ("add_up(totals, n, 1); *out = totals[0];", 30),
    ],
    ids=["summed in a loop", "read again", "updated atomically", "passed down a recursion"],
)
def test_a_variable_and_a_parameter_are_one_place(queue, body, expected):
    source = f"""__device__ int totals[2];
    __device__ void add_up(int *p, int n, int depth) {{
        for (int i = 0; i < n; i++) {{ *p += 1; totals[0] += 2; }}
        if (depth) add_up(p, n, depth - 1);
        totals[1]++;
    }}
    __global__ void k(int *p, int *out, int n) {{ {body} }}"""
    program, out = nd.Program.from_source(source, language="cuda"), np.zeros(1, np.int32)
    program.kernel("k")(program.variable("totals", queue=queue), out, 5, global_size=1, queue=queue)
    assert out[0] == expected
