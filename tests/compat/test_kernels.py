"""`cuda.jit`: signatures, launches, memory, and what threads do together."""

import pickle

import numpy as np
import pytest

import ndrange as nd
from ndrange.compat import cuda
from ndrange.compat.cuda import random

RATE = 2
PAIR = np.dtype([("count", np.int32), ("values", np.float32, 2)], align=True)


@cuda.jit
def scale(x, factor):
    i = cuda.grid(1)
    if i < len(x):
        x[i] *= factor


def test_signatures_convert_numbers_and_choose_by_arrays():
    @cuda.jit("uint8(int32)", device=True)
    def low_byte(x):
        return x + 1

    @cuda.jit(["void(float32[:], float32)", cuda.void(cuda.int64[::1], cuda.int32)])
    def put(out, value):
        out[0], out[1] = value, low_byte(value)

    put[1, 1](floats := np.zeros(2, np.float32), 300)
    put[1, 1](integers := np.zeros(2, np.int64), 2**32 + 7)
    assert (floats.tolist(), integers.tolist(), len(put.signatures)) == ([300, 45], [7, 8], 2)
    with pytest.raises(TypeError, match=r"No matching definition.*not \(array\(float64, 1d, C\), int64\)"):
        put[1, 1](np.zeros(2), 1)
    assert ".entry" in put.inspect_asm("void(float32[:], float32)")


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda: scale(np.ones(1), 2), ValueError, "launch configuration was not specified"),
        (lambda: scale[1], ValueError, r"\[blocks, threads\]"),
        (lambda: scale[1.5, 1], TypeError, "griddim must be an integer"),
        (lambda: scale[1, (1, 0)], ValueError, "blockdim must be one to three positive"),
        (lambda: scale[1, 1, "stream"], TypeError, "expected a stream"),
        (lambda: scale[1, 1](np.ones(1)), TypeError, "missing a required argument: 'factor'"),
        (lambda: scale.forall(-1), ValueError, "negative"),
        (lambda: cuda.jit("int32(int32)")(lambda x: x), TypeError, "void return type"),
        (lambda: cuda.jit("void(int33)"), TypeError, "not a signature"),
        (lambda: cuda.jit(link=["library.cu"]), nd.UnsupportedError, "no `link`"),
        (lambda: cuda.jit(fast=True), TypeError, "no option `fast`"),
    ],
)
def test_mistakes_are_explained(launch, error, message):
    with pytest.raises(error, match=message):
        launch()


def test_sizes_may_be_numpy_numbers_lists_or_zero_tasks():
    scale[np.int64(2), [4]](x := np.ones(8), 3.0)
    scale.forall(0)(x, 5.0)
    assert x.tolist() == [3] * 8


def test_a_configured_kernel_pickles():
    pickle.loads(pickle.dumps(cuda.jit(lambda x: x.fill(cuda.blockDim.x))[1, 1]))(x := np.zeros(1))
    assert x[0] == 1


def test_a_warm_launch_reaches_the_native_launcher(monkeypatch):
    x = cuda.to_device(np.ones(300))
    for _ in range(3):
        scale[2, 256](x, 2.0)
    monkeypatch.setattr(nd.Kernel, "prepare", None)
    scale[2, 256](x[100:], 0.5)
    monkeypatch.undo()
    assert x.copy_to_host().tolist() == [8] * 100 + [4] * 200


def test_captured_values_are_frozen_and_device_arrays_are_not(monkeypatch):
    small, large, live = np.ones(2), np.ones(10_000), cuda.to_device(np.ones(1))

    @cuda.jit
    def read(out):
        out[0], out[1], out[2], out[3] = RATE, cuda.const.array_like(small)[1], large[-1], live[0]

    read[1, 1](np.zeros(4))
    monkeypatch.setitem(globals(), "RATE", 9)
    small[:] = large[:] = live[:] = 9
    read[1, (1, 1)](out := np.zeros(4))
    assert out.tolist() == [2, 1, 1, 9]


