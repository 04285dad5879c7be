"""Some workloads as Numba's users write them for the CPU."""

import math

import numpy as np
from numba import float32, njit, prange


@njit(parallel=True, cache=True)
def saxpy(a, x, y, n):
    for i in prange(n):
        y[i] = a * x[i] + y[i]


@njit(parallel=True, cache=True)
def reduce(values, sums, n):
    for group in prange(len(sums)):
        sums[group] = values[group * 256 : (group + 1) * 256].sum()


@njit(parallel=True, cache=True)
def mandelbrot(steps, n, limit):
    pitch = float32(2.5) / float32(n)
    for i in prange(n * n):
        y, x = i // n, i % n
        cr, ci = float32(x) * pitch - float32(2), float32(y) * pitch - float32(1.25)
        zr, zi, k = float32(0), float32(0), 0
        while k < limit and zr * zr + zi * zi <= float32(4):
            zr, zi = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci
            k += 1
        steps[y, x] = k


@njit(parallel=True, cache=True)
def nbody(bodies, pull, n):
    for i in prange(n):
        x = y = z = float32(0)
        for j in range(n):
            dx, dy, dz = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1], bodies[j, 2] - bodies[i, 2]
            inverse = float32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + float32(0.01))
            force = bodies[j, 3] * inverse * inverse * inverse
            x, y, z = x + dx * force, y + dy * force, z + dz * force
        pull[i, 0], pull[i, 1], pull[i, 2] = x, y, z


@njit(cache=True)
def normal_cdf(d):
    return float32(1) / (float32(1) + math.exp(-d * (float32(1.5976) + float32(0.070566) * d * d)))


@njit(parallel=True, cache=True)
def option_price(spot, strike, years, call, rate, sigma, n):
    for i in prange(n):
        spread = sigma * np.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + float32(0.5) * sigma * sigma) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * normal_cdf(d - spread)


def prepare(kernel, case):
    def launch(times):
        for _ in range(times):
            kernel(*args)

    args = [argument.copy() for argument in case.args]
    return launch, lambda: args[case.output]
