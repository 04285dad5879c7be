"""Warp functions, barriers, atomics and cooperative groups."""

import numpy as np
import pytest

LANE = np.arange(64, dtype=np.int32) % 32
WARP = np.arange(64) // 32 * 32
X = np.random.default_rng(0).integers(-5, 5, 64, dtype=np.int32)
GROUPS = """#include <cooperative_groups/reduce.h>
#include <cooperative_groups/memcpy_async.h>
namespace cg = cooperative_groups;
"""


def per_thread(function, members, dtype=np.int32):
    """`function` of each thread, the threads of its group, and its rank there; 0 where `members` gives no group."""
    groups = [[int(j) for j in np.flatnonzero(members(i) & (WARP[i] == WARP))] for i in range(64)]
    return np.array([function(i, group, group.index(i)) if i in group else 0 for i, group in enumerate(groups)], dtype)


def lanes(threads):
    return sum(1 << thread % 32 for thread in threads)


def test_shuffles(check):
    wide = X * 1e100 + 0.1
    expected = {
        "__shfl_sync(~0u, x, 37)": X[WARP + 5],
        "__shfl_sync(~0u, x, -1, 8)": X[WARP + (LANE | 7)],
        "__shfl_up_sync(~0u, wide, 3, 16)": wide[WARP + np.where(LANE % 16 >= 3, LANE - 3, LANE)],
        "__shfl_down_sync(~0u, x, 3, 4)": X[WARP + np.where(LANE % 4 == 0, LANE + 3, LANE)],
        "__shfl_xor_sync(~0u, x, 9, 8)": X[WARP + np.where(LANE & 8, LANE ^ 9, LANE)],
        "__shfl_xor_sync(~0u, make_short3(1, 2, x), 1).z": X[WARP + (LANE ^ 1)],
        "__shfl_xor_sync(~0u, x > 0, 1)": np.int32(X > 0)[WARP + (LANE ^ 1)],
        "*__shfl_xor_sync(~0u, p0 + i, 2)": X[WARP + (LANE ^ 2)],
    }
    check(expected, threads=64, x=X, wide=wide)


def test_votes_matches_and_reductions_with_a_partial_mask(check):
    chosen = LANE % 3 != 1
    mask = f"{lanes(np.flatnonzero(chosen[:32]).tolist())}u"
    functions = {
        f"__ballot_sync({mask}, x > 0)": lambda i, group, _: lanes(j for j in group if X[j] > 0),
        f"__any_sync({mask}, i % 32 == 1)": lambda *_: 0,
        f"__all_sync({mask}, i % 32 != 1)": lambda *_: 1,
        f"__uni_sync({mask}, i < 40)": lambda i, *_: i < 32,
        f"__match_any_sync({mask}, x * 0.5)": lambda i, group, _: lanes(j for j in group if X[j] == X[i]),
        f"({{ int same; __match_all_sync({mask}, i / 40, &same) + same; }})": lambda i, g, _: (lanes(g) + 1) * (i < 32),
        f"__reduce_add_sync({mask}, x)": lambda i, group, _: X[group].sum(),
        f"__reduce_min_sync({mask}, x)": lambda i, group, _: X[group].min(),
        f"__reduce_max_sync({mask}, unsigned(x))": lambda i, group, _: X[group].view("u4").max(),
        f"__reduce_xor_sync({mask}, x)": lambda i, group, _: np.bitwise_xor.reduce(X[group].view("u4")),
        f"(__syncwarp({mask}), __activemask())": lambda i, group, _: lanes(group),
    }
    expected = {f"i % 32 % 3 == 1 ? 0ll : {k}": per_thread(f, lambda i: chosen, np.int64) for k, f in functions.items()}
    check(expected, threads=64, x=X)


def test_a_warp_that_is_not_full(check):
    counts = np.int32([32] * 32 + [8] * 8)
    check({"__popc(__ballot_sync(~0u, 1))": counts, "__popc(__activemask())": counts}, threads=40)


def test_counting_barriers(check):
    expected = {
        "__syncthreads_count(x)": np.count_nonzero(X),
        "!!__syncthreads_and(i != 50)": 0,
        "!!__syncthreads_and(i + 2)": 1,
        "!!__syncthreads_or(2 * (i == 50))": 1,
    }
    check({text: np.full(64, value, np.int32) for text, value in expected.items()}, threads=64, x=X)


