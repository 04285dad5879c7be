"""Some workloads as NVIDIA Warp's users write them, on its CPU device, which has one thread."""

import numpy as np
import warp as wp

wp.config.log_level = wp.LOG_ERROR
Floats, Rows, Counts = wp.array(dtype=float), wp.array2d(dtype=float), wp.array2d(dtype=int)


@wp.kernel
def saxpy(a: float, x: Floats, y: Floats, n: int):
    i = wp.tid()
    if i < n:
        y[i] = a * x[i] + y[i]


@wp.kernel
def mandelbrot(steps: Counts, n: int, limit: int):
    y, x = wp.tid()
    cr, ci = float(x) * (2.5 / float(n)) - 2.0, float(y) * (2.5 / float(n)) - 1.25
    # Warp takes a bare literal for a constant.
    zr, zi, k = float(0), float(0), int(0.0)
    while k < limit and zr * zr + zi * zi <= 4.0:
        following = zr * zr - zi * zi + cr
        zi = 2.0 * zr * zi + ci
        zr = following
        k += 1
    steps[y, x] = k


@wp.kernel
def nbody(bodies: Rows, pull: Rows, n: int):
    i = wp.tid()
    me, total = wp.vec3(bodies[i, 0], bodies[i, 1], bodies[i, 2]), wp.vec3()
    for j in range(n):
        gap = wp.vec3(bodies[j, 0], bodies[j, 1], bodies[j, 2]) - me
        inverse = 1.0 / wp.sqrt(wp.dot(gap, gap) + 0.01)
        total += gap * (bodies[j, 3] * inverse * inverse * inverse)
    for axis in range(3):
        pull[i, axis] = total[axis]


@wp.func
def normal_cdf(d: float):
    return 1.0 / (1.0 + wp.exp(-d * (1.5976 + 0.070566 * d * d)))


@wp.kernel
def option_price(spot: Floats, strike: Floats, years: Floats, call: Floats, rate: float, sigma: float, n: int):
    i = wp.tid()
    spread = sigma * wp.sqrt(years[i])
    d = (wp.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
    call[i] = spot[i] * normal_cdf(d) - strike[i] * wp.exp(-rate * years[i]) * normal_cdf(d - spread)


def prepare(kernel, case):
    def launch(times):
        for _ in range(times):
            wp.launch(kernel, dim=case.global_size, inputs=args, device="cpu")

    def on_device(array):
        return wp.array(array, dtype=float if array.dtype.kind == "f" else int, device="cpu")

    args = [on_device(a) if isinstance(a, np.ndarray) else a.item() for a in case.args]
    return launch, args[case.output].numpy
