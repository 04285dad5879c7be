"""Shared by the tests of the race sanitizer. A kernel marks the lines to be reported with a comment."""

import contextlib
import inspect

import pytest

import ndrange as nd

both = pytest.mark.parametrize("faulty", [False, True], ids=["correct", "faulty"])


@pytest.fixture
def racing(device):
    """The only queue of a context with the race sanitizer."""
    with nd.Context(device, sanitize="race") as context, nd.Queue(context=context) as queue:
        yield queue


def marked(source, kind):
    """For C source as text, or for a Python function or kernel."""
    lines, first = (source.splitlines(), 1) if isinstance(source, str) else inspect.getsourcelines(source)
    return {number for number, line in enumerate(lines, first) if line.rstrip().endswith((f"# {kind}", f"// {kind}"))}


@contextlib.contextmanager
def expect(source, is_faulty, kind="race"):
    """Findings of one kind that name just the marked lines, or else none."""
    findings = []
    if not is_faulty:
        yield findings
        return
    with pytest.raises(nd.SanitizerError) as caught:
        yield findings
    findings += caught.value.findings
    assert {finding.kind for finding in findings} == {kind}
    named = [
        place for each in findings for place in each.locations if not place.role.startswith(("declared", "allocated"))
    ]
    assert {place.line for place in named} == marked(source, kind)
