"""The native launcher, which repeats a launch that the Python path has made without running any bytecode.

After a launch, the Python path writes a plan (`plan`): steps that test another call's arguments and pack them. One
native function (`native`) takes all calls of the kernel, tries its plans, and passes the call on if none fits. So the
Python path stays the only one that converts, explains and compiles.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ndrange.runtime.event import Event
from ndrange.runtime.launch import Launch
from ndrange.runtime.launcher import objects
from ndrange.runtime.launcher.prebuild import prebuild

if TYPE_CHECKING:
    from ndrange.runtime.launcher.plan import Plan

MAX_PLANS = 16
# A kernel whose calls keep missing would spend most of its time on plans, so then only some misses get one.
EAGER_MISSES, MISSES_PER_PLAN = 64, 8

_CALL = "__call__"


@functools.cache
def _entry() -> int:
    from ndrange.adapters.jit import load_native
    from ndrange.runtime.launcher import native

    return load_native({native.call: 4}, {"ndrange_event_class": id(Event), "ndrange_call_name": id(_CALL)})[0]


class Plans(list["Plan"]):
    """A kernel's plans, newest first. `latest[0]` is the subject and the local size of its latest launch."""

    def __init__(self) -> None:
        self.latest: list[Any] = [None]
        self._misses = 0

    def learn(self, launch: Launch, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
        """The first launch gets no plan, so a program that launches once does not wait for the launcher to load."""
        self._misses += 1
        if self._misses == 1 or (self._misses > EAGER_MISSES and self._misses % MISSES_PER_PLAN):
            return
        if prebuild.is_under_way():
            self._misses = 1
            return
        from ndrange.runtime.launcher.plan import write_plan

        if objects.HAVE_USUAL_LAYOUT and (plan := write_plan(launch, arguments, keywords, self.latest)):
            self[:] = [plan, *self[: MAX_PLANS - 1]]

    def attach(self, kernel: object) -> None:
        if self:
            objects.set_vectorcall(kernel, _entry())
