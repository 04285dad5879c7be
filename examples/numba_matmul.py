"""A tiled matrix product written for `numba.cuda`, unchanged. Run it with `ndrange run`, or `ndrange check`."""

import numpy as np
from numba import cuda, float32

TILE = 16


@cuda.jit
def matmul(a, b, product):
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x] = a[row, start + x] if row < a.shape[0] and start + x < a.shape[1] else float32(0)
        right[y, x] = b[start + y, column] if start + y < b.shape[0] and column < b.shape[1] else float32(0)
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    if row < product.shape[0] and column < product.shape[1]:
        product[row, column] = total


def main():
    random = np.random.default_rng(0)
    a, b = random.random((100, 70), np.float32), random.random((70, 90), np.float32)
    product = cuda.device_array((100, 90), np.float32)
    blocks = [-(-extent // TILE) for extent in reversed(product.shape)]
    matmul[blocks, (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), product)
    np.testing.assert_allclose(product.copy_to_host(), a @ b, rtol=1e-5)
    print(f"correct, on {cuda.get_current_device().name}")


if __name__ == "__main__":
    main()
