"""Arguments, launch sizes and NumPy references for kernels.cl. `scale` multiplies the work; 1 suits two CPU cores."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from suites import Case, multiple

f32, i32, u8 = np.float32, np.int32, np.uint8


def product(rng: np.random.Generator, n: int, global_size: tuple[int, ...], local_size: tuple[int, ...]) -> Case:
    a, b = rng.random((2, n, n), f32)
    return Case([a, b, np.zeros_like(a), i32(n)], global_size, local_size, 2, lambda: a @ b)


def filtered(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(np.pad(image, len(weights) // 2, "edge"), weights.shape)
    return np.einsum("yxij,ij->yx", windows, weights)


def narrow_matmul(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(600 * scale ** (1 / 3), 8)
    return product(rng, n, (n, n), (8, 8))


def heat_3d(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(160 * scale ** (1 / 3), 4)
    a = rng.random((n + 2,) * 3, f32)

    def reference() -> np.ndarray:
        around = sum(np.roll(a, step, axis) for axis in range(3) for step in (-1, 1))
        return np.pad((around - 6 * a)[1:-1, 1:-1, 1:-1], 1)

    return Case([a, np.zeros_like(a), i32(n + 2)], (n, n, n), (4, 4, 4), 1, reference)


def halo_blur(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2000 * scale**0.5, 16)
    a = rng.random((n, n), f32)
    return Case([a, np.zeros_like(a), i32(n)], (n, n), (16, 16), 1, lambda: filtered(a, np.full((5, 5), 0.04)))


def convolve(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(1200 * scale**0.5, 16)
    a, weights = rng.random((n, n), f32), rng.random((7, 7), f32)
    return Case([a, weights, np.zeros_like(a), i32(n), i32(3)], (n, n), (16, 16), 2, lambda: filtered(a, weights))


def life(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2000 * scale**0.5, 16)
    a = rng.integers(0, 2, (n, n), u8)

    def reference() -> np.ndarray:
        around = sum(np.roll(a, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1))
        return (around == 3) | (around == 4) & (a == 1)

    return Case([a, np.zeros_like(a), i32(n)], (n * n,), (256,), 1, reference)


def strided_dot(rng: np.random.Generator, scale: float) -> Case:
    groups = multiple(128 * scale, 1)
    a, b = rng.random((2, 256, groups, 256), f32)
    args = [a.ravel(), b.ravel(), np.zeros(groups, f32), i32(a.size)]
    return Case(args, (groups * 256,), (256,), 2, lambda: (a * b).sum((0, 2), float))


def strided_triad(rng: np.random.Generator, scale: float) -> Case:
    items = multiple(2**15 * scale, 256)
    a, b = rng.random((2, items * 256 - 7), f32)
    return Case([a, b, np.zeros_like(a), i32(a.size)], (items,), (256,), 2, lambda: a + 3 * b)


def matmul_in_memory(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(500 * scale ** (1 / 3), 4)
    return product(rng, n, (multiple(n + 8, 16),) * 2, (16, 16))


def matvec(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(3000 * scale**0.5, 64)
    a, x = rng.random((n, n), f32), rng.random(n, f32)
    return Case([a, x, np.zeros_like(x), i32(n)], (n,), (64,), 2, lambda: a @ x)


def rows_first(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2500 * scale**0.5, 16)
    a, b = rng.random((2, n, n), f32)
    return Case([a, b, np.zeros_like(a), i32(n)], (n, n), (16, 16), 2, lambda: a * b)


def greyscale(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2**23 * scale, 256)
    rgb = rng.integers(0, 256, (n, 3), u8)
    return Case([rgb, np.zeros(n, u8)], (n,), (256,), 1, lambda: rgb @ np.array([77, 150, 29]) >> 8)


def particles(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2**20 * scale, 256)
    a = rng.random((n, 6), f32)

    def reference() -> np.ndarray:
        speed = a[:, 3:] - [0, 0, 0.98]
        return np.hstack([a[:, :3] + 0.1 * speed, speed])

    return Case([a, np.zeros_like(a), f32(0.1)], (n,), (256,), 1, reference)


def orbit_f64(rng: np.random.Generator, scale: float) -> Case:
    start = rng.random(multiple(2**16 * scale, 256))

    def reference() -> np.ndarray:
        x, v = start.copy(), 0
        for _ in range(200):
            v = v - 0.01 * x / np.sqrt(1 + x * x)
            x += 0.01 * v
        return x

    return Case([start, np.zeros_like(start), i32(200)], start.shape, (256,), 1, reference)


def hash_i64(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2**18 * scale, 256)

    def reference() -> np.ndarray:
        state = np.arange(n, dtype=np.uint64)
        for _ in range(128):
            state += 0x9E3779B97F4A7C15
            state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
            state ^= state >> 27
        return state

    return Case([np.zeros(n, np.uint64), i32(128)], (n,), (256,), 0, reference)


def binary_search(rng: np.random.Generator, scale: float) -> Case:
    table, keys = np.sort(rng.integers(0, 2**30, 10**5, i32)), rng.integers(0, 2**30, multiple(2**19 * scale, 256), i32)
    args = [table, keys, np.zeros_like(keys), i32(table.size)]
    return Case(args, keys.shape, (256,), 2, lambda: np.searchsorted(table, keys))


def long_chain(rng: np.random.Generator, scale: float) -> Case:
    a = rng.uniform(0.1, 0.9, multiple(2**16 * scale, 256)).astype(f32)
    return Case([a, np.zeros_like(a), i32(2000)], a.shape, (256,), 1, lambda: np.full(a.shape, 0.6))


def fourier(rng: np.random.Generator, scale: float) -> Case:
    x = rng.random(multiple(2**17 * scale, 256), f32)

    def reference() -> np.ndarray:
        return sum(np.sin(k * x) * np.exp(-0.05 * k * x) + np.cos(0.5 * k * x) for k in range(1, 41))

    return Case([x, np.zeros_like(x), i32(40)], x.shape, (256,), 1, reference)


def shuffled_rows(rng: np.random.Generator, scale: float) -> Case:
    rows = multiple(2**16 * scale, 64)
    a = rng.random((rows, 96), f32)
    return Case([a, np.zeros(rows, f32), i32(96)], (rows * 4,), (256,), 1, lambda: a.sum(1))


def tiled_sgemm(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(900 * scale ** (1 / 3), 64)
    return product(rng, n, (n * 4, n // 64), (256, 1))


def one_counter(rng: np.random.Generator, scale: float) -> Case:
    a = rng.random(multiple(2**21 * scale, 256), f32)
    return Case([a, np.zeros(1, np.uint32)], a.shape, (256,), 1, lambda: np.array([(a > 0.5).sum()]))


def few_bins(rng: np.random.Generator, scale: float) -> Case:
    a = rng.integers(0, 256, multiple(2**20 * scale, 256), u8)
    return Case([a, np.zeros(16, np.uint32)], a.shape, (256,), 1, lambda: np.bincount(a & 15))


def collatz(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2**17 * scale, 256)

    def reference() -> np.ndarray:
        values, alive, steps = np.arange(2, n + 1), np.arange(1, n), np.zeros(n, i32)
        while alive.size:
            steps[alive] += 1
            values = np.where(values % 2, 3 * values + 1, values // 2)
            values, alive = values[values != 1], alive[values != 1]
        return steps

    return Case([np.zeros(n, i32)], (n,), (256,), 0, reference)


def uneven_groups(rng: np.random.Generator, scale: float) -> Case:
    a = rng.random(multiple(2**15 * scale**0.5, 256), f32)

    def reference() -> np.ndarray:
        ends = range(256, a.size + 1, 256)
        return np.concatenate([np.searchsorted(np.sort(a[:end]), a[end - 256 : end]) for end in ends])

    return Case([a, np.zeros_like(a)], a.shape, (256,), 1, reference)


def nearest_centre(rng: np.random.Generator, scale: float) -> Case:
    points, centres = rng.random((multiple(2**16 * scale, 256), 16), f32), rng.random((32, 16), f32)
    args = [points, centres, np.zeros(len(points), i32), i32(32), i32(16)]

    def reference() -> np.ndarray:
        return ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)

    return Case(args, (len(points),), (256,), 2, reference, outliers=0.001)


def median_of_nine(rng: np.random.Generator, scale: float) -> Case:
    n = multiple(2**19 * scale, 256)
    a = rng.random(n + 8, f32)
    return Case([a, np.zeros(n, f32)], (n,), (256,), 1, lambda: np.median(sliding_window_view(a, 9), 1))


CASES = [
    narrow_matmul, heat_3d, halo_blur, convolve, life, strided_dot, strided_triad, matmul_in_memory, matvec, rows_first,
    greyscale, particles, orbit_f64, hash_i64, binary_search, long_chain, fourier, shuffled_rows, tiled_sgemm,
    one_counter, few_bins, collatz, uneven_groups, nearest_centre, median_of_nine,
]  # fmt: skip
