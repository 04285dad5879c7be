"""The same `numba.cuda` source on ndrange and on its peers.

python benchmarks/numba_dialect.py gpu        # kernel and launch times beside numba-cuda's
python benchmarks/numba_dialect.py simulator  # a tiled matmul with all sanitizers, beside Numba's simulator
"""

import json
import math
import os
import subprocess
import sys
import time

import numpy as np

if os.environ.get("ON_NDRANGE") or "--alone" not in sys.argv:
    from ndrange.compat import substitute

    substitute.install()
np.row_stack = np.vstack  # numba-cuda 0.30 needs it

from numba import cuda, float32, int32  # noqa: E402

TILE = 16


@cuda.jit
def saxpy(y, x, a):
    i = cuda.grid(1)
    if i < len(y):
        y[i] += a * x[i]


@cuda.jit
def matmul(c, a, b):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
    for tile in range(cuda.gridDim.x):
        left[y, x], right[y, x] = a[row, tile * TILE + x], b[tile * TILE + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def stencil(new, old):
    x, y = cuda.grid(2)
    if 0 < x < old.shape[1] - 1 and 0 < y < old.shape[0] - 1:
        new[y, x] = 0.25 * (old[y - 1, x] + old[y + 1, x] + old[y, x - 1] + old[y, x + 1])


@cuda.jit
def warp_sum(total, x):
    mine = float32(0)
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        mine += x[i]
    for step in (16, 8, 4, 2, 1):
        mine += cuda.shfl_down_sync(0xFFFFFFFF, mine, step)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, mine)


@cuda.jit
def histogram(counts, data):
    mine = cuda.shared.array(256, int32)
    mine[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), len(data), cuda.gridsize(1)):
        cuda.atomic.add(mine, data[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, cuda.threadIdx.x, mine[cuda.threadIdx.x])


@cuda.jit
def mandelbrot(steps):
    x, y = cuda.grid(2)
    c, z, count = complex(2.5 * x / steps.shape[1] - 2, 2.5 * y / steps.shape[0] - 1.25), 0j, 0
    while count < 200 and z.real * z.real + z.imag * z.imag <= 4:
        z, count = z * z + c, count + 1
    steps[y, x] = count


@cuda.jit
def gravity(pull, bodies):
    i, total = cuda.grid(1), float32(0)
    for j in range(len(bodies)):
        dx, dy = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1]
        total += bodies[j, 2] / math.sqrt(dx * dx + dy * dy + float32(0.01))
    pull[i] = total


@cuda.jit
def waves(y, x):
    i = cuda.grid(1)
    y[i] = math.exp(-x[i]) * math.sin(float32(20) * x[i]) + math.log(x[i] + float32(1))


def noise(*shape):
    return cuda.to_device(np.random.default_rng(0).random(shape, np.float32))


def zeros(*shape, dtype=np.float32):
    return cuda.to_device(np.zeros(shape, dtype))


def best(function, calls, rounds=5):
    """The least seconds per call."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(calls):
            function()
        cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return min(times)


def on_gpu():
    """For each case, its seconds and a sum of its first result."""
    n, square = 1 << 26, (TILE, TILE)
    line, data = noise(n), cuda.to_device(np.random.default_rng(0).integers(0, 256, 4 * n, np.uint8))
    plate = line.reshape(8192, 8192)
    cases = {
        "saxpy": (saxpy[n // 256, 256], zeros(n), line, np.float32(2)),
        "matmul": (matmul[(128, 128), square], zeros(2048, 2048), noise(2048, 2048), noise(2048, 2048)),
        "stencil": (stencil[(512, 512), square], zeros(8192, 8192), plate),
        "warp sum": (warp_sum[2048, 256], zeros(1), line),
        "histogram": (histogram[2048, 256], zeros(256, dtype=np.int32), data),
        "mandelbrot": (mandelbrot[(256, 256), square], zeros(4096, 4096, dtype=np.int32)),
        "gravity": (gravity[256, 128], zeros(32768), noise(32768, 3)),
        "waves": (waves[n // 256, 256], zeros(n), line),
    }
    results = {}
    for name, (launch, *arguments) in cases.items():
        launch(*arguments)
        check = float(arguments[0].copy_to_host().sum(dtype=np.float64))
        results[name] = best(lambda launch=launch, arguments=arguments: launch(*arguments), 20), check
    y, x, a = zeros(256), noise(256), np.float32(2)
    results["launch"] = best(lambda: saxpy[1, 256](y, x, a), 2000), 0
    return results


def on_simulator():
    size = 64
    c, a, b = zeros(size, size), noise(size, size), noise(size, size)
    launch = matmul[(size // TILE,) * 2, (TILE, TILE)]
    seconds = best(lambda: launch(c, a, b), 1, rounds=10 if os.environ.get("ON_NDRANGE") else 1)
    return {"matmul": (seconds, float(c.copy_to_host().sum(dtype=np.float64)))}


def measure(mode, **environment):
    command = [sys.executable, "-W", "ignore", __file__, mode, "--alone"]
    return json.loads(subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE).stdout)


def main(mode, alone=False):
    if alone:
        print(json.dumps(on_gpu() if mode == "gpu" else on_simulator()))
        return
    simulated = mode == "simulator"
    theirs = measure(mode, NUMBA_ENABLE_CUDASIM=str(int(simulated)))
    ours = measure(mode, ON_NDRANGE="1", **({"NDRANGE_SANITIZE": "all", "NDRANGE_DEVICE": "cpu"} if simulated else {}))
    print(f"{'':12}{'ndrange, µs':>14}{'peer, µs':>14}{'ratio':>10}")
    for name, (seconds, check) in ours.items():
        verdict = "" if math.isclose(check, theirs[name][1], rel_tol=1e-3) else "  THE RESULTS DIFFER"
        print(f"{name:12}{seconds * 1e6:14.1f}{theirs[name][0] * 1e6:14.1f}{theirs[name][0] / seconds:10.2f}{verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
