"""Generated stencils over rows long enough to have an interior, against NumPy."""

import random

import numpy as np
import pytest

import ndrange as nd

# An index that is right for any `{i}` within a width of the row, and a test of it: as C and NumPy both read them.
INDICES = (
    "min(max({i}, 0), {n} - 1)",
    "max(min({i}, {n} - 1), 0)",
    "({i} + {n}) % {n}",
    "({n} - 1 - ({i} + {n}) % {n})",
    "where({i} < 0, -({i}) - 1, where({i} >= {n}, 2 * {n} - 1 - ({i}), {i}))",
)
TESTS = ("{i} >= 0", "{i} < {n}", "{i} != 0", "{i} == {n} - 1", "{i} > 3", "{n} <= {i}", "{i} < 100", "{i} % 3 == 0")
NUMPY = {"min": np.minimum, "max": np.maximum, "where": np.where}


def taps(chance, reaches):
    for _ in range(chance.randint(2, 6)):
        places = [{"i": f"({i} + {chance.randint(-reach, reach)})", "n": n} for (i, n), reach in reaches.items()]
        x, y = (chance.choice(INDICES).format(**place) for place in places)
        test = chance.choice(TESTS).format(**chance.choice(places)) if chance.random() < 0.6 else "x == x"
        yield test, f"a[{y} * w + {x}] * {chance.randint(1, 9)}"


@pytest.mark.parametrize("seed", range(12))
def test_a_stencil(queue, seed):
    chance = random.Random(seed)
    w, h = chance.choice([2, 31, 64, 97, 200, 333]), chance.choice([1, 3, 9])
    terms, is_flat = list(taps(chance, {("x", "w"): min(w, 3), ("y", "h"): 1})), chance.random() < 0.5
    ids = "get_global_id(0), y = get_global_id(1)"
    if is_flat:
        position = f"({chance.choice(['int', 'uint', 'size_t'])})get_global_id(0)"
        ids = f"{position} % w, y = {position} / w"
    source = f"""#define where(test, a, b) ((test) ? (a) : (b))
    kernel void k(global const int *a, global int *out, int w, int h) {{
        int x = {ids}, total = 0;
        if (x >= w || y >= h) return;
        {"".join(f"if ({test}) total += {value};" for test, value in terms)}
        out[y * w + x] = total;
    }}"""
    a, out = np.random.default_rng(seed).integers(0, 999, w * h, np.int32), np.zeros((h, w), np.int32)
    y, x = np.indices((h, w))
    spare, kernel = chance.choice([0, 5]), nd.Program.from_source(source, language="opencl").kernel("k")
    kernel(a, out, w, h, global_size=w * h + spare if is_flat else (w + spare, h), queue=queue)
    names = NUMPY | {"a": a, "x": x, "y": y, "w": w, "h": h}
    np.testing.assert_array_equal(out, sum(eval(test, names) * eval(value, names) for test, value in terms), source)
