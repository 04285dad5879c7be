"""The pytest plug-in. Installing ndrange enables it, and it imports nothing more until a test or an option asks."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ndrange import Device, Queue


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ndrange")
    group.addoption(
        "--ndrange-sanitize",
        metavar="CHECKS",
        help="check kernels with `all` sanitizers, or a comma-separated choice of address, memory and race",
    )
    group.addoption(
        "--ndrange-numba",
        action="store_true",
        default=None,
        help="run `numba.cuda` code on ndrange; --ndrange-sanitize implies it",
    )
    group.addoption("--no-ndrange-numba", action="store_false", dest="ndrange_numba", help="leave `numba.cuda` alone")
    group.addoption(
        "--ndrange-device",
        action="append",
        metavar="NAME",
        help="a device for the `ndrange_device` fixture, by default each; the first is also the default device",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This comes before `conftest.py`, which may import Numba or make a queue."""
    options, patch = early_config.known_args_namespace, pytest.MonkeyPatch()
    early_config.add_cleanup(patch.undo)
    if options.ndrange_sanitize:
        from ndrange.runtime.layers import read_sanitizers

        try:
            read_sanitizers(options.ndrange_sanitize)
        except ValueError as error:
            raise pytest.UsageError(f"--ndrange-sanitize: {error}") from None
        patch.setenv("NDRANGE_SANITIZE", options.ndrange_sanitize)
    if options.ndrange_device:
        patch.setenv("NDRANGE_DEVICE", _find_devices(options.ndrange_device)[0].name)
    if options.ndrange_numba or (options.ndrange_numba is None and options.ndrange_sanitize):
        from ndrange.compat import substitute

        substitute.install()


def _find_devices(names: list[str] | None) -> list[Device]:
    from ndrange.errors import DeviceError
    from ndrange.runtime.device import devices, find_device

    try:
        return list(dict.fromkeys(map(find_device, names))) if names else devices()
    except (DeviceError, ValueError) as error:
        raise pytest.UsageError(f"--ndrange-device: {error}") from None


def pytest_report_header(config: pytest.Config) -> str | None:
    checks = config.option.ndrange_sanitize
    return f"ndrange sanitizers: {checks}" if checks else None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "ndrange_device" in metafunc.fixturenames:
        devices = _find_devices(metafunc.config.option.ndrange_device)
        metafunc.parametrize("ndrange_device", devices, indirect=True, ids=str)


@pytest.fixture
def ndrange_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Runs the test once on each device, which is the default one meanwhile, also for `numba.cuda` code."""
    with as_default(request.param):
        yield request.param


@pytest.fixture
def ndrange_queue(ndrange_device: Device) -> Iterator[Queue]:
    """Runs the test once on each device, with a new queue."""
    from ndrange.runtime.queue import Queue

    with Queue(ndrange_device) as queue:
        yield queue


@contextlib.contextmanager
def as_default(device: Device) -> Iterator[None]:
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("NDRANGE_DEVICE", device.name)
            _forget_default_device()
            yield
    finally:
        _forget_default_device()


def _forget_default_device() -> None:
    from ndrange.runtime.queue import forget_default_queue

    forget_default_queue()
    if streams := sys.modules.get("ndrange.compat.cuda.streams"):
        streams.gpus.forget()


@pytest.hookimpl(wrapper=True)
def _wait_after_phase(item: pytest.Item) -> Generator[None, None, None]:
    """A finding that nothing waited for belongs to the test that launched the kernel, and must not reach the next."""
    try:
        return (yield)
    finally:
        is_checked = item.config.option.ndrange_sanitize or os.environ.get("NDRANGE_SANITIZE")
        if is_checked and (channels := sys.modules.get("ndrange.runtime.channel")):
            channels.wait_all()


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = _wait_after_phase
