"""Runs a generated program in a configuration, and holds what it leaves against what the interpreter does.

A configuration is `python`, for CPython, or a device with any of these, as in `cpu+avx2+sanitizers`:

- `avx512`, `avx2`, `sse4`: that instruction set;
- `general`: the CPU's state machines, even where items could run in step;
- `coarse`: the code for a GPU's large launches;
- `warm`: after launches with other arguments, whose code must not be taken where it does not fit;
- `sanitizers`: all of them, which must find nothing.
"""

import contextlib
import dataclasses
from unittest import mock

import numpy as np
from differential import c_generator, python_generator

import ndrange as nd
from ndrange.compiler import cache, for_cpu
from ndrange.compiler.artifacts import Note
from ndrange.compiler.targets import host_target, parse_target
from ndrange.runtime import launch

FAULT = "a fault"
LAUNCHES_TO_WARM = 3


def generate(seed):
    return (c_generator, python_generator)[seed % 2].generate(seed)


def expected_results(program):
    return _results(program, program.interpret)


def compare(program, configuration, expected):
    if configuration == "python":
        actual = _results(program, program.run_in_python)
    else:
        device, *choices = configuration.split("+")
        with configured(device, choices) as queue:
            run = program.launcher(queue)
            for _ in range(LAUNCHES_TO_WARM * ("warm" in choices)):
                with contextlib.suppress(nd.KernelError):
                    run(program.milder().arguments())
            actual = _results(program, run)
    assert (actual is FAULT) == (expected is FAULT), f"only {'this' if actual is FAULT else 'the interpreter'} faults"
    for name in () if actual is FAULT else expected:
        np.testing.assert_array_equal(actual[name], expected[name], name)


def _results(program, run):
    arguments = program.arguments()
    try:
        run(arguments)
    except (nd.KernelError, IndexError, ZeroDivisionError) as error:
        kinds = {finding.kind for finding in getattr(error, "findings", ())}
        if not program.may_fault or kinds - {"out-of-bounds"}:
            raise
        if isinstance(error, nd.KernelError):
            program.check_fault(error)
        elif run != program.run_in_python:
            raise
        return FAULT
    return program.results(arguments)


@contextlib.contextmanager
def configured(device, choices):
    with (
        nd.Queue(device, sanitize="all" if "sanitizers" in choices else None) as queue,
        contextlib.ExitStack() as stack,
    ):
        for choice in choices:
            for patch in _patches(choice, queue.device):
                stack.enter_context(patch)
        yield queue


def _patches(choice, device):
    if choice == "general":
        yield mock.patch.object(for_cpu, "choose_layout", lambda kernel, *_: Note(kernel.location, "on request"))
        yield mock.patch.object(cache, "remember", lambda build, *_: build())  # Its keys do not tell the scheme.
    elif choice == "coarse":
        yield mock.patch.object(launch, "MANY_ITEMS", 1)
    elif choice not in ("sanitizers", "warm"):
        target = dataclasses.replace(parse_target(f"cpu:{choice}"), triple=host_target().triple)
        yield mock.patch.object(device.adapter, "target", target)
