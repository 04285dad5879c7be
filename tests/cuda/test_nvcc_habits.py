"""What programs count on because nvcc and NVIDIA's GPUs allow it."""

import numpy as np
import pytest

from ndrange.frontends.clang.cuda.spelling import respell


def test_a_shift_by_the_width_or_more_leaves_no_bit(check):
    counts = np.array([0, 1, 31, 32, 33, 63, 64, 200], np.uint32)
    x, wide = -1234567, 0x8765432187654321
    check(
        {
            "unsigned(x) << n": np.array([(x << n) % 2**32 for n in counts.tolist()], np.uint32),
            "unsigned(x) >> n": np.array([x % 2**32 >> n for n in counts.tolist()], np.uint32),
            "x >> n": np.array([x >> n for n in counts.tolist()], np.int32),
            f"{wide}ull >> n": np.array([wide >> n for n in counts.tolist()], np.uint64),
        },
        x=np.full(8, x, np.int32),
        n=counts,
    )


def test_broken_brackets_and_single_percent_signs_compile(run):
    source = """
        __global__ void k(unsigned *x) { asm volatile("mov.u32 %0, " "%laneid;" : "=r"(x[threadIdx.x])); }
        void host(unsigned *x) { k << <1, dim3(8 >> 1) >> > (x); }"""
    run(source, lanes := np.zeros(4, np.uint32), threads=4)
    assert lanes.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "source",
    [
        b'puts("k << <1, 1>> >(x)"); // k << <1, 1>> >(x)',
        b'auto s = R"x(" k << <1, 1>> >(x))x"; char c = \'"\'; int n = 1\'000; puts("<< <1>> >(");',
        b"friend S &operator<< <A<B<int>> >(S &, T);",
        b'asm("mov.u32 %0, %%laneid;" : "=r"(x)); asm("mov.u32 r, %laneid;"); printf("%lu" : 1);',
    ],
)
def test_other_text_stays(source):
    assert respell(source) == source


@pytest.mark.parametrize("size", [64, 128])
def test_tiles_of_several_warps(run, size):
    source = """
        #include <cooperative_groups/reduce.h>
        namespace cg = cooperative_groups;
        __global__ void k(const int *x, int *out) {
            __shared__ cg::block_tile_memory<128> scratch;
            cg::thread_block_tile<SIZE> tile = cg::tiled_partition<SIZE>(cg::this_thread_block(scratch));
            int value = x[threadIdx.x], *own = out + 5 * threadIdx.x;
            if (tile.meta_group_rank() == 1) tile.sync();
            own[0] = cg::reduce(tile, value, cg::plus<int>());
            own[1] = cg::inclusive_scan(tile, value);
            own[2] = cg::exclusive_scan(tile, value);
            own[3] = tile.shfl(value, 40);
            own[4] = tile.any(threadIdx.x == 100);
        }"""
    x, out = np.random.default_rng(0).integers(100, size=128, dtype=np.int32), np.zeros((128, 5), np.int32)
    run(source, x, out, threads=128, options=f"-DSIZE={size}")
    tiles, is_marked = x.reshape(-1, size), (np.arange(128) == 100).reshape(-1, size)
    sums = tiles.cumsum(1)
    columns = np.broadcast_arrays(sums[:, -1:], sums, sums - tiles, tiles[:, 40:41], is_marked.any(1, keepdims=True))
    np.testing.assert_array_equal(out, np.stack(columns, -1).reshape(128, 5))
