"""The narrower instruction sets of this processor, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from ndrange.compiler.targets import host_target


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several vector widths")
@pytest.mark.parametrize(("name", "feature"), [("avx2", "+avx2"), ("sse4", "+f16c")])
def test_operations(name, feature):
    if feature not in host_target().features.split(","):
        pytest.skip(f"this processor lacks {name}")
    file = Path(__file__).with_name("test_operations.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "cpu and not opencl", file]
    result = subprocess.run(command, env=os.environ | {"NDRANGE_CPU": name}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:]
