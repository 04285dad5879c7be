"""Finding OpenCL's drivers, the ways round what they lack, and their quirks. OCL_ICD_VENDORS must name the drivers."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ndrange as nd
from ndrange.adapters.opencl import driver, function, stream

DEVICES = [device for device in nd.devices() if device.backend == "opencl"]
OLDEST = "il,usm,fine_svm,generic,memory_model,program_variables"


def on(platform):
    return pytest.mark.parametrize("device", [each for each in DEVICES if platform in each.platform.name], ids=str)


def ndrange(*arguments, **variables):
    environment = os.environ | {"ONEAPI_DEVICE_SELECTOR": "", "NDRANGE_DEVICE": "", "OCL_ICD_FILENAMES": ""} | variables
    result = subprocess.run(
        [sys.executable, "-m", "ndrange", *arguments], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def broken(tmp_path):
    (tmp_path / "a.icd").write_bytes(b"\xef\xbb\xbf/no/such/libdriver.so\r\n")
    (tmp_path / "b.icd").write_text(ctypes.util.find_library("m"))
    (tmp_path / "c.icd").write_bytes(b"\xff\0")
    (tmp_path / "d.icd").mkdir()
    return tmp_path


def test_each_broken_driver_gives_its_reason(broken):
    (line,) = (line for line in ndrange("devices", OCL_ICD_VENDORS=str(broken)).splitlines() if "opencl is" in line)
    assert "opencl is missing: /no/such/libdriver.so: it cannot be loaded" in line
    assert "it is not an OpenCL driver" in line


def test_nvidia_s_status_for_a_fault_is_explained():
    with pytest.raises(nd.DeviceError, match="a kernel faulted on the GPU"):
        driver.check(-9999, "clFlush")


def test_a_wheel_s_driver_is_found_beside_python(tmp_path, monkeypatch):
    (vendors := tmp_path / "etc" / "OpenCL" / "vendors").mkdir(parents=True)
    (vendors / "wheel.icd").write_text("/where/it/was/built/libwheel.so\n")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libwheel.so").touch()
    monkeypatch.delenv("OCL_ICD_VENDORS")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert str(tmp_path / "lib" / "libwheel.so") in driver.installed_libraries()


@pytest.mark.skipif(not DEVICES, reason="needs an OpenCL device")
def test_broken_drivers_hide_no_other_and_none_is_the_default(broken):
    for number, library in enumerate(driver.installed_libraries()):
        (broken / f"z{number}.icd").write_text(library)
    lines = ndrange("devices", OCL_ICD_VENDORS=str(broken), ONEAPI_DEVICE_SELECTOR="opencl:*;cpu:*").splitlines()
    assert all(any(line.startswith(f"{device} ") for line in lines) for device in DEVICES)
    assert [line.split()[0] for line in lines if "default" in line] == ["cpu"]


@on("PoCL")
@pytest.mark.parametrize("lacks", [OLDEST, f"{OLDEST},svm"], ids=["coarse SVM", "buffers"])
def test_the_least_of_drivers_conforms(device, lacks):
    table = ndrange("conformance", "--device", "opencl:pocl", "--markdown", NDRANGE_OPENCL_DISABLE=lacks)
    assert "| host memory | no |" in table and "| kernel faults | yes |" in table
    assert ("| cooperative launch | yes |" in table) == (lacks == OLDEST)


@on("")
def test_opencl_c_with_every_feature_runs(device):
    tests = Path(__file__).parents[1]
    files = [tests / "portable" / "test_barriers.py", tests / "opencl" / "test_memory_builtins.py"]
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", device.name, *files]
    result = subprocess.run(words, env=os.environ | {"NDRANGE_OPENCL_DISABLE": "il"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@on("Intel")
def test_a_slow_driver_builds_once(device, monkeypatch):
    source, x = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }", np.arange(4, dtype=np.int32)
    for _ in range(2):
        nd.Program.from_source(source).kernel("twice")(x, global_size=4, queue=nd.Queue(device))
        monkeypatch.setattr(function, "_from_code", None)
    assert x.tolist() == [0, 4, 8, 12]


@on("Intel")
def test_a_kept_binary_that_the_driver_refuses_is_built_anew(device, monkeypatch):
    source, x = "kernel void thrice(global int *x) { x[get_global_id(0)] *= 3; }", np.arange(4, dtype=np.int32)
    monkeypatch.setattr(function, "_binary", lambda device, program: b"of another build")
    for _ in range(2):
        nd.Program.from_source(source).kernel("thrice")(x, global_size=4, queue=nd.Queue(device))
    assert x.tolist() == [0, 9, 18, 27]


@on("")
def test_null_pointers_on_kernel_objects_of_their_own(device, monkeypatch):
    monkeypatch.setattr(device.adapter._device, "features", device.adapter._device.features | {"fixed_nulls"})
    source = "kernel void k(global int *a, global int *b, global int *out) { *out += !a + 10 * !b; }"
    kernel, out = nd.Program.from_source(source).kernel("k"), nd.zeros(1, np.int32, queue=nd.Queue(device))
    x = nd.zeros(1, np.int32, queue=out.queue)
    for a, b in [(x, x), (None, x), (x, None), (None, None)] * 3:
        kernel(a, b, out, global_size=1)
    assert out.numpy()[0] == 66


@on("")
def test_long_fills_and_copies_go_in_parts(device, monkeypatch):
    x, y = nd.zeros((2, 100), np.int32, queue=nd.Queue(device))
    monkeypatch.setattr(stream, "LONGEST_TRANSFER", 64)
    x.queue.fill(x[1:-1], 0x01020304)
    x.queue.copy(y, x)
    assert y.numpy().tolist() == [0] + [0x01020304] * 98 + [0]


@on("")
@pytest.mark.parametrize("lanes", [32, 64])
def test_sub_groups_that_a_driver_cannot_run_are_emulated(device, lanes):
    """Intel's runtime fails to vectorize this for 32 lanes, and PoCL's sub-groups cannot take the `if`."""

    @nd.kernel(sub_group_size=lanes)
    def scan(x):
        total = nd.group.inclusive_sum(x[nd.local_id(0)])
        x[nd.local_id(0)] = nd.sub_group.shuffle(total, 0) if nd.sub_group.id() == 0 else total

    scan(x := np.ones(64, np.uint32), num_groups=1, local_size=64, queue=nd.Queue(device))
    assert x.tolist() == [1] * lanes + list(range(lanes + 1, 65))
