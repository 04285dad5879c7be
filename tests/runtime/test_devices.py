import dataclasses
import os

import pytest

import ndrange as nd
from ndrange.adapters import cuda, machine
from ndrange.adapters.gpu import driver
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import CUDA_CHIPS, parse_target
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


CONTROL_GROUPS = {
    "cpu.max": "max 100000",
    "memory.max": "max",
    "pod/cpu.max": "250000 100000",
    "pod/memory.max": str(64 << 20),
    "pod/memory.stat": f"anon {16 << 20}\nfile {40 << 20}\nanon_thp 0",
    "pod/job/cpu.max": "800000 100000",
    "cpu/cpu.cfs_quota_us": "450000",
    "cpu/cpu.cfs_period_us": "100000",
    "cpu/free/cpu.cfs_quota_us": "-1",
    "cpu/free/cpu.cfs_period_us": "100000",
    "cpu/old/cpu.cfs_quota_us": "50000",
    "cpu/old/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "9223372036854771712",
    "memory/old/memory.limit_in_bytes": str(32 << 20),
    "memory/old/memory.stat": f"rss 0\ntotal_rss_huge 0\ntotal_rss {8 << 20}",
}


@pytest.mark.parametrize(
    ("memberships", "threads", "memory"),
    [
        ("", 6, None),
        ("0::/\n", 6, None),
        ("0::/pod/job\n", 3, (64, 48)),
        ("5:memory:/old\n4:cpuacct,cpu:/old\n0::/\n", 1, (32, 24)),
        ("4:cpu,cpuacct:/free\n3:cpuset:/old\n", 5, None),
        (f"9:pids:/{'long' * 1100}\n4:cpu:/docker/a:b\n", 5, None),
    ],
    ids=["none", "no limit", "version 2", "version 1", "from above", "path not mounted"],
)
def test_a_containers_limits(tmp_path, monkeypatch, memberships, threads, memory):
    for name, text in {**CONTROL_GROUPS, "memberships": memberships.strip()}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n" * bool(text))
    monkeypatch.setattr(machine, "MEMBERSHIPS", str(tmp_path / "memberships"))
    monkeypatch.setattr(machine, "GROUPS", str(tmp_path))
    monkeypatch.setattr(machine, "memory_bytes", machine.memory_bytes.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(6)))
    monkeypatch.delenv("NDRANGE_NUM_THREADS", raising=False)
    assert machine.thread_count() == threads
    if memory is None:
        assert machine.memory_bytes() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        assert (machine.memory_bytes() >> 20, machine.available_bytes() >> 20) == memory


def test_the_affinity_mask_sets_the_threads(run_script):
    source = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(nd.Queue().device.properties)"
    assert "compute_units=1," in run_script(source, NDRANGE_NUM_THREADS="").stdout


def discover_cuda(monkeypatch, version, *capabilities):
    """Over a driver that tells its version and its devices' compute capabilities, and 1 for all else."""

    def get(self, name, type, *arguments):
        numbers = [cuda.CONSTANTS["version_major"], cuda.CONSTANTS["version_minor"]]
        if name == "device_attribute" and arguments[0] in numbers:
            return divmod(capabilities[arguments[1]], 10)[numbers.index(arguments[0])]
        return (
            arguments[0]
            if name == "device"
            else {"driver_version": version, "device_count": len(capabilities)}.get(name, 1)
        )

    methods = {"__init__": lambda *_: None, "call": lambda *_: None, "get": get}
    facts = {"api": cuda.API, "constants": cuda.CONSTANTS, "functions": {}}
    monkeypatch.setattr(cuda, "Driver", type("Driver", (), methods | facts))
    return [(each.properties.index, each.target.processor) for each in cuda.discover()]


def test_cuda_lists_what_can_run_our_code(monkeypatch):
    assert discover_cuda(monkeypatch, 13000, 61, 90, 107, 130) == [(1, "sm_90"), (2, "sm_103"), (3, "sm_121")]
    with pytest.raises(nd.DeviceError, match=r"older than compute capability 7\.0"):
        discover_cuda(monkeypatch, 12000, 61)
    with pytest.raises(nd.DeviceError, match=r"for CUDA 11\.4; 11\.8 is needed"):
        discover_cuda(monkeypatch, 11040, 80)


def test_llvm_knows_each_of_nvidias_chips(capfd):
    unit = nd.Program.from_source("kernel void k() {}").unit
    for chip in CUDA_CHIPS:
        assert f".target sm_{chip}\n".encode() in unit.compile("k", parse_target(f"cuda:sm_{chip}"), Facts()).code
    assert not capfd.readouterr().err


def test_cuda_names_every_driver_function():
    assert cuda.SYMBOLS.keys() == driver.PARAMETERS.keys() - {"device_properties"}  # which only HIP needs


def test_importing_loads_nothing_heavy(run_script):
    result = run_script("""
        import sys
        print([name for name in sys.modules if name.startswith(("llvmlite", "ndrange.runtime", "typer", "ziglang"))])
    """)
    assert result.stdout == "[]\n"
