"""How compile time grows: kernels that repeat a step of a few lines, with other constants each time."""

from __future__ import annotations

import tempfile
from pathlib import Path

from startup import first_results

USUAL_STEPS = 8

# Each shape's step, in OpenCL C and in Python.
STEPS = {
    "arithmetic": (
        """  y = x * 0.{k}f + in[i];
  x = y / (y * y + {k}.0f);
  x += sqrt(fabs(x - y));
  x = fmin(x, {k}.25f) - 0.5f * y;
""",
        """    y = x * 0.{k} + values[i]
    x = y / (y * y + {k}.0)
    x += math.sqrt(abs(x - y))
    x = min(x, {k}.25) - 0.5 * y
""",
    ),
    "branches and loops": (
        """  if (x > 0.{k}f)
    for (int j = 0; j < n; j++)
      x = 0.5f * x + in[j] * 0.{k}f;
  else x += 0.{k}f;
""",
        """    if x > 0.{k}:
        for j in range(n):
            x = 0.5 * x + values[j] * 0.{k}
    else: x += 0.{k}
""",
    ),
    "barriers": (
        """  tile[t] = x;
  barrier(CLK_LOCAL_MEM_FENCE);
  x = 0.5f * x + tile[(t + {k}) % 256];
  barrier(CLK_LOCAL_MEM_FENCE);
""",
        """    tile[t] = x
    nd.barrier()
    x = 0.5 * x + tile[(t + {k}) % 256]
    nd.barrier()
""",
    ),
}
_FILES = {
    "kernels.cl": """
__kernel void repeat(__global const float *in, __global float *out, int n) {{
  __local float tile[256];
  int i = get_global_id(0), t = get_local_id(0);
  float x = in[i], y;
{opencl}  out[i] = isnan(x) ? 0 : 1;
}}
""",
    "kernels.py": """
import math, numpy as np, ndrange as nd

@nd.kernel
def repeat(values, out, n):
    tile, i, t = nd.local_array(256, np.float32), nd.global_id(0), nd.local_id(0)
    x = values[i]
{python}    out[i] = 0 if math.isnan(x) else 1
""",
    "cases.py": """
import numpy as np, suites

def repeat(rng, scale):
    args = [rng.random(256, np.float32), np.zeros(256, np.float32), np.int32(4)]
    return suites.Case(args, (256,), (256,), 1, lambda: np.ones(256))

CASES = [repeat]
""",
}


def _write_suite(folder: Path, shape: str, steps: int) -> Path:
    opencl, python = ("".join(step.format(k=k + 1) for k in range(steps)) for step in STEPS[shape])
    folder.mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text.format(opencl=opencl, python=python))
    return folder


def usual_and_tenfold(engine: str, shape: str) -> list[float]:
    """Milliseconds to a first result with an empty cache, after a kernel of one step has loaded the compiler."""
    with tempfile.TemporaryDirectory() as root:
        folders = [_write_suite(Path(root, str(steps)), shape, steps) for steps in (1, USUAL_STEPS, 10 * USUAL_STEPS)]
        return first_results(engine, "repeat", folders, str(Path(root, "cache")))[1:]
