"""Each example, and the Python in the manual. They check their own results."""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NEEDS = {"torch_custom_op": "torch", "dask_map_blocks": "distributed", "mpi_halo_exchange": "mpi4py"}


def launcher_of(name):
    if not name.startswith("mpi"):
        return ()
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    return (mpiexec or pytest.skip("needs mpiexec"), "-n", "2")


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_example(example, run):
    if not importlib.util.find_spec(needed := NEEDS.get(example.stem, "numpy")):
        pytest.skip(f"needs {needed}")
    open_mpi = dict.fromkeys(("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")
    assert "correct" in run("-m", "ndrange", "run", example, launcher=launcher_of(example.stem), **open_mpi)


@pytest.mark.parametrize("page", ["tutorial", "porting", "numba", "interop"])
def test_manual(page, run):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE)
    assert run("page.py", files={"page.py": "\n".join([*blocks, "print(len(globals()) > 10)"])}).endswith("True\n")
