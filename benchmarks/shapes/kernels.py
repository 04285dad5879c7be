"""The kernels of kernels.cl in Python, with bounds checks on. They take the same arguments, and index by axis."""

import math

import numpy as np

import ndrange as nd


def clamp(index, size):
    return min(max(index, 0), size - 1)


@nd.kernel
def narrow_matmul(a, b, c, n):
    left, right = nd.local_array((8, 8), np.float32), nd.local_array((8, 8), np.float32)
    tx, ty, col, row = nd.local_id(0), nd.local_id(1), nd.global_id(0), nd.global_id(1)
    total = 0.0
    for base in range(0, n, 8):
        left[ty, tx], right[ty, tx] = a[row, base + tx], b[base + ty, col]
        nd.barrier()
        for k in range(8):
            total += left[ty, k] * right[k, tx]
        nd.barrier()
    c[row, col] = total


@nd.kernel
def heat_3d(grid, out, n):
    cube = nd.local_array((6, 6, 6), np.float32)
    x, y, z = nd.global_id(0) + 1, nd.global_id(1) + 1, nd.global_id(2) + 1
    i, j, k = nd.local_id(0) + 1, nd.local_id(1) + 1, nd.local_id(2) + 1
    cube[k, j, i] = grid[z, y, x]
    for edge, step in ((1, -1), (4, 1)):
        if i == edge:
            cube[k, j, edge + step] = grid[z, y, x + step]
        if j == edge:
            cube[k, edge + step, i] = grid[z, y + step, x]
        if k == edge:
            cube[edge + step, j, i] = grid[z + step, y, x]
    nd.barrier()
    around = cube[k, j, i - 1] + cube[k, j, i + 1] + cube[k, j - 1, i] + cube[k, j + 1, i]
    out[z, y, x] = around + cube[k - 1, j, i] + cube[k + 1, j, i] - 6.0 * cube[k, j, i]