@pytest.mark.parametrize("size", [4, 32])
def test_tiles(check, size):
    functions = {
        "T.thread_rank() + 100 * T.meta_group_rank() + T.meta_group_size()": lambda i, _, rank: (
            rank + i // size * 100 + 64 // size
        ),
        "T.shfl(x, 1)": lambda i, group, _: X[group[1]],
        "T.ballot(i % 4 == 1) & 0xFFFF": lambda *_: 0x2222 & (1 << size) - 1,
        "cg::reduce(T, x, cg::greater<int>())": lambda i, group, _: X[group].max(),
        "cg::inclusive_scan(T, x)": lambda i, group, rank: X[group[: rank + 1]].sum(),
        "cg::exclusive_scan(T, x, [](int a, int b) { return a + b; })": lambda i, group, rank: X[group[:rank]].sum(),
        "cg::invoke_one_broadcast(T, [&] { return x; })": lambda i, group, _: X[group[0]],
        f"({{ auto g = cg::tiled_partition(cg::this_thread_block(), {size}); g.sync(); g.thread_rank(); }})": (
            lambda i, _, rank: rank
        ),
    }
    expected = {k: per_thread(f, lambda i: np.arange(64) // size == i // size) for k, f in functions.items()}
    tile = f"#define T cg::tiled_partition<{size}>(cg::this_thread_block())"
    check(expected, prelude=GROUPS + tile, threads=64, x=X)


@pytest.mark.parametrize(
    ("guard", "group", "members"),
    [
        ("x > 0", "cg::coalesced_threads()", lambda i: X > 0),
        ("true", "cg::labeled_partition(W, x)", lambda i: X[i] == X),
        ("true", "cg::binary_partition(W, x < 0)", lambda i: (X < 0) == (X[i] < 0)),
    ],
    ids=["coalesced", "labeled", "binary"],
)
def test_groups_of_any_lanes(check, guard, group, members):
    functions = {
        "g.size() * 100 + g.thread_rank()": lambda i, group, rank: len(group) * 100 + rank,
        "g.shfl(i, g.size() - 1) + g.shfl(i, 0)": lambda i, group, _: group[-1] + group[0],
        "g.shfl_down(i, 1)": lambda i, group, rank: group[min(rank + 1, len(group) - 1)],
        "g.ballot(i % 2)": lambda i, group, _: sum(j % 2 << rank for rank, j in enumerate(group)),
        "cg::reduce(g, i, cg::plus<int>())": lambda i, group, _: sum(group),
        "cg::exclusive_scan(g, i)": lambda i, group, rank: sum(group[:rank]),
    }
    expected = {f"{guard} ? ({{ auto g = {group}; {k}; }}) : 0": per_thread(f, members) for k, f in functions.items()}
    check(expected, prelude=GROUPS + "#define W cg::tiled_partition<32>(cg::this_thread_block())", threads=64, x=X)


def test_grid_sync_and_group_copies(run):
    source = """__global__ void k(int *x, int *out) {
        __shared__ int tile[32];
        cg::grid_group grid = cg::this_grid();
        x[grid.thread_rank()] = grid.thread_rank() * grid.size();
        grid.sync();
        cg::memcpy_async(cg::this_thread_block(), tile, x + 32 * (1 - grid.block_rank()), sizeof tile);
        cg::wait(cg::this_thread_block());
        out[grid.thread_rank()] = tile[31 - threadIdx.x];
    }"""
    x, out = np.zeros((2, 64), np.int32)
    run(GROUPS + source, x, out, blocks=2, threads=32, cooperative=True)
    np.testing.assert_array_equal(out, np.arange(64)[::-1] * 64)


def test_barrier_objects_and_pipelines(run):
    source = """#include <cuda/pipeline>
    __global__ void k(float *x) {
        __shared__ alignas(16) float tile[64];
        __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
        __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
        auto block = cg::this_thread_block();
        if (threadIdx.x == 0) init(&barrier, block.size());
        block.sync();
        for (int round = 0; round < 3; round++) {
            cuda::memcpy_async(block, tile, x, cuda::aligned_size_t<16>(sizeof tile), barrier);
            barrier.arrive_and_wait();
            x[threadIdx.x] = tile[(threadIdx.x + 20) % 64];
            barrier.wait(barrier.arrive());
        }
        auto pipeline = cuda::make_pipeline(block, &state);
        pipeline.producer_acquire();
        cuda::memcpy_async(tile + threadIdx.x, x + threadIdx.x, sizeof(float), pipeline);
        pipeline.producer_commit();
        pipeline.consumer_wait();
        x[threadIdx.x] = tile[63 - threadIdx.x];
    }"""
    x = np.arange(64, dtype=np.float32)
    run(GROUPS + source, x, threads=64)
    np.testing.assert_array_equal(x, np.roll(np.arange(64), -60)[::-1])


def test_atomic_functions(run):
    source = """#include <cuda_bf16.h>
    __global__ void k(int *s, unsigned *u, unsigned long long *wide, double *real,
                      half2 *h, __nv_bfloat162 *b, ushort *tiny) {
        __shared__ unsigned tickets;
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (threadIdx.x == 0) tickets = 0;
        __syncthreads();
        atomicAdd(s, atomicAdd_block(&tickets, 1)), atomicSub(s + 1, 2);
        atomicMin(s + 2, -i), atomicMax_system(s + 3, 5 - i);
        atomicInc(u, 9), atomicDec(u + 1, 9), atomicMax(u + 2, -i);
        atomicOr(u + 3, 1u << i % 20), atomicXor(u + 4, i + 1);
        atomicAdd(wide, 1ull << 40), atomicAdd(wide + 1, atomicExch(wide + 2, 7)), atomicCAS(wide + 3, 0, 1ull << 63);
        atomicAdd(real, 0.25), atomicAdd(h, make_half2(1, -0.5f)), atomicAdd(b, make_bfloat162(1, 2));
        for (ushort seen = 0, old = 1; seen != old;) old = seen, seen = atomicCAS(tiny + 1, old, ushort(old + 3));
        __threadfence();
    }"""
    signed, unsigned, wide, real = np.zeros(4, "i4"), np.zeros(5, "u4"), np.zeros(4, "u8"), np.zeros(1)
    halves, bfloats, tiny = np.zeros(2, "f2"), np.zeros(2, "u2"), np.zeros(2, "u2")
    run(source, signed, unsigned, wide, real, halves, bfloats, tiny, blocks=2, threads=64)
    assert signed.tolist() == [64 * 63, -256, -127, 5]
    assert unsigned.tolist() == [8, 2, 2**32 - 1, 2**20 - 1, 128]
    assert wide.tolist() == [2**47, 7 * 127, 7, 2**63]
    assert (real[0], halves.tolist(), bfloats.tolist(), tiny.tolist()) == (32, [128, -64], [0x4300, 0x4380], [0, 384])


def test_atomic_objects(run):
    source = """#include <cuda/atomic>
    struct Shared { cuda::atomic<int, cuda::thread_scope_device> lock, low; int guarded; float sum; };
    __global__ void k(Shared *p, cuda::std::atomic<unsigned long long> *bits, cuda::atomic<short *> *next) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        while (p->lock.exchange(1, cuda::memory_order_acquire)) p->lock.wait(1);
        p->guarded += i;
        p->lock.store(0, cuda::std::memory_order_release);
        p->low.fetch_min(-i, cuda::memory_order_relaxed);
        cuda::atomic_ref<float, cuda::thread_scope_device> sum(p->sum);
        for (float seen = sum; !sum.compare_exchange_weak(seen, seen + 2);) {}
        sum -= 0.5f;
        *bits |= 1ull << i;
        (*next)++;
        cuda::atomic_thread_fence(cuda::memory_order_seq_cst, cuda::thread_scope_block);
    }"""
    shared, bits, pointer = np.zeros(1, "i4,i4,i4,f4"), np.zeros(1, "u8"), np.zeros(1, "u8")
    run(source, shared, bits, pointer, blocks=2, threads=32)
    assert (shared.item(), bits[0], pointer[0]) == ((0, -63, 2016, 96), 2**64 - 1, 128)


@pytest.mark.parametrize(
    ("shape", "type", "storage", "total", "layouts"),
    [
        ((16, 16, 16), "half", "f2", "float", "row col row"),
        ((32, 8, 16), "half", "f2", "half", "col row col"),
        ((8, 32, 16), "__nv_bfloat16", "bf16", "float", "row row row"),
        ((16, 16, 16), "signed char", "i1", "int", "col col row"),
        ((16, 16, 8), "precision::tf32", "f4", "float", "row col col"),
    ],
)
def test_wmma(run, shape, type, storage, total, layouts):
    (m, n, k), orders, random = shape, layouts.split(), np.random.default_rng(1)
    a, b, c = (random.integers(-4, 5, extents) for extents in ((m, k), (k, n), (m, n)))
    stored = [np.ascontiguousarray(x if order == "row" else x.T) for x, order in zip((a, b, c), orders, strict=True)]
    factors = [
        x.astype("f4").view("u2")[:, 1::2].copy() if storage == "bf16" else x.astype(storage) for x in stored[:2]
    ]
    sums = stored[2].astype({"float": "f4", "half": "f2", "int": "i4"}[total])
    source = f"""#include <mma.h>
    using namespace nvcuda::wmma;
    using A = fragment<matrix_a, {m}, {n}, {k}, {type}, {orders[0]}_major>;
    __global__ void k(const A::element_type *x, const A::element_type *y, {total} *z) {{
        A a;
        fragment<matrix_b, {m}, {n}, {k}, {type}, {orders[1]}_major> b;
        fragment<accumulator, {m}, {n}, {k}, {total}> c;
        load_matrix_sync(a, x, {stored[0].shape[1]});
        load_matrix_sync(b, y, {stored[1].shape[1]});
        load_matrix_sync(c, z, {stored[2].shape[1]}, mem_{orders[2]}_major);
        mma_sync(c, a, b, c);
        for (int i = 0; i < c.num_elements; i++) c.x[i] *= 2;
        store_matrix_sync(z, c, {stored[2].shape[1]}, mem_{orders[2]}_major);
    }}"""
    run(source, *factors, sums, threads=32)
    np.testing.assert_array_equal(sums if orders[2] == "row" else sums.T, 2 * (a @ b + c))
