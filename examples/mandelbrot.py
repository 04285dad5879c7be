"""Count the steps that each point of the Mandelbrot set's plane takes to escape, with ndrange and with NumPy."""

import sys
import time

import numpy as np

import ndrange as nd

SIZE, LIMIT = 1024, 200


@nd.kernel
def escape_steps(steps, xs, ys):
    column, row = nd.global_id(0), nd.global_id(1)
    cx, cy = xs[column], ys[row]
    x, y, count = cx, cy, 0
    while count < LIMIT and x * x + y * y <= 4:
        x, y = x * x - y * y + cx, 2 * x * y + cy
        count += 1
    steps[row, column] = count


def escape_steps_with_numpy(xs, ys):
    """The same, dropping the points that have escaped so as not to waste work on them."""
    cx, cy = (grid.ravel() for grid in np.meshgrid(xs, ys))
    x, y, alive, steps = cx, cy, np.arange(cx.size), np.full(cx.size, LIMIT, np.int32)
    for count in range(LIMIT):
        inside = x * x + y * y <= 4
        steps[alive[~inside]] = count
        x, y, cx, cy, alive = x[inside], y[inside], cx[inside], cy[inside], alive[inside]
        x, y = x * x - y * y + cx, 2 * x * y + cy
    return steps.reshape(len(ys), len(xs))


def timed(function, repeats):
    """The function's result, and its best time in milliseconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, 1000 * min(times)


def main():
    xs = np.linspace(-2, 0.5, SIZE, dtype=np.float32)
    ys = np.linspace(-1.25, 1.25, SIZE, dtype=np.float32)
    steps = np.empty((SIZE, SIZE), np.int32)

    _, ours = timed(lambda: escape_steps(steps, xs, ys, global_size=(SIZE, SIZE)), repeats=10)
    expected, theirs = timed(lambda: escape_steps_with_numpy(xs, ys), repeats=2)

    for row in steps[SIZE // 42 :: SIZE // 21, :: SIZE // 64]:
        print("".join(" .:-=+*#%@"[int(9 * (count / LIMIT) ** 0.5)] for count in row))
    # A kernel may fuse a multiply and an add, and at the set's edge the last bit decides.
    agreement = np.mean(steps == expected)
    print(f"{agreement:.2%} of {SIZE} x {SIZE} points agree with NumPy: {'correct' if agreement > 0.99 else 'WRONG'}")
    print(f"ndrange on {nd.default_queue().device}: {ours:.1f} ms; NumPy: {theirs:.1f} ms ({theirs / ours:.0f}x)")
    return agreement <= 0.99


if __name__ == "__main__":
    sys.exit(bool(main()))