@nd.kernel
def halo_blur(image, out, n):
    tile = nd.local_array((20, 20), np.float32)
    tx, ty, left, top = nd.local_id(0), nd.local_id(1), nd.group_id(0) * 16 - 2, nd.group_id(1) * 16 - 2
    for i in range(ty * 16 + tx, 400, 256):
        tile[i // 20, i % 20] = image[clamp(top + i // 20, n), clamp(left + i % 20, n)]
    nd.barrier()
    total = 0.0
    for dy in range(5):
        for dx in range(5):
            total += tile[ty + dy, tx + dx]
    out[top + 2 + ty, left + 2 + tx] = total * 0.04


@nd.kernel
def convolve(image, weights, out, n, reach):
    x, y = nd.global_id(0), nd.global_id(1)
    total = 0.0
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            total += image[clamp(y + dy, n), clamp(x + dx, n)] * weights[dy + reach, dx + reach]
    out[y, x] = total


@nd.kernel
def life(cells, out, n):
    y, x = divmod(nd.global_id(0), n)
    around = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            around += cells[(y + dy) % n, (x + dx) % n]
    out[y, x] = around == 3 or (around == 4 and cells[y, x] != 0)


@nd.kernel
def strided_dot(a, b, sums, n):
    part, t = nd.local_array(256, np.float32), nd.local_id(0)
    total = 0.0
    for i in range(nd.global_id(0), n, nd.global_size(0)):
        total += a[i] * b[i]
    part[t] = total
    step = 1
    while step < 256:
        nd.barrier()
        if t % (2 * step) == 0:
            part[t] += part[t + step]
        step *= 2
    if t == 0:
        sums[nd.group_id(0)] = part[0]


@nd.kernel
def strided_triad(a, b, out, n):
    for i in range(nd.global_id(0), n, nd.global_size(0)):
        out[i] = a[i] + 3.0 * b[i]


@nd.kernel
def matmul_in_memory(a, b, c, n):
    col, row = nd.global_id(0), nd.global_id(1)
    if row < n and col < n:
        c[row, col] = 0
        for k in range(n):
            c[row, col] += a[row, k] * b[k, col]


@nd.kernel
def matvec(a, x, y, n):
    row, total = nd.global_id(0), 0.0
    for k in range(n):
        total += a[row, k] * x[k]
    y[row] = total


@nd.kernel
def rows_first(a, b, out, n):
    row, col = nd.global_id(0), nd.global_id(1)
    out[row, col] = a[row, col] * b[row, col]


@nd.kernel
def greyscale(rgb, grey):
    i = nd.global_id(0)
    grey[i] = (77 * rgb[i, 0] + 150 * rgb[i, 1] + 29 * rgb[i, 2]) >> 8


@nd.kernel
def particles(before, after, dt):
    i = nd.global_id(0)
    old, new = before[i], after[i]
    vx, vy, vz = old[3], old[4], old[5] - 9.8 * dt
    new[0], new[1], new[2] = old[0] + vx * dt, old[1] + vy * dt, old[2] + vz * dt
    new[3], new[4], new[5] = vx, vy, vz


@nd.kernel
def orbit_f64(start, out, steps):
    i = nd.global_id(0)
    x, v = start[i], 0.0
    for _ in range(steps):
        v -= 0.01 * x / math.sqrt(1 + x * x)
        x += 0.01 * v
    out[i] = x


@nd.kernel
def hash_i64(out, rounds):
    state = np.uint64(nd.global_id(0))
    for _ in range(rounds):
        state += np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> 27
    out[nd.global_id(0)] = state


@nd.kernel
def binary_search(table, keys, places, n):
    i = nd.global_id(0)
    key, low, high = keys[i], 0, n
    while low < high:
        middle = (low + high) // 2
        if table[middle] < key:
            low = middle + 1
        else:
            high = middle
    places[i] = low


@nd.kernel
def long_chain(start, out, steps):
    x = start[nd.global_id(0)]
    for _ in range(steps):
        x = 2.5 * x * (1.0 - x)
    out[nd.global_id(0)] = x


@nd.kernel
def fourier(xs, out, terms):
    x, total = xs[nd.global_id(0)], 0.0
    for term in range(1, terms + 1):
        k = np.float32(term)
        total += math.sin(k * x) * math.exp(-0.05 * k * x) + math.cos(0.5 * k * x)
    out[nd.global_id(0)] = total


@nd.kernel
def shuffled_rows(matrix, sums, width):
    lanes, lane = nd.sub_group.size(), nd.sub_group.lane()
    for row in range(nd.global_id(0) // lanes, nd.global_size(0) // 4, nd.global_size(0) // lanes):
        total = 0.0
        for k in range(lane, width, lanes):
            total += matrix[row, k]
        total = nd.sub_group.sum(total)
        if lane == 0:
            sums[row] = total


@nd.kernel
def tiled_sgemm(a, b, c, n):
    left, right = nd.local_array((16, 64), np.float32), nd.local_array((16, 64), np.float32)
    t, top, first = nd.local_id(0), nd.group_id(1) * 64, nd.group_id(0) * 64
    ty, tx = divmod(t, 16)
    sums = nd.private_array((4, 4), np.float32)
    for i in range(16):
        sums[i // 4, i % 4] = 0
    for base in range(0, n, 16):
        for part in range(4):
            left[tx, ty + 16 * part] = a[top + ty + 16 * part, base + tx]
            right[t // 64 + 4 * part, t % 64] = b[base + t // 64 + 4 * part, first + t % 64]
        nd.barrier()
        for k in range(16):
            for i in range(4):
                for j in range(4):
                    sums[i, j] += left[k, ty * 4 + i] * right[k, tx * 4 + j]
        nd.barrier()
    for i in range(4):
        for j in range(4):
            c[top + ty * 4 + i, first + tx * 4 + j] = sums[i, j]


@nd.kernel
def one_counter(values, count):
    if values[nd.global_id(0)] > 0.5:
        nd.atomic.add(count, 0, 1)


@nd.kernel
def few_bins(values, bins):
    nd.atomic.add(bins, values[nd.global_id(0)] & 15, 1)


@nd.kernel
def collatz(steps):
    n, count = nd.global_id(0) + 1, 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        count += 1
    steps[nd.global_id(0)] = count


@nd.kernel
def uneven_groups(values, out):
    me, rank = values[nd.global_id(0)], np.float32(0)
    for j in range((nd.group_id(0) + 1) * nd.local_size(0)):
        rank += 1.0 if values[j] < me else 0.0
    out[nd.global_id(0)] = rank


@nd.kernel
def nearest_centre(points, centres, labels, count, dims):
    i, best, least = nd.global_id(0), 0, 1e30
    for c in range(count):
        distance = 0.0
        for d in range(dims):
            distance += (points[i, d] - centres[c, d]) ** 2
        if distance < least:
            least, best = distance, c
    labels[i] = best


@nd.kernel
def median_of_nine(values, out):
    i, window = nd.global_id(0), nd.private_array(9, np.float32)
    for k in range(9):
        window[k] = values[i + k]
    for k in range(1, 9):
        following, j = window[k], k
        while j > 0 and window[j - 1] > following:
            window[j] = window[j - 1]
            j -= 1
        window[j] = following
    out[i] = window[4]
