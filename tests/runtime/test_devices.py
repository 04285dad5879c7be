import dataclasses

import pytest

import ndrange as nd
from ndrange.adapters import cuda
from ndrange.adapters.cpu import machine
from ndrange.adapters.gpu import driver
from ndrange.runtime.selector import Selector


def test_a_device_is_one_object(queue):
    assert nd.Queue(queue.device.name).device is queue.device
    assert queue.device in nd.devices()
    assert queue.context is queue.device.default_context


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("gpu0", ValueError, "unknown device 'gpu0'"),
        ("cpu:7", nd.DeviceError, "no device 'cpu:7'"),
        ("cuda:99", nd.DeviceError, "cuda"),
        (0, TypeError, "a Device or its name"),
    ],
)
def test_bad_names(name, error, message):
    with pytest.raises(error, match=message):
        nd.Queue(name)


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


@pytest.mark.parametrize("text", ["cuda", "metal:*", "cuda:first", "cuda:0,"])
def test_bad_selector(text):
    with pytest.raises(ValueError, match="ONEAPI_DEVICE_SELECTOR"):
        Selector(text)


def test_selector_hides_devices(monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "!*:*")
    assert nd.devices() == []
    with pytest.raises(nd.DeviceError, match="leaves it out"):
        nd.Queue("cpu")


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
    assert cuda.SYMBOLS.keys() == driver.PARAMETERS.keys()


def test_sanitizers_are_not_dropped_in_silence():
    with pytest.raises(nd.UnsupportedError):
        nd.Queue("cpu", sanitize="all")


def test_contexts_keep_their_memory_apart(queue):
    with nd.Context(queue.device) as context, nd.Queue(context=context) as other:
        array = nd.zeros(4, queue=other)
        with pytest.raises(ValueError, match="another context"):
            queue.fill(array, 1)
        assert nd.asarray(array, queue=queue).numpy().tolist() == [0] * 4
    with pytest.raises(ValueError, match="context is closed"):
        array.numpy()


def test_importing_loads_nothing_heavy(run_script):
    result = run_script("""
        import sys
        print([name for name in sys.modules if name.startswith(("llvmlite", "ndrange.runtime", "typer", "ziglang"))])
    """)
    assert result.stdout == "[]\n"
