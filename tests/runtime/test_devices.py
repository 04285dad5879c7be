import dataclasses

import pytest

import ndrange as nd
from ndrange.adapters import cuda
from ndrange.adapters.cpu import machine
from ndrange.adapters.gpu import driver
from ndrange.runtime.selector import Selector


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("", ["cpu:0", "cuda:0", "cuda:1"]),
        ("*:gpu", ["cuda:0", "cuda:1"]),
        ("cuda:1,0;native_cpu:*", ["cuda:1", "cuda:0", "cpu:0"]),
        ("!cuda:0", ["cpu:0", "cuda:1"]),
        ("!cuda:*;cuda:0", []),
        ("opencl:*", []),
    ],
)
def test_selector(cpu, text, selected):
    host = cpu.device.properties
    found = [host, *(dataclasses.replace(host, backend="cuda", kind="gpu", index=index) for index in range(2))]
    selector = Selector(text)
    chosen = sorted((each for each in found if selector.rank(each) is not None), key=selector.rank)
    assert [f"{each.backend}:{each.index}" for each in chosen] == selected


@pytest.mark.parametrize("text", ["cuda", "metal:*", "cuda:first", "cuda:0,", "cpu:0.", "cpu:0.gpu", "cpu:0.0.0.0"])
def test_bad_selector(text):
    with pytest.raises(ValueError, match="ONEAPI_DEVICE_SELECTOR"):
        Selector(text)


def test_selector_hides_devices(monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "!*:*")
    assert nd.devices() == []
    with pytest.raises(nd.DeviceError, match="leaves it out"):
        nd.Queue("cpu")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("cpu:*.*", "cpu:0.0 cpu:0.1 cpu:0.2"),
        ("cpu:0.2,cpu.0,0", "cpu:0.2 cpu:0.0 cpu"),
        ("*:*.*;!cpu:0.1", "cpu:0.0 cpu:0.2"),
        ("cpu:0.*;!cpu:0", ""),
        ("cpu:0.*.*", ""),
    ],
)
def test_selector_picks_sub_devices(run_script, text, names):
    source = "print(*(each.name for each in nd.devices() if nd.Queue(each.name).device is each))"
    result = run_script(source, ONEAPI_DEVICE_SELECTOR=text, NDRANGE_NUM_THREADS="3")
    assert result.stdout == names + "\n", result.stderr


def test_container_quotas(tmp_path):
    files = {
        "cpu.max": "max 100000",
        "pod/cpu.max": "250000 100000",
        "pod/job/cpu.max": "800000 100000",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "50000",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(machine.processor_quotas("0::/pod/job\n", tmp_path)) == [3, 8]
    assert list(machine.processor_quotas("5:memory:/pod\n4:cpu,cpuacct:/old\n", tmp_path)) == [1]


def test_cuda_names_every_driver_function():
    assert cuda.SYMBOLS.keys() == driver.PARAMETERS.keys() - {"device_properties"}  # which only HIP needs


def test_importing_loads_nothing_heavy(run_script):
    result = run_script("""
        import sys
        print([name for name in sys.modules if name.startswith(("llvmlite", "ndrange.runtime", "typer", "ziglang"))])
    """)
    assert result.stdout == "[]\n"