def test_a_helper_that_failed_to_compile_can_be_mended():
    def helper():
        return {}

    @cuda.jit
    def use(out):
        out[0] = helper()

    with pytest.raises(nd.CompileError):
        use[1, 1](np.zeros(1))

    def helper():  # noqa: F811
        return 4

    use[1, 1](out := np.zeros(1))
    assert out[0] == 4


def test_records_hints_and_pointers_as_arguments():
    @cuda.jit
    def change(record, ignored, huge):
        record.count = huge >> 62
        record.values = ignored
        ignored[0] = 0

    records, values = np.zeros(2, PAIR), np.array([1, 2], np.float32)
    for _ in range(3):
        change[1, 1](records[1], cuda.In(values), 2**64 - 1)
    assert (records["count"].tolist(), records["values"][1].tolist(), values[0]) == ([0, 3], [1, 2], 1)

    @cuda.jit(cuda.types.void(cuda.types.CPointer(cuda.types.int64)))
    def through(pointer):
        cuda.farray(pointer, (2, 3))[1, 0] = pointer[5]

    through[1, 1]((x := cuda.to_device(np.arange(6))).device_ctypes_pointer.value)
    assert x.copy_to_host().tolist() == [0, 5, 2, 3, 4, 5]


def test_dynamic_shared_memory_has_the_launchs_size():
    @cuda.jit
    def reverse(x):
        first, second = cuda.shared.array(0, cuda.int32), cuda.shared.array(0, cuda.int32)
        first[cuda.threadIdx.x] = x[cuda.threadIdx.x]
        cuda.syncthreads()
        x[cuda.threadIdx.x] = second[-1 - cuda.threadIdx.x]

    for count in (8, 40):
        reverse[1, count, 0, 4 * count](x := np.arange(count))
        assert x.tolist() == list(range(count))[::-1]
    with pytest.raises(nd.KernelError, match="out of range for `first`"):
        reverse[1, 8](np.arange(8))


