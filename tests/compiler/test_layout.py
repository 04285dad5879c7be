"""What the vectorizer makes of common kinds of kernel, at each vector width, by the notes that it leaves."""

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler import build
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import parse_target
from ndrange.frontends.clang import translate

TARGETS = ["cpu:avx512", "cpu:avx2", "cpu:neon"]


def notes(body, target="cpu:avx512", local_size=None, rank=1):
    source = f"""
        kernel void k(global float *out, global const float *in, global int *table, int n) {{
          int x = get_global_id(0), y = get_global_id(1);
          {body}
        }}"""
    module = translate(source, language="opencl").module
    facts = Facts(len(local_size or (1,) * rank), local_size and (*local_size, 1, 1)[:3], disjoint=True)
    compiled = build.compile_kernel(module, "k", parse_target(target), facts)
    assert compiled.code
    return [(note.location.line, note.message) for note in compiled.notes]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("body", "local_size"),
    [
        ("if (x < n) out[x] = in[n - x] + in[2 * x + 1] + in[x / 2] + in[x ^ 3];", None),
        ("float own[40]; for (int i = 0; i < n; i++) own[i] = in[i * n + x]; out[x] = own[n / 2];", None),
        ("local float t[8][9]; t[y & 7][x & 7] = in[y * n + x]; barrier(1); out[y * n + x] = t[0][x & 7];", (8, 8)),
        ("local float t[100]; if (x >= n) return; t[get_local_id(0)] = 1; barrier(1); out[x] = t[3];", (100,)),
        ("for (int i = x; i < n; i += 256) { out[i] += 1; barrier(2); }", (64,)),
        ("if (in[x] > 0) atomic_inc(table);", None),
    ],
)
def test_no_gathers_and_nothing_scalar(target, body, local_size):
    ((_, summary),) = notes(body, target, local_size)
    assert "work-items run at once" in summary


def test_lanes_follow_the_axis_that_is_contiguous():
    assert notes("out[x * n + y] = in[x * n + y];", rank=2) == [(2, "32 work-items run at once, along dimension 1")]


def test_a_gather_is_explained_at_its_line():
    body = "float v = in[x];\n v += in[table[x]];\n out[x] = exp(v) / sqrt(v);"
    assert notes(body)[1:] == [(5, "this load is a gather: the address is computed per work-item")]


def test_a_clamped_index_is_tried_as_a_plain_load():
    assert "only where its lanes are not neighbours" in notes("out[x] = in[clamp(x - 1, 0, n)];")[1][1]


def test_a_ragged_loop_of_gathers_runs_scalar():
    body = "float s = 0; for (int j = table[x]; j < table[x + 1]; j++) s += in[j] * in[table[j]]; out[x] = s;"
    assert "as scalar code" in notes(body)[0][1]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while (atomic_cmpxchg(table, 0, 1)); out[0] += 1; atomic_xchg(table, 0);", "may wait for another work-item"),
        ("if (in[x] > 0) barrier(2); out[x] = 1;", "may disagree on this test"),
        ("if (n) goto in_loop; again: out[x] += 1; in_loop: if (out[x] < 9) goto again;", "`goto` enters a loop"),
    ],
)
def test_state_machines_are_explained(body, reason):
    ((_, summary),) = notes(body, local_size=(64,))
    assert "as state machines" in summary
    assert reason in summary


def test_a_retry_loop_is_not_taken_for_a_spin():
    body = "int seen = *table, old; do { old = seen; } while ((seen = atomic_cmpxchg(table, old, old + x)) != old);"
    assert "state machines" not in notes(body)[0][1]


@nd.kernel
def add_position(out):
    column, row = nd.global_id(0), nd.global_id(1)
    out[row, column] += 100 * row + column


def test_rows_of_any_width_and_views_of_any_stride(queue):
    for width in (1, 2, 3, 5, 12, 16, 17, 40, 3, 1):
        for view in (lambda a: a, lambda a: a.T.copy().T, lambda a: a[:, ::-1], lambda a: a.repeat(2, 1)[:, ::2]):
            out = view(np.zeros((37, width), np.int32))
            add_position(out, global_size=(width, 37), queue=queue)
            np.testing.assert_array_equal(out, 100 * np.arange(37)[:, None] + np.arange(width))


