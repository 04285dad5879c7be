"""The kernels of kernels.cl in Python, with bounds checks on. They take the same arguments, and index by axis."""

import math

import numpy as np

import ndrange as nd


@nd.kernel
def saxpy(a, x, y, n):
    i = nd.global_id(0)
    if i < n:
        y[i] = a * x[i] + y[i]


@nd.kernel
def stencil(grid, out, w, h):
    x, y = nd.global_id(0), nd.global_id(1)
    if x < 1 or y < 1 or x >= w - 1 or y >= h - 1:
        return
    out[y, x] = 0.2 * (grid[y, x] + grid[y, x - 1] + grid[y, x + 1] + grid[y - 1, x] + grid[y + 1, x])


@nd.kernel
def matmul(a, b, c, n):
    left = nd.local_array((16, 16), np.float32)
    right = nd.local_array((16, 16), np.float32)  # Numba's simulator tells shared arrays apart by their lines.
    tx, ty, col, row = nd.local_id(0), nd.local_id(1), nd.global_id(0), nd.global_id(1)
    total = 0.0
    for base in range(0, n, 16):
        left[ty, tx] = a[row, base + tx]
        right[ty, tx] = b[base + ty, col]
        nd.barrier()
        for k in range(16):
            total += left[ty, k] * right[k, tx]
        nd.barrier()
    c[row, col] = total


@nd.kernel
def reduce(values, sums, n):
    part = nd.local_array(256, np.float32)
    t, i = nd.local_id(0), nd.global_id(0)
    part[t] = values[i] if i < n else 0.0
    nd.barrier()
    step = nd.local_size(0) // 2
    while step > 0:
        if t < step:
            part[t] += part[t + step]
        nd.barrier()
        step //= 2
    if t == 0:
        sums[nd.group_id(0)] = part[0]


@nd.kernel
def scan(values, out):
    run = nd.local_array(256, np.int32)
    t, i = nd.local_id(0), nd.global_id(0)
    run[t] = values[i]
    nd.barrier()
    gap = 1
    while gap < 256:
        before = run[t - gap] if t >= gap else 0
        nd.barrier()
        run[t] += before
        nd.barrier()
        gap *= 2
    out[i] = run[t]


@nd.kernel
def histogram(values, bins, n):
    mine = nd.local_array(256, np.uint32)
    t = nd.local_id(0)
    mine[t] = 0
    nd.barrier()
    for i in range(nd.global_id(0), n, nd.global_size(0)):
        nd.atomic.add(mine, values[i], 1)
    nd.barrier()
    nd.atomic.add(bins, t, mine[t])


@nd.kernel
def transpose(matrix, out, n):
    tile = nd.local_array((32, 33), np.float32)
    tx, ty, left, top = nd.local_id(0), nd.local_id(1), nd.group_id(0) * 32, nd.group_id(1) * 32
    for r in range(ty, 32, 8):
        tile[r, tx] = matrix[top + r, left + tx]
    nd.barrier()
    for r in range(ty, 32, 8):
        out[left + r, top + tx] = tile[tx, r]


@nd.kernel
def mandelbrot(steps, n, limit):
    x, y, k = nd.global_id(0), nd.global_id(1), 0
    pitch = 2.5 / np.float32(n)
    cr, ci, zr, zi = -2.0 + np.float32(x) * pitch, -1.25 + np.float32(y) * pitch, 0.0, 0.0
    while k < limit and zr * zr + zi * zi <= 4.0:
        zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
        k += 1
    steps[y, x] = k


@nd.kernel
def nbody(bodies, pull, n):
    tile = nd.local_array((128, 4), np.float32)
    t, i = nd.local_id(0), nd.global_id(0)
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    sum_x = sum_y = sum_z = 0.0
    for base in range(0, n, 128):
        for part in range(4):
            tile[t, part] = bodies[base + t, part]
        nd.barrier()
        for j in range(128):
            dx, dy, dz = tile[j, 0] - x, tile[j, 1] - y, tile[j, 2] - z
            inverse = nd.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
            force = tile[j, 3] * inverse * inverse * inverse
            sum_x += dx * force
            sum_y += dy * force
            sum_z += dz * force
        nd.barrier()
    pull[i, 0], pull[i, 1], pull[i, 2], pull[i, 3] = sum_x, sum_y, sum_z, 0


def normal_cdf(d):
    return 1.0 / (1.0 + math.exp(-d * (1.5976 + 0.070566 * d * d)))


@nd.kernel
def option_price(spot, strike, years, call, rate, sigma, n):
    i = nd.global_id(0)
    if i >= n:
        return
    spread = sigma * math.sqrt(years[i])
    d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
    call[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)


@nd.kernel
def spmv(starts, columns, values, x, y, rows):
    row = nd.global_id(0)
    if row >= rows:
        return
    total = 0.0
    for j in range(starts[row], starts[row + 1]):
        total += values[j] * x[columns[j]]
    y[row] = total


@nd.kernel
def bitonic(values, out):
    keys = nd.local_array(256, np.int32)
    t, i = nd.local_id(0), nd.global_id(0)
    keys[t] = values[i]
    nd.barrier()
    size = 2
    while size <= 256:
        gap = size // 2
        while gap > 0:
            other = t ^ gap
            if other > t:
                low, high = keys[t], keys[other]
                if (low > high) == (t & size == 0):
                    keys[t], keys[other] = high, low
            nd.barrier()
            gap //= 2
        size *= 2
    out[i] = keys[t]
