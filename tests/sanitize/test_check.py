"""`ndrange check`, and the forms of a report."""

import json
import os
import subprocess
import sys

import pytest

from ndrange.ir import Location
from ndrange.sanitize import report
from ndrange.sanitize.findings import finding

SCRIPT = """\
import sys
import numpy as np
import ndrange as nd

kept = nd.empty(4, np.int32)
for _ in range(int(sys.argv[1])):
    kept.numpy()
print("done")
sys.exit(3)
"""

PROGRAM = """\
#include <cstdlib>
__global__ void poke(int *data, int at) { data[at] = 1; }
int main(int count, char **) {
    int *data;
    cudaMalloc(&data, 16);
    poke<<<1, 1>>>(data + 2, count);
    if (cudaDeviceSynchronize() != cudaSuccess) abort();
    cudaFree(data + 1);
}
"""


def check(folder, *words):
    command = [sys.executable, "-m", "ndrange", "check", "--device", "cpu", "--json", "out.json", *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    findings = json.loads((folder / "out.json").read_text())
    return result, [(f["kind"], f["count"], [at["line"] for at in f["locations"]]) for f in findings]


def test_a_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    result, findings = check(tmp_path, "script.py", "--", "0")
    assert (result.returncode, findings) == (3, [])
    result, findings = check(tmp_path, "script.py", "--", "2")
    assert (result.returncode, result.stdout, findings) == (66, "done\n", [("uninitialized", 2, [7, 5])])
    assert result.stderr.count("    kept.numpy()") == 1
    (tmp_path / "known").write_text("\ufeff# not ours\r\nuninitialized:script.py:5\r\n", encoding="utf-8")
    assert check(tmp_path, "--suppressions", "known", "script.py", "--", "2")[0].returncode == 3


def test_a_whole_program_even_if_it_then_aborts(tmp_path):
    (tmp_path / "app.cu").write_text(PROGRAM)
    result, findings = check(tmp_path, "--sanitize", "address", "app.cu")
    assert (result.returncode, findings) == (66, [("invalid-free", 1, [8, 5]), ("leak", 1, [5])])
    result, findings = check(tmp_path, "--sanitize", "address", "app.cu", "--", "one more")
    assert (result.returncode, findings) == (66, [("out-of-bounds", 1, [2, 5])])


@pytest.fixture
def sample(tmp_path):
    (path := tmp_path / "k.cl").write_text("int *p;\n  p[9] = 1;\n")
    found = finding("out-of-bounds", "too far", Location(str(path), 2, 3, 7), (Location(str(path), 1), "declared here"))
    found.kernel, found.work_item, found.group, found.count = "k", (5, 0, 0), (1, 0, 0), 1200
    return found


def test_the_text_of_a_finding(sample, tmp_path):
    assert report.render(sample).replace(f"{tmp_path}{os.sep}", "").splitlines() == [
        "k.cl:2:3: out-of-bounds: too far",
        "    p[9] = 1;",
        "    ^^^^",
        "in kernel `k`, work-item (5, 0, 0), group (1, 0, 0), the first of 1,200 times",
        "k.cl:1: note: declared here",
        "    int *p;",
    ]
    assert "\x1b[1;31mout-of-bounds:\x1b[0m" in report.render(sample, colour=True)


@pytest.mark.parametrize(
    ("line", "hides"),
    [
        ("*:k", True),
        ("out-of-bounds:*.cl", True),
        ("out-of-bounds: k.cl:1", True),
        ("*:k.cl:3", False),
        ("race:k", False),
    ],
)
def test_suppressions(sample, line, hides):
    assert report.parse_suppressions([line], "file")[0].hides(sample) == hides


def test_a_bad_suppression_names_its_line():
    with pytest.raises(ValueError, match="file:2: expected `KIND:PATTERN`, not `races:k`"):
        report.parse_suppressions(["", "races:k"], "file")
