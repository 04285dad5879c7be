"""Some workloads as Taichi's users write them, on its CPU back end."""

import numpy as np
import taichi as ti

ti.init(arch=ti.cpu, log_level=ti.ERROR)
Array = ti.types.ndarray()


@ti.kernel
def saxpy(a: float, x: Array, y: Array, n: int):
    for i in range(n):
        y[i] = a * x[i] + y[i]


@ti.kernel
def mandelbrot(steps: Array, n: int, limit: int):
    for y, x in steps:
        cr, ci, zr, zi, k = x * (2.5 / n) - 2, y * (2.5 / n) - 1.25, 0.0, 0.0, 0
        while k < limit and zr * zr + zi * zi <= 4:
            zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
            k += 1
        steps[y, x] = k


@ti.kernel
def nbody(bodies: Array, pull: Array, n: int):
    for i in range(n):
        x, y, z = 0.0, 0.0, 0.0
        for j in range(n):
            dx, dy, dz = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1], bodies[j, 2] - bodies[i, 2]
            inverse = ti.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
            force = bodies[j, 3] * inverse * inverse * inverse
            x, y, z = x + dx * force, y + dy * force, z + dz * force
        pull[i, 0], pull[i, 1], pull[i, 2] = x, y, z


@ti.func
def normal_cdf(d):
    return 1 / (1 + ti.exp(-d * (1.5976 + 0.070566 * d * d)))


@ti.kernel
def option_price(spot: Array, strike: Array, years: Array, call: Array, rate: float, sigma: float, n: int):
    for i in range(n):
        spread = sigma * ti.sqrt(years[i])
        d = (ti.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d) - strike[i] * ti.exp(-rate * years[i]) * normal_cdf(d - spread)


def prepare(kernel, case):
    def launch(times):
        for _ in range(times):
            kernel(*args)
        ti.sync()

    args = [a.copy() if isinstance(a, np.ndarray) else a.item() for a in case.args]
    return launch, lambda: args[case.output]
