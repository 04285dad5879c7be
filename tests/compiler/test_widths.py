"""The narrower instruction sets of this processor, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from ndrange.compiler.targets import host_target


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several vector widths")
@pytest.mark.parametrize(("name", "feature", "seeds"), [("avx2", "+avx2", "100:108"), ("sse4", "+f16c", "200:208")])
def test_generated_kernels_and_operations(name, feature, seeds):
    if feature not in host_target().features.split(","):
        pytest.skip(f"this processor lacks {name}")
    files = [Path(__file__).with_name(each) for each in ("test_generated_c.py", "test_operations.py")]
    settings = {"NDRANGE_CPU": name, "NDRANGE_TEST_SEEDS": seeds}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "cpu and not opencl", *files]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:]