def clamp(index, size):
    return min(max(index, 0), size - 1)


@pytest.mark.parametrize("width", [1, 37, 200])
def test_the_interior_and_the_edges_of_a_stencil_agree(queue, width):
    @nd.kernel
    def blur(a, out):
        x, y, total = nd.global_id(0), nd.global_id(1), 0
        for dx in (-2, 0, 1):
            total += a[clamp(y + dx, len(a)), clamp(x + dx, a.shape[1])] + a[y, (x + dx) % a.shape[1]]
            if x != 0 and x + dx < a.shape[1] and x + dx >= 0:
                total += 3 * a[y, x + dx]
        out[y, x] = total

    a = np.random.default_rng(0).integers(0, 1000, (5, width), np.int32)
    x, y, expected = np.arange(width), np.arange(5)[:, None], 0
    for dx in (-2, 0, 1):
        beside, is_inside = np.clip(x + dx, 0, width - 1), (x != 0) & (x + dx < width) & (x + dx >= 0)
        expected += a[np.clip(y + dx, 0, 4), beside] + np.roll(a, -dx, 1) + 3 * a[y, beside] * is_inside
    blur(a, out := np.zeros_like(a), global_size=(width, 5), queue=queue)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("reach", [-1, 0, 3])
def test_a_loop_over_a_window_makes_its_trips(queue, reach):
    source = """kernel void k(global const int *centres, global int *out, int reach) {
        int i = get_global_id(0), x = centres[i];
        for (int u = x - reach; u <= x + reach; u += 2) out[i] += u;
    }"""
    centres, out = np.arange(-20, 20, dtype=np.int32) ** 3, np.zeros(40, np.int32)
    nd.Program.from_source(source, language="opencl").kernel("k")(centres, out, reach, global_size=40, queue=queue)
    assert out.tolist() == [sum(range(x - reach, x + reach + 1, 2)) for x in centres]


def test_the_sine_and_cosine_of_one_angle_are_told_apart(queue):
    @nd.kernel
    def waves(x, out):
        i = nd.global_id(0)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = np.cos(x[i]), np.sin(x[i]), np.cos(x[i]), np.sin(2 * x[i])

    x, out = np.float32([0.3, -2, 1e9]), np.zeros((3, 4), np.float32)
    waves(x, out, global_size=3, queue=queue)
    np.testing.assert_allclose(out.T, [np.cos(x), np.sin(x), np.cos(x), np.sin(2 * x)], atol=1e-6)


@pytest.mark.parametrize(
    ("loop", "waits"),
    [
        ("do old = *p; while (atomic_cmpxchg(p, old, old + x) != old);", False),
        ("old = *p; while (atomic_cmpxchg(p, old, old + x) != old) old = *p;", False),
        ("do { old = *p; if (old > x) break; } while (atomic_cmpxchg(p, old, x) != old);", False),
        ("do old = *p; while (old != 0 || atomic_cmpxchg(p, old, 1) != old);", True),
        ("do old = *p & ~1; while (atomic_cmpxchg(p, old, old | 1) != old);", True),
        ("do old = p[1]; while (atomic_cmpxchg(p, old, 1) != old);", True),
    ],
)
def test_a_swap_that_retries_runs_in_step_and_a_lock_does_not(loop, waits):
    assert ("may wait" in notes(f"volatile global int *p = table; int old; {loop}")[0][1]) == waits


@pytest.mark.parametrize("type", ["int", "uint", "long"])
@pytest.mark.parametrize(("first", "width"), [(0, 1), (0, 64), (5, 100), (-150, 70), (0, -90), (2**31 - 400, 1000)])
def test_a_flat_position_is_split_into_row_and_column(queue, type, first, width):
    source = f"""kernel void k(global long2 *out, int first, int width) {{
        {type} i = (int)get_global_id(0) + first, w = width;
        out[get_global_id(0)] = (long2)(i / w, i % w);
    }}"""
    kernel, out = nd.Program.from_source(source, language="opencl").kernel("k"), np.zeros((300, 2), np.int64)
    kernel(out, first, width, global_size=300, queue=queue)
    i, w = (np.int64(number) % 2**32 if type == "uint" else number for number in (first + np.arange(300), width))
    np.testing.assert_array_equal(out.T, [np.trunc(i / w), np.fmod(i, w)])
