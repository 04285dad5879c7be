#!/usr/bin/env python3
"""Measure ndrange beside its peers, then rewrite the tables of docs/performance.md and draw its chart.

    report.py cpu     needs PyOpenCL with Intel's CPU runtime and PoCL, Numba, Taichi and Warp
    report.py cuda    needs CuPy, PyTorch and numba-cuda
    report.py         only rewrites, from the times in build/benchmarks/

The times are kept in build/benchmarks/DEVICE.json, which can be brought from another machine. The chart needs
Matplotlib. A table whose times are absent is left as it is.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import re
import sys
import time
import traceback
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import parts
import tables

from ndrange.runtime.launcher.prebuild import build as build_launcher

ROOT = Path(__file__).resolve().parents[1]
TIMES, PAGE, CHART = ROOT / "build" / "benchmarks", ROOT / "docs" / "performance.md", ROOT / "docs" / "speed.svg"

# Each names a function of `parts` and one of `tables`.
_EVERYWHERE = ("large", "small", "sizes", "launch", "sanitizers", "scaling", "dialect")
PARTS = {"cpu": (*_EVERYWHERE, "frameworks", "avx2", "start", "compiling"), "cuda": _EVERYWHERE}
PANELS = {
    "cpu": ("x same source", "CPU, over the better of Intel's OpenCL runtime and PoCL"),
    "cuda": ("x NVRTC", "H100, over CuPy with NVRTC"),
}


def saved(device: str) -> dict[str, Any]:
    path = TIMES / f"{device}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def run_part(device: str, part: str) -> None:
    began, data = time.perf_counter(), getattr(parts, part)(device)
    TIMES.mkdir(parents=True, exist_ok=True)
    (TIMES / f"{device}.json").write_text(json.dumps(saved(device) | {part: data}), encoding="utf-8")
    print(f"{device} {part}, in {time.perf_counter() - began:.0f} s\n\n{publish(device, part, data)}", flush=True)


def _place(device: str, part: str) -> str:
    """A pattern for a part's marker on the page, and the tables that follow it."""
    return rf"(?m)(^<!-- {device} {part} -->\n)((?:\n?\|.*\n)*)"


def publish(device: str, part: str, data: Any) -> str:
    text = "\n".join(map(tables.markdown, getattr(tables, part)(device, data)))
    page, count = re.subn(_place(device, part), lambda found: found[1] + text, PAGE.read_text(encoding="utf-8"))
    if count != 1:
        raise ValueError(f"{PAGE} must have one `<!-- {device} {part} -->`, and has {count}")
    PAGE.write_text(page, encoding="utf-8")
    return text


def published_speeds(device: str, column: str) -> dict[str, float]:
    """The chart is drawn from the page, so that it agrees with it whichever device was measured."""
    table = re.search(_place(device, "large"), PAGE.read_text(encoding="utf-8"))[2].split("\n\n")[0]
    heading, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return {row[0]: float(row[heading.index(column)]) for row in rows if not row[0].startswith("**")}


def draw() -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ndrange", "font.size": 8})
    figure, axes = plt.subplots(len(PANELS), figsize=(9, 5), sharex=True, layout="constrained")
    for plot, (device, (column, title)) in zip(axes, PANELS.items(), strict=True):
        ratios = published_speeds(device, column)
        colours = ["#2a7ab9" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
        plot.bar(list(ratios), [ratio - 1 for ratio in ratios.values()], bottom=1, color=colours)
        plot.set_yscale("log", base=2)
        plot.yaxis.set_major_formatter("{x:g}x")
        plot.set_title(f"{title}: {geometric_mean(ratios.values()):.2f}x (geometric mean)", loc="left")
        plot.grid(axis="y", alpha=0.3)
        plot.tick_params("x", rotation=90)
    figure.savefig(CHART, metadata={"Date": None})


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", nargs="?", choices=PARTS)
    known = "; ".join(f"for {device}: {', '.join(names)}" for device, names in PARTS.items())
    parser.add_argument("--parts", type=lambda text: text.split(","), default=(), help=f"separated by commas; {known}")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS.get(options.device, ())):
        parser.error(f"the parts are, {known}")
    return options


def main() -> str | None:
    options, failed = parse_options(), []
    build_launcher()  # With an empty cache, the first kernels would be timed without it.
    for part in options.parts or PARTS.get(options.device, ()):
        try:
            run_part(options.device, part)
        except Exception:  # One missing peer should not cost the other parts.
            traceback.print_exc()
            failed.append(part)
    for device in () if options.device else PARTS:
        for part, data in saved(device).items():
            publish(device, part, data)
    if importlib.util.find_spec("matplotlib"):
        draw()
    else:
        print("The chart is not drawn: Matplotlib is missing.")
    return f"These parts failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
