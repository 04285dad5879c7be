"""The shipped suite on each device, and the suite's own workings."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ndrange as nd
from ndrange.conformance import known, matrix
from ndrange.conformance.harness import Check, all_checks, run_check
from ndrange.conformance.runner import run_checks
from ndrange.runtime.device import find_device

HERE = Path(__file__).parent
CHECKS = all_checks()

_results = {}


def result_of(check, device):
    if (check, device) not in _results:
        _results[check, device] = run_check(check, device)
    return _results[check, device]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_check(check, device):
    result = result_of(check, device)
    assert result.outcome != "failed", result.detail


def names(name, device):
    with contextlib.suppress(nd.DeviceError):
        return name.startswith(device.backend) and find_device(name) is device


def test_the_support_table_is_current(device):
    lines = (HERE.parents[1] / "docs" / "support.md").read_text().splitlines()
    table = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("| ")]
    del table[1]
    column = next((place for place, name in enumerate(table[0]) if names(name, device)), None)
    if column is None:
        assert device.backend != "cpu"
        pytest.skip("the table has no column for the device")
    results = [(check, result_of(check, device)) for check in CHECKS]
    assert not [result.detail for _, result in results if result.outcome == "failed"]
    current = matrix.rows({table[0][column]: results})
    assert [[row[0], row[column]] for row in table] == current


def test_known_failures_name_checks_and_spare_the_cpu_and_cuda():
    assert {row.check for row in known.KNOWN} <= {check.name for check in CHECKS}
    assert not {row.backend for row in known.KNOWN} & {"cpu", "cuda"}


@pytest.mark.parametrize(
    ("error", "driver", "outcome"),
    [
        (nd.DeviceError, "CPU", "expected failure"),
        (nd.DeviceError, "another driver", "failed"),
        (AssertionError, "CPU", "failed"),
        (None, "CPU", "failed"),
    ],
)
def test_a_known_failure_must_fail_as_stated(monkeypatch, error, driver, outcome):
    def body(queue):
        if error:
            raise error

    monkeypatch.setattr(known, "KNOWN", [known.Known("area.body", "cpu", driver, nd.DeviceError, "a reason")])
    assert run_check(Check("area.body", "feature", body, None, True), nd.Queue("cpu").device).outcome == outcome


def test_a_lack_that_is_not_refused_fails():
    check = Check("area.body", "feature", lambda queue: None, lambda device: False, True)
    assert run_check(check, nd.Queue("cpu").device).outcome == "failed"


def test_a_hang_costs_one_check():
    slow = [check for check in CHECKS if check.name == "queues.work_runs_in_order"] * 2
    results = [result for _, result in run_checks(slow, nd.Queue("cpu").device, 0.001)]
    assert [(result.outcome, "Timeout" in result.detail) for result in results] == [("failed", True)] * 2


@pytest.fixture
def command(tmp_path):
    """Runs `ndrange` with two plug-ins installed, one of them broken, and with no pytest."""
    (info := tmp_path / "plugins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ndrange.adapters]\nbare = bare_adapter\nbroken = no_such_module\n")
    (tmp_path / "pytest.py").write_text("raise ImportError")
    path = os.pathsep.join(filter(None, [str(tmp_path), str(HERE), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "ONEAPI_DEVICE_SELECTOR": "", "NDRANGE_DEVICE": ""}

    def run(*arguments):
        words = [sys.executable, "-m", "ndrange", *arguments]
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=200)

    return run


def test_an_adapter_with_only_the_required_methods_conforms(command):
    result = command("conformance", "--device", "bare", "--markdown")
    assert result.returncode == 0, result.stderr
    for row in ("| graphs | yes |", "| native graphs | no |", "| cooperative launch | no |", "| host tasks | yes |"):
        assert row in result.stdout


def test_plugins_are_listed_and_not_the_default(command):
    lines = command("devices").stdout.splitlines()
    assert ["default" in line for line in lines if line.startswith("bare:0")] == [False]
    assert any(line.startswith("broken is missing: its adapter, no_such_module, failed") for line in lines)


def test_a_match_for_nothing_is_an_error(command):
    assert "no check matches 'zebra'" in command("conformance", "--match", "zebra").stderr