def test_warp_and_block_functions():
    @cuda.jit
    def exchange(out):
        i, full = cuda.threadIdx.x, 0xFFFFFFFF
        row = out[i]
        row[0], row[1] = cuda.shfl_xor_sync(full, i, 1), cuda.shfl_down_sync(-1, i, 4)
        row[2], row[3] = cuda.ballot_sync(full, i % 2), cuda.match_any_sync(full, np.float32(i // 16))
        row[4], row[5] = cuda.match_all_sync(full, i // 32)[0], cuda.eq_sync(full, i < 40)
        row[6], row[7], row[8] = cuda.syncthreads_count(i < 5), cuda.syncthreads_or(i == 63), cuda.lanemask_lt()

    exchange[1, 64](out := np.zeros((64, 9), np.int64))
    assert out[1].tolist() == [0, 5, -0x55555556, 0xFFFF, -1, 1, 5, 1, 1]
    assert out[62].tolist() == [63, 62, -0x55555556, -0x10000, -1, 0, 5, 1, 2**30 - 1]


def test_atomics_follow_numbas_rules():
    @cuda.jit
    def update(counts, floats):
        i = cuda.grid(1)
        cuda.atomic.inc(counts, 0, 9)
        cuda.atomic.dec(counts, 1, 9)
        cuda.atomic.cas(counts, 2, 0, 7)
        cuda.atomic.max(floats, (0, 0), i)
        cuda.atomic.nanmax(floats, (0, 1), i)
        cuda.atomic.min(floats, (0, 2), np.nan if i else -1.0)

    update[2, 32](counts := np.zeros(3, np.uint32), floats := np.array([[np.nan, np.nan, 0]]))
    np.testing.assert_array_equal([*counts, *floats[0]], [4, 6, 7, np.nan, 63, -1])


def test_a_grid_that_synchronizes_is_launched_cooperatively():
    @cuda.jit("void(int32[:, ::1])")
    def mirror(rows):
        grid, i = cuda.cg.this_grid(), cuda.grid(1)
        for row in range(1, len(rows)):
            rows[row, i] = rows[row - 1, -1 - i] + 1
            grid.sync()

    overload = mirror.overloads["void(int32[:, ::1])"]
    assert overload.cooperative and overload.max_cooperative_grid_blocks(32) >= 4
    mirror[4, 32](rows := np.zeros((9, 128), np.int32))
    assert (np.arange(9) == rows.T).all()


def test_whole_arrays_in_a_kernel():
    @cuda.jit
    def summarize(out, x):
        np.multiply(x, x[0], x)
        out[0], out[1], out[2], out[3] = x.sum(), np.max(x), x[1:].mean(), x.all()

    summarize[1, 1](out := np.zeros(4), np.array([[1, 1], [2, 3]], np.int8))
    assert out.tolist() == [7, 3, 2.5, 1]


def test_debug_raises_pythons_exceptions_at_once():
    @cuda.jit(debug=True, opt=False)
    def fail(x, way):
        if way == 0:
            raise KeyError("no such way")
        x[way] = x[0] / (way - 1)

    for way, error in enumerate((KeyError, ZeroDivisionError, IndexError)):
        with pytest.raises(error) as caught:
            fail[1, 1](cuda.to_device(np.ones(2)), way)
        assert isinstance(caught.value, nd.KernelError) and caught.value.file == __file__


def test_print_shows_floats_as_numba_does(capsys):
    cuda.jit(lambda x: print(cuda.blockDim, x, (1, x > 0)))[1, 1](1.5)
    cuda.synchronize()
    assert capsys.readouterr().out == "(1, 1, 1) 1.500000 (1, True)\n"


def test_reduce():
    total, values = cuda.reduce(lambda a, b: a + b), np.arange(70_001)
    assert [total(values, size=size, init=5) for size in (0, 3, 257, None)] == [5, 8, 32901, 5 + values.sum()]
    assert total(cuda.to_device(values), res=(result := cuda.device_array(1, np.int64))) is None
    assert result[0] == values.sum()


def test_random_states_are_a_jump_apart():
    """The expected states come from stepping and jumping one at a time, in Python's integers."""

    def step(a, b):
        b ^= a
        return ((a << 55 | a >> 9) ^ b ^ b << 14) % 2**64, (b << 36 | b >> 28) % 2**64

    def jump(state):
        result = (0, 0)
        for bit in range(128):
            if (0xD86B048B86AA9922BEAC0467EBA5FACB >> bit) & 1:
                result = result[0] ^ state[0], result[1] ^ state[1]
            state = step(*state)
        return result

    expected = [(0x910A2DEC89025CC1,) * 2]
    for _ in range(15):
        expected.append(jump(expected[-1]))
    states = random.create_xoroshiro128p_states(5, seed=1, subsequence_start=11)
    assert states.copy_to_host().tolist() == expected[11:]

    @cuda.jit
    def draw(out, states):
        i = cuda.grid(1)
        out[i] = random.xoroshiro128p_uniform_float64(states, i), random.xoroshiro128p_normal_float32(states, i)

    on_host = states.copy_to_host()
    draw[1, 5](out := np.zeros((5, 2)), states)
    assert out[:, 0].tolist() == [(sum(state) % 2**64 >> 11) / 2**53 for state in expected[11:]]
    assert random.xoroshiro128p_uniform_float64(on_host, 0) == out[0, 0]
    assert random.xoroshiro128p_normal_float32(on_host, 0) == pytest.approx(out[0, 1], rel=1e-5)


def test_numbas_own_types_and_helpers():
    numba = pytest.importorskip("numba")

    @numba.njit
    def twice(x):
        return numba.int16(x) * 2

    @cuda.jit(numba.void(numba.from_dtype(PAIR)[:], numba.types.UniTuple(numba.int8, 2)))
    def put(out, pair):
        scratch = cuda.local.array(1, numba.float32)
        for item in numba.literal_unroll(pair):
            scratch[0] = twice(item)
        out[0].count = scratch[0]

    put[1, 1](out := np.zeros(1, PAIR), (1, 257 + 2))
    assert out["count"][0] == 6
    with pytest.raises(numba.TypingError):
        cuda.jit("void()")(lambda: {1: 2})
