"""The benchmarks' own machinery: derived kernels are right, wrong results are refused, and the page is rewritten."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
QUICKLY = ("--scale", "0.001", "--rounds", "1", "--seconds", "0")


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs" / "performance.md", tmp_path / "docs")
    return tmp_path


def run(root, script, *arguments):
    command = [sys.executable, root / "benchmarks" / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_derived_kernels_give_numpys_results(tmp_path):
    engines, times = ["numba:cpu", "cuda-source:cpu", "spirv:cpu"], tmp_path / "times.json"
    choice = ("--folder", ROOT / "benchmarks" / "shapes", "--only", "particles,shuffled_rows")
    done = run(ROOT, "compare.py", *engines, *choice, *QUICKLY, "--json", times)
    assert done.returncode == 0, done.stderr
    kernels = {engine: list(column) for engine, column in json.loads(times.read_text()).items()}
    assert kernels == {engine: ["particles", "shuffled_rows"] for engine in engines}


def test_a_wrong_result_is_not_timed(copy):
    kernels = copy / "benchmarks" / "workloads" / "kernels.py"
    kernels.write_text(kernels.read_text().replace("a * x[i] + y[i]", "a * x[i] - y[i]"))
    done = run(copy, "compare.py", "python:cpu", "--only", "saxpy", *QUICKLY)
    assert (done.returncode, done.stderr) == (1, "python:cpu: wrong result in saxpy\n")


def test_saved_times_replace_their_table_and_nothing_else(copy):
    page, times = copy / "docs" / "performance.md", copy / "build" / "benchmarks"
    before = page.read_text(encoding="utf-8")
    times.mkdir(parents=True)
    (times / "cuda.json").write_text(json.dumps({"scaling": {"1": {"nbody": 30.0}, "16": {"nbody": 2.0}}}))
    done = run(copy, "report.py")
    assert done.returncode == 0, done.stderr
    start, rest = before.split("<!-- cuda scaling -->\n")
    table = "|  | ms on one core | x on 16 |\n| --- | ---: | ---: |\n| nbody | 30.0 | 15.0 |\n"
    end = rest[rest.index("\n## ") :]
    assert page.read_text(encoding="utf-8") == f"{start}<!-- cuda scaling -->\n{table}{end}"
