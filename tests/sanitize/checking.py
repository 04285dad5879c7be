"""Helpers for the tests of the address and memory sanitizers."""

import contextlib
import functools
import linecache

import pytest

import ndrange as nd


@contextlib.contextmanager
def checked_queue(device, sanitize):
    """In a context of its own, so that no test sees another's findings."""
    queue = nd.Queue(context=nd.Context(device, sanitize=sanitize))
    yield queue
    queue.close()


@functools.cache
def _program(source, language):
    return nd.Program.from_source(source, language=language)


def opencl(source, name="k"):
    return _program(source, "opencl").kernel(name)


def cuda(source, name="k"):
    return _program(source, "cuda").kernel(name)


@contextlib.contextmanager
def finds(queue, kind, *phrases):
    """The block, or a wait after it, raises just one finding. The list then holds it."""
    found = []
    with pytest.raises(nd.SanitizerError) as caught:
        yield found
        queue.wait()
    assert [finding.kind for finding in caught.value.findings] == [kind], caught.value
    for phrase in phrases:
        assert phrase in str(caught.value)
    found += caught.value.findings


def require_recursion(queue):
    if queue.device.backend not in ("cpu", "cuda"):
        pytest.skip("the device has no recursion")


def marked_line(source, mark="// here"):
    return next(number for number, line in enumerate(source.split("\n"), 1) if mark in line)


def text_at(location):
    return linecache.getline(location.file, location.line)
