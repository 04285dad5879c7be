"""What a check is, and how one is judged."""

from __future__ import annotations

import contextlib
import importlib
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import ndrange as nd
from ndrange.conformance import known

AREAS = (
    "devices", "contexts", "arrays", "pool", "copies", "hints", "pointers", "queues", "events", "launches", "faults",
    "cooperative", "sub_groups", "graphs", "handles", "layers",
)  # fmt: skip

Body = Callable[[nd.Queue], None]
Need = Callable[[nd.Device], object]
Outcome = Literal["passed", "absent", "expected failure", "failed"]


@dataclass(frozen=True, slots=True)
class Check:
    """A device that lacks what it `needs` must refuse it with `UnsupportedError`, unless there is nothing to refuse."""

    name: str
    feature: str
    body: Body
    needs: Need | None
    is_refused: bool


class Result(NamedTuple):
    outcome: Outcome
    detail: str = ""


_checks: dict[str, Check] = {}


def check(feature: str, *, needs: Need | None = None, refused: bool = True) -> Callable[[Body], Body]:
    """Make a check of a function, which is given a new queue on the device."""

    def register(body: Body) -> Body:
        name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}"
        _checks[name] = Check(name, feature, body, needs, refused)
        return body

    return register


def all_checks() -> list[Check]:
    if not __debug__:
        raise ValueError("the checks are assertions, so they cannot run under `python -O`")
    for area in AREAS:
        importlib.import_module(f"ndrange.conformance.checks.{area}")
    return sorted(_checks.values(), key=lambda each: AREAS.index(each.name.partition(".")[0]))


def run_check(check: Check, device: nd.Device) -> Result:
    is_absent = check.needs is not None and not check.needs(device)
    if is_absent and not check.is_refused:
        return Result("absent")
    try:
        with nd.Queue(device) as queue:
            check.body(queue)
    except Exception as error:
        if is_absent and isinstance(error, nd.UnsupportedError):
            return Result("absent")
        return judge(check, device, type(error), "".join(traceback.format_exception(error)))
    if is_absent:
        return Result("failed", "the device says that it lacks this, and did not refuse it")
    return judge(check, device, None, "")


def judge(check: Check, device: nd.Device, failure: type[BaseException] | None, detail: str) -> Result:
    """A known failure must happen, and in the stated way."""
    row = known.find(check.name, device)
    if row is None:
        return Result("failed", detail) if failure else Result("passed")
    if failure is None:
        return Result("failed", f"it passed, and is listed as failing: {row.reason}")
    return Result("expected failure", row.reason) if issubclass(failure, row.raises) else Result("failed", detail)


@contextlib.contextmanager
def raises(kind: type[BaseException] | tuple[type[BaseException], ...], pattern: str = "") -> Iterator[list[Any]]:
    """The block must raise `kind`, with a message that has `pattern`. The list then holds the exception."""
    caught: list[Any] = []
    try:
        yield caught
    except kind as error:
        assert re.search(pattern, str(error)), f"{error!r} does not say {pattern!r}"
        caught.append(error)
    else:
        raise AssertionError(f"expected {kind}, and nothing was raised")
