"""The adapter under the real loader and its validation layer, over `driver.c`.

LEVEL_ZERO_LIBRARIES names the folder of a loader of version 1.17 or later. Intel's OpenCL runtime must be installed.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ndrange.frontends.clang.driver import ZIG

LIBRARIES = os.environ.get("LEVEL_ZERO_LIBRARIES")
needs_loader = pytest.mark.skipif(not LIBRARIES, reason="needs LEVEL_ZERO_LIBRARIES")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    driver = tmp_path_factory.mktemp("driver") / "libze_test.so"
    subprocess.run([ZIG, "cc", "-O1", "-w", "-shared", "-o", driver, Path(__file__).with_name("driver.c")], check=True)
    environment = os.environ | {
        "LD_LIBRARY_PATH": LIBRARIES,
        "ONEAPI_DEVICE_SELECTOR": "level_zero:*;cpu:*",
        "ZE_ENABLE_ALT_DRIVERS": str(driver),
        "ZE_ENABLE_VALIDATION_LAYER": "1",
        "ZE_ENABLE_PARAMETER_VALIDATION": "1",
        "ZE_TEST_OPENCL": str(Path(sys.prefix, "lib", "libintelocl.so")),
    }

    def run(*arguments, **variables):
        words = [sys.executable, *arguments]
        result = subprocess.run(words, env=environment | variables, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0 and "test driver:" not in result.stderr, result.stderr
        return result.stdout

    return run


@needs_loader
def test_immediate_lists_and_counter_based_events_conform(run):
    assert "FAILED" not in run("-m", "ndrange", "conformance", "--device", "level_zero")


@needs_loader
def test_ordinary_lists_and_events_conform(run):
    """The layer takes an immediate list for a closed one, so it checks lifetimes only here."""
    variables = {"ZE_TEST_DRIVER": "old", "ZE_ENABLE_HANDLE_LIFETIME": "1"}
    assert "FAILED" not in run("-m", "ndrange", "conformance", "--device", "level_zero", **variables)


@needs_loader
def test_a_driver_s_own_cooperative_launch_and_large_allocations(run, tmp_path):
    (script := tmp_path / "script.py").write_text("""
import ndrange as nd

@nd.kernel
def mirror(x):
    x[nd.local_id(0)] = nd.local_id(0)
    nd.grid_barrier()
    x[len(x) - 1 - nd.local_id(0)] = x[3 - nd.local_id(0)]

queue = nd.Queue("level_zero")
for kind in ("device", "host", "shared"):
    mirror(x := nd.empty(5 << 20, "i4", queue=queue, kind=kind), num_groups=1, local_size=4, cooperative=True)
    print(x[-4:].numpy(), mirror.max_cooperative_groups(4, device=queue.device))
""")
    assert run(script, ZE_TEST_DRIVER="cooperative") == "[0 1 2 3] 1\n" * 3


@needs_loader
def test_it_is_listed_as_untested_and_is_not_the_default(run):
    lines = run("-m", "ndrange", "devices").splitlines()
    assert [line.split()[0] for line in lines if "default" in line] == ["cpu"]
    assert "level_zero:0 is untested: its adapter has never run on such hardware" in lines
    assert "level_zero is missing: the loader finds no driver" in run("-m", "ndrange", "devices", ZE_TEST_OPENCL="none")


def test_a_broken_loader_is_the_reason_given(tmp_path):
    (tmp_path / "libze_loader.so.1").write_text("not a library")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "ONEAPI_DEVICE_SELECTOR": ""}
    listing = subprocess.check_output([sys.executable, "-m", "ndrange", "devices"], env=environment, text=True)
    assert "level_zero is missing: the loader cannot be loaded" in listing
