"""Accesses that the compiler moves together, into windows, blocks and words, do what they do one by one."""

import random

import numpy as np
import pytest

import ndrange as nd

TYPES = {"uchar": np.uint8, "ushort": np.uint16, "uint": np.uint32, "ulong": np.uint64}
ITEMS = 150


def launch(queue, source, *arguments, global_size=ITEMS):
    nd.Program.from_source(source, language="opencl").kernel("k")(*arguments, global_size=global_size, queue=queue)


def statements(chance, width):
    """Each is `target[i] = source[j] * factor + total`, or without a target adds to the total."""
    for _ in range(chance.randint(1, 3)):
        target, source = chance.choice(["p", "q", None]), chance.choice("pq")
        places = list(range(width))[:: chance.choice([1, 1, -1])]
        shift = chance.choice([0, 0, 1, -1])
        for place in places[: chance.choice([width, width, 4])]:
            yield target, place, source, (place + shift) % width, chance.randrange(1, 9)


@pytest.mark.parametrize("seed", range(24))
def test_the_fields_of_a_row(queue, seed):
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    type, width = chance.choice(list(TYPES)), chance.choice([2, 3, 4, 4, 6, 8, 12])
    steps, is_masked = list(statements(chance, width)), chance.random() < 0.6
    body = "".join(
        f"{f'{target}[{place}]' if target else 'total'} = {source}[{other}] * {factor} + total;"
        for target, place, source, other, factor in steps
    )
    row = f"i * {chance.choice([width, 'n'])}"
    source = f"""kernel void k(global {type} *a, global {type} *b, global const int *on, int n) {{
        int i = get_global_id(0); global {type} *p = a + {row}, *q = b + {row}; {type} total = 1;
        if ({"on[i]" if is_masked else 1}) {{ {body} q[0] += total; }}
    }}"""
    arrays = {name: numbers.integers(0, 200, (ITEMS, width)).astype(TYPES[type]) for name in "pq"}
    on = (numbers.random(ITEMS) < 0.7 if is_masked else np.ones(ITEMS)).astype(np.int32)
    on[:64] = 1
    expected, total = {name: array.copy() for name, array in arrays.items()}, np.ones(ITEMS, TYPES[type])
    for target, place, origin, other, factor in steps:
        value = expected[origin][:, other] * TYPES[type](factor) + total
        (expected[target][:, place] if target else total)[:] = value
    expected["q"][:, 0] += total
    expected = {name: np.where(on[:, None], expected[name], arrays[name]) for name in arrays}
    launch(queue, source, *arrays.values(), on, width)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, expected[name], source)


@pytest.mark.parametrize("carry", [0, 1])
@pytest.mark.parametrize("end", ["n", "n - i % 7"])
def test_a_walk_along_a_row_in_place(queue, carry, end):
    source = f"""kernel void k(global uint *a, int n) {{
        int i = get_global_id(0);
        for (int j = 1; j < {end}; j++) a[i * n + j] = a[i * n + j] * 3 + a[i * n + j - {carry}];
    }}"""
    a = np.random.default_rng(0).integers(0, 99, (ITEMS, 23), np.uint32)
    expected, ends = a.copy(), 23 - np.arange(ITEMS) % 7 * (end != "n")
    for j in range(1, 23):
        expected[:, j] = np.where(j < ends, expected[:, j] * 3 + expected[:, j - carry], expected[:, j])
    launch(queue, source, a, 23)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize(("rows", "columns"), [(1, 70), (7, 130)])
def test_rows_that_share_their_loads(queue, rows, columns):
    source = """kernel void k(global const int *a, global const int *b, global int *c, int n) {
        int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), total = 0;
        for (int k = 0; k < n; k++) total += a[y * n + k] * b[k * width + x];
        c[y * width + x] = total;
    }"""
    a, b = (np.random.default_rng(0).integers(-9, 9, shape, np.int32) for shape in ((rows, 5), (5, columns)))
    launch(queue, source, a, b, c := np.zeros((rows, columns), np.int32), 5, global_size=(columns, rows))
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize(
    "loop",
    [
        "do old = *p; while (atomic_cmpxchg(p, old, old + 3) != old);",
        "old = *p; while (atomic_cmpxchg(p, old, old + 3) != old) old = *p;",
    ],
)
def test_an_update_that_retries_counts_every_item(queue, loop):
    source = f"kernel void k(volatile global int *p) {{ int old; p += get_global_id(0) % 2; {loop} }}"
    launch(queue, source, counts := np.zeros(2, np.int32))
    assert counts.tolist() == [3 * ITEMS // 2] * 2


@pytest.mark.parametrize("step", range(7))
def test_pairs_at_a_distance_that_is_an_argument(queue, step):
    source = """kernel void k(global uint *a, uint step, uint n) {
        uint i = get_global_id(0), distance = 1 << step, left = i % distance + i / distance * 2 * distance;
        if (i >= n) return;
        uint x = a[left], y = a[left + distance];
        a[left] = x + y, a[left + distance] = x - y;
    }"""
    a = np.random.default_rng(0).integers(0, 999, 384, np.uint32)
    left, expected = np.flatnonzero(np.arange(384) >> step & 1 == 0)[:ITEMS], a.copy()
    expected[left], expected[left + (1 << step)] = a[left] + a[left + (1 << step)], a[left] - a[left + (1 << step)]
    launch(queue, source, a, step, ITEMS, global_size=192)
    np.testing.assert_array_equal(a, expected)


def test_a_load_does_not_pass_a_store_that_waits_for_its_neighbour(queue):
    source = """kernel void k(global float *a, global int *out) {
        global float *p = a + 4 * get_global_id(0);
        p[2] = 7;
        int before = ((global int *)p)[1];
        p[0] = 3;
        out[get_global_id(0)] = before + ((global int *)p)[2];
    }"""
    launch(queue, source, np.zeros(4 * ITEMS, np.float32), out := np.zeros(ITEMS, np.int32))
    assert out.view(np.float32).tolist() == [7] * ITEMS


RESHAPED = """kernel void k(global const int *in, global int *out, global int *last, int n, int trips) {
  int i = get_global_id(0), y = i / n, x = i - y * n, at, total = 0;
  for (int k = 0; k < trips; k++) last[i] = total += in[y * n + (x + n + k - 1) % n];
  if (x == 0) { at = i + n - 1; total += in[i]; } else if (x == n - 1) { at = y * n; total -= in[i]; } else return;
  out[at] = total;
}"""


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_code_as_an_optimiser_leaves_it(queue, trips):
    grid = np.arange(ITEMS, dtype=np.int32).reshape(3, -1) ** 2
    out, last = np.zeros_like(grid), np.full_like(grid, -1)
    launch(queue, RESHAPED, grid, out, last, grid.shape[1], trips)
    totals = sum((np.roll(grid, 1 - k, axis=1) for k in range(trips)), np.zeros_like(grid))
    np.testing.assert_array_equal(last, totals if trips else -1)
    np.testing.assert_array_equal(out[:, [-1, 0]], totals[:, [0, -1]] + grid[:, [0, -1]] * [1, -1])
    assert not out[:, 1:-1].any()
