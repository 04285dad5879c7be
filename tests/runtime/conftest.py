import copy
import dataclasses
import os
import subprocess
import sys
import textwrap

import pytest

import ndrange as nd


@pytest.fixture(scope="session")
def discrete_device():
    """The CPU posing as a GPU, with memory of its own and a small grid, so that staging is tested without one."""
    poser = copy.copy(nd.Queue("cpu").device.adapter)
    poser.properties = dataclasses.replace(
        poser.properties, kind="gpu", shares_host_memory=False, max_groups=(2**31 - 1, 65535, 65535), max_pitch=0
    )
    return nd.Device(poser)


@pytest.fixture(params=[*nd.devices(), "discrete"], ids=str)
def any_queue(request, discrete_device):
    with nd.Queue(discrete_device if request.param == "discrete" else request.param) as queue:
        yield queue


@pytest.fixture
def cpu():
    with nd.Queue("cpu") as queue:
        yield queue


@pytest.fixture
def bytecode_calls():
    """Runs a function, and returns the Python functions that it called."""

    def watch(function):
        calls = []
        sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name) if event == "call" else None)
        try:
            function()
        finally:
            sys.setprofile(None)
        return calls[1:]

    return watch


@pytest.fixture
def run_script(tmp_path):
    def run(source, **environment):
        path = tmp_path / "script.py"
        path.write_text("import numpy as np\nimport ndrange as nd\n" + textwrap.dedent(source))
        environment = os.environ | {"NDRANGE_DEVICE": "cpu"} | environment
        return subprocess.run([sys.executable, path], env=environment, capture_output=True, text=True, timeout=45)

    return run
