#!/usr/bin/env python3
"""Measure ndrange beside its peers, then rewrite the tables of docs/performance.md and draw its chart.

    report.py cpu     needs PyOpenCL with Intel's CPU runtime and PoCL, Numba, Taichi and Warp
    report.py cuda    needs CuPy
    report.py         only redraws, from the times in build/benchmarks/; needs Matplotlib

Times from several machines can be brought together in that folder. A table whose times are absent is left as it is.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).parent
TIMES, DOCS = HERE.parent / "build" / "benchmarks", HERE.parent / "docs"
SAME_SOURCE = ["opencl:Intel", "opencl:Portable"]
TUNED = [*SAME_SOURCE, "opencl:Intel+wide"]
FRAMEWORKS = ["framework:numba", "framework:taichi", "framework:warp"]
SUITES = ("workloads", "shapes")

# Each run's engines, and further arguments for compare.py.
RUNS = {
    **{
        f"cpu-{suite}": (["ndrange:cpu", "python:cpu", "cuda-source:cpu", *TUNED], ["--folder", HERE / suite])
        for suite in SUITES
    },
    "cpu-frameworks": (["python:cpu", *FRAMEWORKS], ["--only", "mandelbrot,nbody,option_price"]),
    **{
        f"cuda-{suite}": (
            ["ndrange:cuda", "python:cuda", "cupy"],
            ["--folder", HERE / suite, "--scale", "8", "--rounds", "1", "--seconds", "0.05", "--no-check"],
        )
        for suite in SUITES
    },
}
BASELINES = {
    "cpu-workloads": {"same source": SAME_SOURCE, "tuned": TUNED},
    "cpu-shapes": {"same source": SAME_SOURCE, "tuned": TUNED},
    "cpu-frameworks": {"best other": FRAMEWORKS},
    "cuda-workloads": {"NVRTC": ["cupy"]},
    "cuda-shapes": {"NVRTC": ["cupy"]},
}
TITLES = {
    "ndrange": "OpenCL C", "python": "Python", "cuda-source": "CUDA", "cupy": "CuPy", "opencl:Intel": "Intel",
    "opencl:Intel+wide": "Intel, 64-bit ids", "opencl:Portable": "PoCL", "framework:numba": "Numba",
    "framework:taichi": "Taichi", "framework:warp": "Warp",
}  # fmt: skip


def measure(device):
    TIMES.mkdir(parents=True, exist_ok=True)
    for name, (engines, arguments) in RUNS.items():
        if name.startswith(device):
            command = [sys.executable, HERE / "compare.py", *engines, *arguments, "--json", TIMES / f"{name}.json"]
            subprocess.run(command, check=True)


def speeds(times, peers):
    """By kernel, the first engine's speed over the best of `peers`."""
    ours = next(iter(times.values()))
    return {kernel: min(times[peer][kernel] for peer in peers) / took for kernel, took in ours.items()}


def table(name, times):
    ratios = {f"x {baseline}": speeds(times, peers) for baseline, peers in BASELINES[name].items()}
    titles = [TITLES.get(engine) or TITLES[engine.partition(":")[0]] for engine in times]
    rows = [["ms", *titles, *ratios], ["---", *["---:"] * (len(times) + len(ratios))]]
    for kernel in next(iter(times.values())):
        cells = [
            f"{column[kernel]:#.3g}".rstrip(".") if column[kernel] < 1000 else f"{column[kernel]:.0f}"
            for column in times.values()
        ]
        rows.append([kernel, *cells, *(f"{ratio[kernel]:.2f}" for ratio in ratios.values())])
    means = [f"{geometric_mean(column.values()):#.3g}".rstrip(".") for column in times.values()]
    rows.append(["**geometric mean**", *means, *(f"**{geometric_mean(r.values()):.2f}**" for r in ratios.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(runs):
    import matplotlib.pyplot as plt

    panels = [
        ("cpu", "same source", "CPU, over the better of Intel's OpenCL runtime and PoCL"),
        ("cuda", "NVRTC", "H100, over CuPy with NVRTC"),
    ]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ndrange", "font.size": 8})
    figure, axes = plt.subplots(2, figsize=(9, 5), sharex=True, layout="constrained")
    for plot, (device, baseline, title) in zip(axes, panels, strict=True):
        names = [f"{device}-{suite}" for suite in SUITES]
        ratios = {k: v for name in names for k, v in speeds(runs[name], BASELINES[name][baseline]).items()}
        colours = ["#2a7ab9" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
        plot.bar(list(ratios), [ratio - 1 for ratio in ratios.values()], bottom=1, color=colours)
        plot.set_yscale("log", base=2)
        plot.yaxis.set_major_formatter("{x:g}x")
        plot.set_title(f"{title}: {geometric_mean(ratios.values()):.2f}x (geometric mean)", loc="left")
        plot.grid(axis="y", alpha=0.3)
        plot.tick_params("x", rotation=90)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


def main():
    if sys.argv[1:]:
        measure(sys.argv[1])
    runs = {path.stem: json.loads(path.read_text()) for path in TIMES.glob("*.json")}
    page = (DOCS / "performance.md").read_text()
    for name, times in runs.items():
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{table(name, times)}\n", page)
    (DOCS / "performance.md").write_text(page)
    if all(f"{device}-{suite}" in runs for device in ("cpu", "cuda") for suite in SUITES):
        draw(runs)


if __name__ == "__main__":
    main()
